#include "output/live_tables.h"

#include <inttypes.h>

#include "output/short_name.h"
#include "output/units.h"
#include "tape/errors.h"

enum { NAME_WIDTH = 40, LISTED_KERNELS = 100 };

/* Takes `more`, which it frees. */
static char *add_part(char *text, const char *between, char *more)
{
    text = reconcat(text, text, *text ? between : "", more, NULL);
    free(more);
    return text;
}

static char *kernel_words(const kt_activity *activity)
{
    if (!activity->kernel || !*activity->kernel->text)
        return xstrdup("a launch");
    return kt_short_name_of_raw(activity->kernel->text, NAME_WIDTH);
}

static char *activity_words(const kt_activity *activity)
{
    char *kernel = kernel_words(activity), *words = xstrdup("");
    kt_rank_state state = activity->state;
    bool names_kernel = kt_state_waits(state) && state != KT_STATE_IN_CALL;
    if (state == KT_STATE_FAULTED)
        words = add_part(words, "", xasprintf("CUDA error %" PRId64, activity->fault));
    if (names_kernel)
        words = add_part(
            words, "",
            xasprintf(activity->queued ? "the GPU has not reached %s" : "%s has not finished",
                      kernel));
    if (*activity->call)
        words = add_part(words, state == KT_STATE_FAULTED ? " " : ", ",
                         xasprintf("in %s", activity->call));
    if (!names_kernel)
        words = add_part(words, ", ",
                         activity->kernel ? xasprintf("last launched %s", kernel)
                                          : xstrdup("no launch yet"));
    free(kernel);
    return words;
}

static char *note_of(const kt_standing *standing)
{
    const kt_live_process *process = standing->process;
    kt_rank_state state = process->activity.state;
    char *note = xstrdup("");
    if (!process->leads)
        note = add_part(note, "; ", xstrdup("a second process of this rank"));
    if (standing->behind)
        note = add_part(note, "; ",
                        xasprintf("%s behind",
                                  kt_count_of(standing->behind, "collective", "collectives").text));
    if (state == KT_STATE_UNKNOWN)
        note = add_part(note, "; ", xstrdup("idle or killed"));
    if (state != KT_STATE_RUNNING && state != KT_STATE_ENDED && state != KT_STATE_PAUSED)
        note = add_part(note, "; ", activity_words(&process->at_end));
    if (standing->concern == KT_CONCERN_LATE)
        note = add_part(note, "; ",
                        xasprintf("its peers %s for it", process->closed ? "waited" : "wait"));
    if (standing->throttle)
        note = add_part(note, "; ", xstrdup(standing->throttle));
    if (process->usage.counts.lost)
        note =
            add_part(note, "; ",
                     xasprintf("%s lost",
                               kt_count_of(process->usage.counts.lost, "launch", "launches").text));
    return note;
}

/* How long it has been in its state, if that is a stall or a silence. */
static int64_t stuck_ns(const kt_live_process *process)
{
    kt_rank_state state = process->activity.state;
    if (process->quiet)
        return process->age_ns;
    return state == KT_STATE_IDLE || kt_state_waits(state) ? process->activity.stall_ns
                                                           : KERNTAPE_UNKNOWN;
}

static kt_cell *put_real(kt_row *row, const char *name, const char *heading, kt_unit unit,
                         double value)
{
    kt_cell *cell = kt_put_cell(row, name, heading, unit, value >= 0);
    cell->real = value;
    return cell;
}

static void describe_recent(const kt_standing *of, kt_row *row)
{
    const kt_live_process *process = of->process;
    const kt_counts *counts = &process->usage.counts;
    const char *mark = kt_sum_is_estimated(&counts->kernels) ? "~" : NULL;
    int64_t launches = 0;
    for (const kt_kernel_use *use = process->usage.kernels; use; use = use->hh.next)
        launches = kt_plus(launches, kt_trend_growth(&use->launches));
    kt_put(row, "recent_ns", NULL, KT_DURATION, kt_trend_growth(&process->time_ns));
    for (int of_nccl = 0; of_nccl < 2; of_nccl++) {
        kt_cell *cell =
            put_real(row, of_nccl ? "nccl_share" : "compute_share", of_nccl ? "nccl" : "compute",
                     KT_SHARE, kt_live_share(process, kt_live_kernel_ns(process, of_nccl)));
        cell->mark = mark;
        cell->spare = of_nccl ? 2 : 3;
    }
    kt_cell *late = put_real(row, "late_share", "late", KT_SHARE, of->late);
    late->mark = mark;
    late->spare = 2;
    double each_ns = kt_live_share(process, launches);
    kt_put(row, "launches_per_s", "launch/s", KT_COUNT, each_ns < 0 ? -1 : kt_round(1e9 * each_ns))
        ->spare = 5;
}

static void describe_standing(const void *source, size_t index, kt_row *row)
{
    static const kt_who nobody = {0};
    static const kt_live_process blank_process = {.who = &nobody};
    static const kt_standing blank = {.process = &blank_process};
    const kt_live_rows *rows = source;
    const kt_overview *overview = rows->overview;
    const kt_standing *of =
        index == KT_BLANK_ROW ? &blank : &overview->standings[rows->first + index];
    const kt_live_process *process = of->process;
    const kt_who *who = process->who;
    const kt_activity *activity = &process->activity;
    const kt_counts *counts = &process->usage.counts;
    free(*rows->note);
    *rows->note = of == &blank ? NULL : note_of(of);

    kt_put_text(row, "job", overview->job ? NULL : "job", KT_TEXT, who->job)->spare = 4;
    kt_put(row, "rank", "rank", KT_ID, who->rank);
    kt_put_text(row, "host", "host", KT_TEXT, who->host);
    kt_put(row, "pid", "pid", KT_ID, who->pid)->spare = overview->ranks ? 8 : 0;
    kt_put_text(row, "program", NULL, KT_TEXT, who->program);
    kt_put(row, "attempt", NULL, KT_ID, (int64_t)process->attempt);
    kt_put_text(row, "state", "state", KT_TEXT, kt_rank_state_name(activity->state));
    kt_put(row, NULL, "for", KT_DURATION, stuck_ns(process));
    kt_put(row, "stall_ns", NULL, KT_DURATION, activity->stall_ns);
    kt_put(row, "age_ns", NULL, KT_DURATION, process->age_ns);
    kt_put(row, "behind", NULL, KT_COUNT, of->behind);
    kt_put_text(row, "call", NULL, KT_TEXT, activity->call);
    kt_put_text(row, "kernel", NULL, KT_TEXT, activity->kernel ? activity->kernel->text : NULL);
    kt_put(row, "error", NULL, KT_ID, activity->fault ? activity->fault : KERNTAPE_UNKNOWN);
    kt_put(row, "step_ns", "step", KT_DURATION, kt_pace_step_ns(&process->pace))->spare = 1;
    size_t figures = row->count;
    describe_recent(of, row);
    kt_put(row, "sm_mhz", "MHz", KT_ID, of->card ? of->card->reading.sm_mhz : -1)->spare = 6;
    kt_put(row, "temperature_c", "°C", KT_ID, of->card ? of->card->reading.temperature_c : -1)
        ->spare = 7;
    /* While nothing runs they say little, and the notes need the room. */
    for (; !overview->states[KT_STATE_RUNNING] && overview->worst &&
           overview->worst->concern <= KT_CONCERN_WAITING && figures < row->count;
         figures++)
        row->cells[figures].heading = NULL;
    kt_put_text(row, "throttle", NULL, KT_TEXT, of->throttle);
    kt_put(row, "launches", NULL, KT_COUNT, process->skimmed ? -1 : counts->launches);
    kt_put(row, "lost", NULL, KT_COUNT, counts->lost);
    kt_put(row, "kernel_sum_ns", NULL, KT_DURATION,
           process->skimmed ? -1 : kt_estimate_of(&counts->kernels).total_ns);
    kt_put_text(row, NULL, "note", KT_TEXT, *rows->note);
}

kt_table kt_standing_table(const kt_live_rows *rows)
{
    return (kt_table){rows->overview->count - rows->first, rows, describe_standing};
}

static void describe_kernel(const void *source, size_t index, kt_row *row)
{
    static const kt_busy_kernel blank;
    const kt_overview *overview = source;
    const kt_busy_kernel *of = index == KT_BLANK_ROW ? &blank : &overview->kernels[index];
    const char *mark = of->hidden ? "≥" : of->estimated ? "~" : NULL;
    bool has_mean = of->recent_ns >= 0 && of->recent_launches && !of->hidden;
    kt_put_text(row, "name", "kernel", KT_KERNEL, of->name ? of->name->text : NULL);
    kt_put_ratio(row, "recent_share", "lately", KT_SHARE, of->recent_ns, overview->recent_ns)
        ->mark = mark;
    kt_put(row, "recent_mean_ns", "mean", KT_DURATION,
           has_mean ? of->recent_ns / of->recent_launches : -1)
        ->spare = 1;
    kt_put(row, "launches_per_s", "launch/s", KT_COUNT, kt_round(of->per_second))->spare = 2;
    kt_put(row, "launches", "launches", KT_COUNT, overview->skimmed ? -1 : of->launches)->spare = 4;
    kt_cell *total =
        kt_put(row, "total_ns", "total", KT_DURATION, overview->skimmed ? -1 : of->total_ns);
    total->mark = mark;
    total->spare = 3;
}

kt_table kt_busy_kernel_table(const kt_overview *overview)
{
    return (kt_table){overview->kernel_count, overview, describe_kernel};
}

void kt_overview_describe(const kt_overview *overview, kt_row *summary)
{
    kt_put(summary, "tapes", NULL, KT_COUNT, (int64_t)overview->view->tapes);
    kt_put(summary, "attempts", NULL, KT_COUNT, (int64_t)overview->view->attempts);
    kt_put_text(summary, "job", NULL, KT_TEXT, overview->job);
    kt_put(summary, "ranks", NULL, KT_COUNT, overview->ranks);
    kt_put(summary, "world_size", NULL, KT_COUNT, overview->world_size);
    kt_put(summary, "step_ns", NULL, KT_DURATION, overview->step_ns);
    for (kt_rank_state state = 0; state < KT_STATE_COUNT; state++)
        kt_put(summary, kt_rank_state_name(state), NULL, KT_COUNT, overview->states[state]);
    kt_table kernels = kt_busy_kernel_table(overview);
    kernels.row_count = kernels.row_count < LISTED_KERNELS ? kernels.row_count : LISTED_KERNELS;
    kt_put_list(summary, "kernels", NULL, kernels);
}

static char *who_words(const kt_who *who)
{
    return who->rank >= 0 ? xasprintf("Rank %" PRId64 " on %s", who->rank, who->host)
                          : xasprintf("Process %" PRId64 " on %s", who->pid, who->host);
}

static char *culprit_words(const kt_standing *worst)
{
    const kt_live_process *process = worst->process;
    kt_words time = kt_duration(kt_greater(stuck_ns(process), 0), false);
    if (process->activity.state == KT_STATE_FAULTED)
        return xasprintf("met CUDA error %" PRId64 " (%s)", process->activity.fault,
                         kt_fatal_error_name(process->activity.fault));
    if (process->activity.state == KT_STATE_SILENT)
        return xasprintf("has written nothing for %s: it was killed, stopped or cut off",
                         time.text);
    if (process->activity.state == KT_STATE_IN_KERNEL)
        return xasprintf("has been stuck in a kernel for %s", time.text);
    return xasprintf("%s %s behind its peers", process->closed ? "has ended" : "is",
                     kt_count_of(worst->behind, "collective", "collectives").text);
}

static char *worry_words(const kt_overview *overview, const kt_standing *worst)
{
    char *who = who_words(worst->process->who), *what;
    int64_t others = overview->waiting - (worst->concern == KT_CONCERN_WAITING);
    bool ended = worst->process->closed;
    if (worst->concern == KT_CONCERN_CULPRIT)
        what = culprit_words(worst);
    else if (worst->concern == KT_CONCERN_WAITING)
        what = xasprintf("has waited for %s",
                         kt_duration(worst->process->activity.stall_ns, false).text);
    else if (worst->concern == KT_CONCERN_LATE)
        what = xasprintf("%s late: its peers %s about %s of their time waiting for it",
                         ended ? "was" : "is", ended ? "spent" : "spend",
                         kt_percent(worst->late).text);
    else
        what = xasprintf("is throttled: %s", worst->throttle);
    who = add_part(who, " ", what);
    if (others)
        who = add_part(who, "; ", xstrdup(kt_count_of(others, "other waits", "others wait").text));
    return reconcat(who, who, ".", NULL);
}

char *kt_overview_finding(const kt_overview *overview)
{
    const int64_t *states = overview->states;
    int64_t all = 0;
    for (kt_rank_state state = 0; state < KT_STATE_COUNT; state++)
        all += states[state];
    if (!all)
        return xstrdup("No tape to show yet.");
    if (states[KT_STATE_SILENT] > 1 && states[KT_STATE_SILENT] == all)
        return xstrdup("No process writes any more: the job was killed or stopped.");
    if (overview->worst && overview->worst->concern < KT_CONCERN_IDLE)
        return worry_words(overview, overview->worst);
    if (states[KT_STATE_ENDED] == all)
        return xstrdup("The job has ended.");
    if (states[KT_STATE_UNKNOWN])
        return xstrdup("Cannot tell whether the job runs: its recorder writes no heartbeat.");
    if (!states[KT_STATE_RUNNING])
        return xstrdup(states[KT_STATE_IDLE] ? "The job is idle: it launches nothing."
                                             : "The recording is paused.");
    return xstrdup(states[KT_STATE_IDLE] ? "The job runs, but not all of it launches."
                                         : "The job runs, and no rank stands out.");
}

char *kt_overview_census(const kt_overview *overview)
{
    char *text = xstrdup(""), *states = xstrdup("");
    if (overview->job && *overview->job)
        text = add_part(text, ", ", xasprintf("job %s", overview->job));
    if (overview->view->attempts > 1)
        text = add_part(text, ", ", xasprintf("%zu attempts", overview->view->attempts));
    if (overview->ranks && overview->world_size > overview->ranks)
        text = add_part(text, ", ",
                        xasprintf("%s of %s ranks", kt_count(overview->ranks).text,
                                  kt_count(overview->world_size).text));
    else if (overview->ranks)
        text = add_part(text, ", ", xstrdup(kt_count_of(overview->ranks, "rank", "ranks").text));
    for (kt_rank_state state = 0; state < KT_STATE_COUNT; state++)
        if (overview->states[state])
            states = add_part(states, ", ",
                              xasprintf("%s %s", kt_count(overview->states[state]).text,
                                        kt_rank_state_name(state)));
    text = add_part(text, ": ", states);
    if (overview->step_ns >= 0)
        text = add_part(text, "; ",
                        xasprintf("steps of %s", kt_duration(overview->step_ns, false).text));
    return text;
}
