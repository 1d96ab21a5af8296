#include "output/live_metrics.h"

#include <libiberty/hashtab.h>
#include <time.h>

#include "analyze/card_state.h"
#include "analyze/identity.h"
#include "analyze/live/overview.h"
#include "output/short_name.h"

enum { KERNEL_WIDTH = 80 };

// clang-format off
#define FAMILIES(X) \
    X(build_info, "The version of kerntape, as a label.") \
    X(last_update_timestamp_seconds, "When the tapes were last read.") \
    X(tapes, "Tapes that pass the filters, of old jobs too.") \
    X(input_errors, "Tapes and folders that could not be read.") \
    X(rank_info, "The rank's program, as a label.") \
    X(job_ranks, "How many ranks the rank's job has on all hosts.") \
    X(rank_state, "1 for the state that the rank is in, and 0 for the others.") \
    X(start_time_seconds, "When the rank's process began to record.") \
    X(tape_age_seconds, "Time since the rank's process last wrote to its tape.") \
    X(stall_seconds, "Time since the rank last launched or finished anything.") \
    X(processes_total, "Processes that have recorded as this rank on this host.") \
    X(launches_total, "Launches that ran: of kernels, of graphs, and of kernels in graphs.") \
    X(timed_launches_total, "Launches with a GPU time that can be trusted.") \
    X(failed_launches_total, "Launch calls that returned an error.") \
    X(lost_launches_total, "Launches that the recorder lost, or that lie in damaged parts.") \
    X(gpu_time_seconds_total, "Sum of the kernels' times, estimated from those that were timed.") \
    X(gpu_time_margin_seconds, "The wider side of the 95% interval of that sum.") \
    X(unestimated_launches, "Launches that the sum leaves out, since none like them was timed.") \
    X(recorder_cost_seconds_total, "Time that the recorder estimates to have cost the job.") \
    X(kernel_launches_total, "Launches of one of the rank's busiest kernels.") \
    X(kernel_time_seconds_total, "Estimated GPU time of one of the rank's busiest kernels.") \
    X(steps_total, "Steps that ended while this command followed the tapes.") \
    X(step_duration_seconds, "Mean time of the latest steps.") \
    X(compute_ratio, "Recent time in kernels other than NCCL's, over wall time.") \
    X(nccl_ratio, "Recent time in NCCL's kernels, waiting included, over wall time.") \
    X(collectives_total, "Collectives that the rank has issued in a communicator.") \
    X(collective_ratio, "Recent time in a communicator's collectives, over wall time.") \
    X(communication_ratio, "Recent time in all collectives, sends and receives, over wall time.") \
    X(pipeline_info, "Whether the rank is in the first, a middle or the last stage, as a label.") \
    X(gpu_sm_clock_hertz, "The SM clock.") \
    X(gpu_temperature_celsius, "The GPU's temperature.") \
    X(gpu_power_watts, "The GPU's power draw.") \
    X(gpu_memory_used_bytes, "The GPU's memory in use, by any process.") \
    X(gpu_throttled, "1 if the GPU's clock is held down for this reason.")
// clang-format on

#define FAMILY_CONSTANT(name, help) FAMILY_##name,
#define FAMILY_ENTRY(name, help) {"kerntape_" #name, help},
enum { FAMILIES(FAMILY_CONSTANT) };
static const kt_family families[] = {FAMILIES(FAMILY_ENTRY)};

/* Where the samples of one seat go. */
typedef struct {
    kt_exposition *exposition;
    char *labels;
    bool anew;
} place;

#define PUT(to, name, value) \
    kt_exposition_put((to)->exposition, FAMILY_##name, (to)->labels, (double)(value), (to)->anew)
#define PUT_SECONDS(to, name, ns) PUT(to, name, (double)(ns) / 1e9)

/* Free its labels afterwards. */
static place within(const place *outer, const char *name, const char *value)
{
    char *labels = kt_add_label(outer->labels ? xstrdup(outer->labels) : NULL, name, value);
    return (place){outer->exposition, labels, outer->anew};
}

kt_exposition *kt_metrics_new(void)
{
    return kt_exposition_new(families, ARRAY_SIZE(families));
}

static void put_counts(const place *to, const kt_counts *counts)
{
    kt_estimate sum =
        counts->kernels.launches ? kt_estimate_of(&counts->kernels) : (kt_estimate){0};
    PUT(to, launches_total, counts->launches);
    PUT(to, timed_launches_total, counts->timed);
    PUT(to, failed_launches_total, counts->failed);
    PUT(to, lost_launches_total, counts->lost);
    PUT_SECONDS(to, gpu_time_seconds_total, sum.total_ns);
    PUT_SECONDS(to, gpu_time_margin_seconds, sum.margin_ns);
    PUT(to, unestimated_launches, counts->kernels.unknown);
    PUT_SECONDS(to, recorder_cost_seconds_total, counts->cost_ns ? counts->cost_ns : -1);
}

static int by_time(const void *left, const void *right)
{
    const kt_kernel_use *a = *(kt_kernel_use *const *)left, *b = *(kt_kernel_use *const *)right;
    int order = kt_rising(b->time_ns.now, a->time_ns.now);
    order = order ? order : kt_rising(b->launches.now, a->launches.now);
    return order ? order : strcmp(a->name->text, b->name->text);
}

/* Short names are not unique, and must not depend on which other kernels there are. */
static void put_kernel(const place *seat, const kt_kernel_use *use)
{
    const char *name = use->name->text;
    char *shortened = kt_short_name_of_raw(name, KERNEL_WIDTH), id[9];
    snprintf(id, sizeof id, "%08x", iterative_hash(name, strlen(name), 0));
    place to = within(seat, "kernel", shortened);
    to.labels = kt_add_label(to.labels, "kernel_id", id);
    PUT(&to, kernel_launches_total, use->launches.now);
    PUT_SECONDS(&to, kernel_time_seconds_total, use->has_time ? use->time_ns.now : -1);
    free(to.labels);
    free(shortened);
}

static void put_kernels(const place *to, const kt_usage *usage, size_t most)
{
    const kt_kernel_use **uses = XNEWVEC(const kt_kernel_use *, HASH_COUNT(usage->kernels) + 1);
    size_t count = 0;
    for (const kt_kernel_use *use = usage->kernels; use; use = use->hh.next)
        if (!use->listed && use->name->wanted)
            uses[count++] = use;
    qsort(uses, count, sizeof(kt_kernel_use *), by_time);
    for (size_t i = 0; i < count && i < most; i++)
        put_kernel(to, uses[i]);
    free(uses);
}

static void put_card(const place *seat, const kt_live_card *card)
{
    char ordinal[24];
    snprintf(ordinal, sizeof ordinal, "%" PRId64, card->device);
    place to = within(seat, "device", ordinal);
    to.labels = kt_add_label(to.labels, "uuid", card->uuid);
    PUT(&to, gpu_sm_clock_hertz, 1e6 * (double)card->reading.sm_mhz);
    PUT(&to, gpu_temperature_celsius, card->reading.temperature_c);
    PUT(&to, gpu_power_watts, (double)card->reading.power_mw / 1e3);
    PUT(&to, gpu_memory_used_bytes, card->reading.memory_used_bytes);
    int64_t bits = card->reading.throttle_reasons;
    for (size_t reason = 0; reason < KT_THROTTLE_REASONS && bits >= 0; reason++) {
        const char *words = kt_throttle_words(KT_HARMFUL_THROTTLES, reason);
        if (!words)
            continue;
        place why = within(&to, "reason", words);
        PUT(&why, gpu_throttled, kt_throttle_words(bits, reason) != NULL);
        free(why.labels);
    }
    free(to.labels);
}

static void put_memberships(const place *seat, const kt_live_process *process)
{
    for (size_t i = 0; i < process->memberships.count; i++) {
        const kt_membership *member = process->memberships.items[i];
        place to = within(seat, "communicator", kt_identity_of(member->communicator).text);
        PUT(&to, collectives_total, member->issued);
        if (kt_live_lives(process))
            PUT(&to, collective_ratio, kt_live_share(process, kt_recent_stay_ns(member->lately)));
        free(to.labels);
    }
    if (kt_live_lives(process))
        PUT(seat, communication_ratio,
            kt_live_share(process, kt_recent_stay_ns(process->memberships.lately)));
    kt_stage stage = kt_live_stage(process);
    if (stage) {
        place in = within(seat, "stage", kt_stage_name(stage));
        PUT(&in, pipeline_info, 1);
        free(in.labels);
    }
}

static void put_process(const place *to, const kt_live_process *process)
{
    place info = within(to, "program", process->who->program);
    PUT(&info, rank_info, 1);
    free(info.labels);
    for (kt_rank_state state = 0; state < KT_STATE_COUNT; state++) {
        place in = within(to, "state", kt_rank_state_name(state));
        PUT(&in, rank_state, process->activity.state == state);
        free(in.labels);
    }
    PUT(to, job_ranks, process->who->world_size);
    PUT_SECONDS(to, start_time_seconds, process->who->start_ns);
    PUT_SECONDS(to, tape_age_seconds, process->age_ns);
    put_memberships(to, process);
    /* The last readings of a process that has gone would pass for present ones. */
    if (!kt_live_lives(process))
        return;
    for (size_t i = 0; i < process->card_count; i++)
        put_card(to, &process->cards[i]);
    if (process->activity.state == KT_STATE_PAUSED)
        return;
    PUT_SECONDS(to, stall_seconds, process->activity.stall_ns);
    PUT_SECONDS(to, step_duration_seconds, kt_pace_step_ns(&process->pace));
    PUT(to, compute_ratio, kt_live_share(process, kt_live_kernel_ns(process, false)));
    PUT(to, nccl_ratio, kt_live_share(process, kt_live_kernel_ns(process, true)));
}

static void put_seat(kt_exposition *exposition, const kt_seat *seat, const kt_usage *usage,
                     kt_metrics_options options)
{
    char rank[24] = "";
    if (seat->rank >= 0)
        snprintf(rank, sizeof rank, "%" PRId64, seat->rank);
    place to = {exposition, kt_add_label(NULL, "job_id", seat->job), false};
    to.labels = kt_add_label(kt_add_label(to.labels, "host", seat->host), "rank", rank);
    /* Launches are counted exactly, so fewer of them mean that tapes were removed. */
    to.anew = seat->is_new && (double)usage->counts.launches <
                                  kt_exposition_floor(exposition, FAMILY_launches_total, to.labels);
    put_process(&to, seat->lead);
    PUT(&to, processes_total, seat->processes);
    put_counts(&to, &usage->counts);
    put_kernels(&to, usage, options.kernels);
    to.anew = true;
    if (options.follows)
        PUT(&to, steps_total, seat->steps);
    free(to.labels);
}

char *kt_metrics_page(kt_exposition *exposition, const kt_live_view *view,
                      kt_metrics_options options)
{
    place all = {.exposition = exposition}, build = within(&all, "version", KT_VERSION);
    PUT(&build, build_info, 1);
    free(build.labels);
    PUT_SECONDS(&all, last_update_timestamp_seconds, kt_now_ns(CLOCK_REALTIME));
    PUT(&all, tapes, view->tapes);
    PUT(&all, input_errors, options.troubles);
    for (size_t i = 0; i < view->count;) {
        const kt_seat *seat = view->current[i].seat;
        kt_usage usage = {0};
        kt_usage_merge(&usage, &seat->past);
        for (; i < view->count && view->current[i].seat == seat; i++)
            kt_usage_merge(&usage, &view->current[i].process->usage);
        put_seat(exposition, seat, &usage, options);
        kt_usage_free(&usage);
    }
    return kt_exposition_finish(exposition);
}
