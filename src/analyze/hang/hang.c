#include "analyze/hang/hang.h"

#include "analyze/call_site.h"
#include "analyze/hang/details.h"
#include "analyze/hang/inference.h"
#include "analyze/hang/lives.h"
#include "analyze/hang/verdicts.h"
#include "analyze/parallel.h"
#include "analyze/saturate.h"

enum { DEEPENING = 8, MOST_DEEPER_LAUNCHES = 1 << 26 };
enum { MOST_HELPERS = 64, MOST_MISSING = 1 << 20, READ_FAR = 8 };

static void read_if_wanted(void *state, size_t index, bool leads)
{
    (void)leads;
    kt_hang *hang = state;
    if (hang->processes[index].wanted)
        kt_process_read(&hang->processes[index], hang->options.until_ns);
}

static int by_identity(const kt_process *a, const kt_process *b)
{
    int order = kt_rising(a->start_ns, b->start_ns);
    order = order ? order : kt_rising(a->pid, b->pid);
    order = order ? order : kt_rising(a->rank, b->rank);
    return order ? order : strcmp(a->host, b->host);
}

static int by_identity_and_end(const void *first, const void *second)
{
    const kt_process *a = *(kt_process *const *)first, *b = *(kt_process *const *)second;
    int order = by_identity(a, b);
    return order ? order : kt_rising(b->end_ns, a->end_ns);
}

static int by_rank_and_use(const void *first, const void *second)
{
    const kt_witness *a = *(kt_witness *const *)first, *b = *(kt_witness *const *)second;
    int order = kt_rising(a->process->rank, b->process->rank);
    order = order ? order : kt_rising(b->line_count > 0, a->line_count > 0);
    order = order ? order : kt_rising(b->process->end_ns, a->process->end_ns);
    order = order ? order : by_identity(a->process, b->process);
    return order ? order : kt_rising(a->device, b->device);
}

/* Of a process's copies, the newest counts. */
static void list_witnesses(kt_hang *hang)
{
    kt_process **intact = XNEWVEC(kt_process *, hang->process_count + 1);
    size_t count = 0, capacity = 0;
    for (kt_process *each = hang->processes; each < hang->processes + hang->process_count; each++)
        if (each->intact && each->start_ns <= hang->options.until_ns)
            intact[count++] = each;
    qsort(intact, count, sizeof(kt_process *), by_identity_and_end);
    free(hang->witnesses);
    hang->witnesses = NULL;
    hang->witness_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && by_identity(intact[i - 1], intact[i]) == 0)
            continue;
        KT_RESERVE(hang->witnesses, capacity, hang->witness_count + intact[i]->witness_count);
        for (size_t each = 0; each < intact[i]->witness_count; each++)
            hang->witnesses[hang->witness_count++] = &intact[i]->witnesses[each];
    }
    if (hang->witness_count)
        qsort(hang->witnesses, hang->witness_count, sizeof(kt_witness *), by_rank_and_use);
    for (size_t i = 0; i < hang->witness_count; i++)
        hang->witnesses[i]->index = i;
    free(intact);
}

static void list_missing(kt_hang *hang)
{
    int64_t world_size = 0;
    for (size_t i = 0; i < hang->witness_count; i++)
        world_size = kt_greater(world_size, hang->witnesses[i]->process->world_size);
    world_size = kt_lesser(world_size, MOST_MISSING);
    hang->missing_ranks = XRESIZEVEC(int64_t, hang->missing_ranks, (size_t)world_size + 1);
    hang->missing_count = 0;
    size_t next = 0;
    for (int64_t rank = 0; rank < world_size; rank++) {
        while (next < hang->witness_count && hang->witnesses[next]->process->rank < rank)
            next++;
        if (next == hang->witness_count || hang->witnesses[next]->process->rank > rank ||
            hang->witnesses[next]->process->blind)
            hang->missing_ranks[hang->missing_count++] = rank;
    }
}

static void judge(kt_hang *hang)
{
    list_witnesses(hang);
    if (!hang->witness_count) {
        hang->outcome = KT_OUTCOME_CANNOT_TELL;
        return;
    }
    kt_channels_build(hang);
    kt_lives_align(hang);
    kt_channels_count(hang);
    list_missing(hang);
    kt_infer(hang);
    kt_lives_judge(hang);
    kt_verdicts_give(hang);
}

/* Whether there is more to read, within `*budget` launches. */
static bool deepen(kt_hang *hang, uint64_t *budget)
{
    uint64_t cost = 0;
    for (kt_process *each = hang->processes; each < hang->processes + hang->process_count; each++) {
        each->wanted &= !each->whole;
        cost += each->wanted ? each->depth * DEEPENING : 0;
    }
    if (!cost || cost > *budget)
        return false;
    *budget -= cost;
    for (kt_process *each = hang->processes; each < hang->processes + hang->process_count; each++)
        each->depth *= each->wanted ? DEEPENING : 1;
    return true;
}

kt_hang *kt_hang_examine(char *const *paths, size_t path_count, kt_hang_options options)
{
    kt_hang *hang = XCNEW(kt_hang);
    hang->options = options;
    hang->names.filter = &hang->no_filter;
    hang->sites = kt_call_sites_new();
    hang->stretches = kt_stretches_of(paths, path_count, &hang->process_count);
    hang->processes = XCNEWVEC(kt_process, hang->process_count + 1);
    for (size_t i = 0; i < hang->process_count; i++)
        hang->processes[i] =
            (kt_process){.files = &hang->stretches[i], .depth = KT_QUEUE_LAUNCHES, .wanted = true};
    uint64_t budget = MOST_DEEPER_LAUNCHES;
    do {
        kt_verdicts_free(hang);
        kt_channels_free(hang);
        kt_in_parallel(hang->process_count, MOST_HELPERS, read_if_wanted, hang);
        judge(hang);
    } while (deepen(hang, &budget));
    for (size_t i = 0; i < hang->finding_count; i++)
        if (hang->findings[i].witness)
            kt_details_fill(hang, &hang->findings[i], i < READ_FAR);
    kt_demangler_stop(&hang->names.demangler);
    return hang;
}

void kt_hang_free(kt_hang *hang)
{
    if (!hang)
        return;
    kt_verdicts_free(hang);
    kt_channels_free(hang);
    for (size_t i = 0; i < hang->process_count; i++)
        kt_process_free(&hang->processes[i]);
    kt_names_free(&hang->names);
    kt_call_sites_free(hang->sites);
    kt_stretches_free(hang->stretches, hang->process_count);
    free(hang->findings);
    free(hang->processes);
    free(hang->witnesses);
    free(hang->missing_ranks);
    free(hang);
}

const char *kt_hang_job(const kt_hang *hang)
{
    /* Processes without a rank come first, and may be of any job. */
    return hang->witness_count ? hang->witnesses[hang->witness_count - 1]->process->job : "";
}

const char *kt_hang_verdict_name(kt_hang_verdict verdict)
{
#define WORD(constant, word) word,
    static const char *const names[] = {"", KT_HANG_VERDICTS(WORD)};
    return names[verdict];
}

const char *kt_hang_certainty_name(kt_hang_certainty certainty)
{
    static const char *const names[] = {"possible", "likely", "certain"};
    return names[certainty];
}

const char *kt_hang_outcome_name(kt_hang_outcome outcome)
{
    static const char *const names[] = {"no_hang", "cannot_tell", "failure", "hang"};
    return names[outcome];
}
