#include "analyze/ranks/ranks.h"

#include <math.h>
#include <sys/stat.h>

#include "analyze/deaf.h"
#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/saturate.h"

const char *kt_rank_cause_name(kt_rank_cause cause)
{
#define CAUSE_WORD(constant, word) word,
    static const char *const words[] = {KT_RANK_CAUSES(CAUSE_WORD)};
    return words[cause];
}

const char *kt_ranks_verdict_name(kt_ranks_verdict verdict)
{
    static const char *const words[] = {[KT_RANKS_CANNOT_TELL] = "cannot_tell",
                                        [KT_RANKS_HEALTHY] = "healthy",
                                        [KT_RANKS_STRAGGLER] = "straggler",
                                        [KT_RANKS_SCATTERED] = "scattered"};
    return words[verdict];
}

/* In the order of the paths, whichever thread read them. */
static void tell_of_tapes(const kt_job *job, kt_scan *scan, const kt_observer *observer)
{
    for (const kt_process *each = job->processes; each < job->processes + job->process_count;
         each++) {
        kt_source source = {each->path, &each->tape, each->totals, .origin = KT_FROM_KERNTAPE};
        if (each->loss)
            observer->gap(observer->state, &source,
                          &(kerntape_record){KERNTAPE_LOSS, .text = each->loss});
        if (each->damage && each->tape.frames)
            observer->gap(observer->state, &source,
                          &(kerntape_record){KERNTAPE_DAMAGE, .text = each->damage});
        observer->input_end(observer->state, &source, each->error);
        if (!each->tape.frames)
            continue;
        source.totals.tapes = 1;
        source.totals.open_tapes = !each->tape.closed;
        kt_totals_merge(&scan->totals, &source.totals);
        scan->intact_tapes++;
    }
}

/* The texts are kept once each, so their addresses will do. */
static int by_card(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)(*(kt_rank *const *)a)->uuid,
              right = (uintptr_t)(*(kt_rank *const *)b)->uuid;
    return (left > right) - (left < right);
}

static void find_shared_gpus(const kt_job *job)
{
    kt_rank **ranks = XNEWVEC(kt_rank *, job->gpu_count + 1);
    for (size_t i = 0; i < job->gpu_count; i++)
        ranks[i] = &job->gpus[i]->answer;
    qsort(ranks, job->gpu_count, sizeof(kt_rank *), by_card);
    for (size_t i = 1; i < job->gpu_count; i++)
        if (ranks[i]->uuid && *ranks[i]->uuid && ranks[i]->uuid == ranks[i - 1]->uuid)
            ranks[i]->shares_gpu = ranks[i - 1]->shares_gpu = true;
    free(ranks);
}

/* Ranks that caused no delay follow, the nearest to doing so first. */
static int by_delay(const void *a, const void *b)
{
    const kt_rank *ranks[] = {*(kt_rank *const *)a, *(kt_rank *const *)b};
    double ns[2];
    for (size_t i = 0; i < 2; i++) {
        double extra_ns = (isnan(ranks[i]->slower_ns) ? 0 : ranks[i]->slower_ns) +
                          (isnan(ranks[i]->work_ns) ? 0 : ranks[i]->work_ns);
        ns[i] = ranks[i]->cause ? ranks[i]->delay_ns : extra_ns;
    }
    if (!ranks[0]->cause != !ranks[1]->cause)
        return ranks[0]->cause ? -1 : 1;
    if (ns[0] != ns[1])
        return ns[0] > ns[1] ? -1 : 1;
    int order = kt_rising(ranks[0]->rank, ranks[1]->rank);
    return order ? order : kt_rising(ranks[0]->pid, ranks[1]->pid);
}

static void list_ranks(kt_job *job)
{
    kt_ranks *answer = &job->answer;
    size_t most = job->gpu_count + job->absent_count;
    answer->all = XNEWVEC(kt_rank *, most + 1);
    answer->rows = XNEWVEC(kt_rank *, most + 1);
    for (size_t i = 0; i < most; i++)
        if (kt_gpu_at(job, i)->process || kt_gpu_at(job, i)->answer.cause)
            answer->all[answer->count++] = &kt_gpu_at(job, i)->answer;
    qsort(answer->all, answer->count, sizeof(kt_rank *), by_delay);
    for (size_t i = 0; i < answer->count; i++)
        if (kt_ranges_hold(&job->filter->ranks, answer->all[i]->rank))
            answer->rows[answer->row_count++] = answer->all[i];
}

/* Returns NULL, or why there is nothing to judge. */
static const char *measure(kt_job *whole, kt_scan *scan, const kt_observer *observer)
{
    const kt_filter *filter = whole->filter;
    const char *why_not = kt_why_none_meet(whole);
    if (why_not)
        return why_not;
    kt_choose_window(whole, filter->has_from || filter->has_to ? kt_scan_origin_ns(scan) : 0);
    kt_find_quiet_end(whole);
    if (!whole->answer.column_count)
        return kt_filter_splits_tapes(filter) ? "nothing passes the filters"
                                              : "the job has too few collectives";
    if (!kt_filter_splits_tapes(filter))
        kt_add_latest_stretches(whole);
    for (kt_job *job = whole; job; job = job->shorter)
        kt_find_like_ranks(job);
    kt_profile_tapes(whole, observer);
    return NULL;
}

/* Returns NULL, or why it cannot tell. */
static const char *compare(kt_job *job)
{
    kt_scale_ranks(job);
    kt_weigh_waits(job);
    kt_compare_kernels(job);
    kt_compare_hosts(job);
    kt_compare_transfers(job);
    kt_give_verdicts(job);
    kt_map_waits(job);
    if (kt_is_whole(job))
        kt_find_scattered_stalls(job);
    else
        kt_excuse_passing_delays(job);
    return job->answer.blamed || job->answer.scattered.ranks ? NULL : kt_why_not_healthy(job);
}

kt_ranks *kt_ranks_find(kt_scan *scan, const kt_observer *observer)
{
    kt_job *whole = kt_job_new(scan->paths, scan->path_count, scan->filter);
    kt_survey_tapes(whole, observer, true);
    kt_join_channels(whole);
    kt_align_clocks(whole);
    kt_find_missing(whole);
    find_shared_gpus(whole);
    const char *why_not = measure(whole, scan, observer);
    tell_of_tapes(whole, scan, observer);
    for (kt_job *job = whole; job; job = job->shorter) {
        kt_ranks *answer = &job->answer;
        answer->why_not = why_not ? why_not : compare(job);
        answer->verdict = answer->why_not           ? KT_RANKS_CANNOT_TELL
                          : answer->blamed          ? KT_RANKS_STRAGGLER
                          : answer->scattered.ranks ? KT_RANKS_SCATTERED
                                                    : KT_RANKS_HEALTHY;
        list_ranks(job);
    }
    kt_job *told = kt_choose_stretch(whole);
    kt_follow_waits(told);
    return &told->answer;
}

void kt_ranks_free(kt_ranks *ranks)
{
    kt_job_free(((kt_job *)ranks)->whole); /* whose first member that is */
}

static bool are_on_several_hosts(char *const *paths, size_t path_count, const kt_ranges *ranks)
{
    char *first = NULL;
    bool several = false;
    for (size_t i = 0; i < path_count && !several; i++) {
        struct stat status;
        if (stat(paths[i], &status) || !S_ISREG(status.st_mode))
            continue;
        kerntape_reader *reader = kerntape_reader_open_as(paths[i], KERNTAPE_READ_SERIES);
        const kerntape_tape *tape = kerntape_reader_tape(reader);
        if (tape->frames && kt_ranges_hold(ranks, tape->rank)) {
            first = first ? first : xstrdup(tape->host);
            several = strcmp(first, tape->host) != 0;
        }
        kerntape_reader_close(reader);
    }
    free(first);
    return several;
}

kt_clocks kt_clocks_of_tapes(char *const *paths, size_t path_count, const kt_ranges *ranks)
{
    if (!are_on_several_hosts(paths, path_count, ranks))
        return (kt_clocks){0};
    kt_job *job = kt_job_new(paths, path_count, NULL);
    kt_survey_tapes(job, &kt_deaf_observer, false);
    kt_join_channels(job);
    kt_align_clocks(job);
    kt_clocks clocks = job->answer.clocks;
    job->answer.clocks = (kt_clocks){0};
    kt_job_free(job);
    return clocks;
}
