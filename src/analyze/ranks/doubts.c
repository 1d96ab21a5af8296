/* What the tapes lack, and when that is too much to call a job healthy. */
#include <inttypes.h>
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"
#include "analyze/saturate.h"

static void add_ranks(kt_rank_list *list, int64_t first, int64_t last)
{
    kt_ranges *ranges = &list->ranges;
    if (last < first)
        return;
    if (ranges->count && ranges->items[ranges->count - 1].last == first - 1)
        ranges->items[ranges->count - 1].last = last;
    else
        kt_ranges_add(ranges, first, last);
    list->count += last - first + 1;
}

typedef struct {
    int64_t rank;
    bool meets;
} present;

static int by_rank(const void *a, const void *b)
{
    const present *left = a, *right = b;
    return left->rank != right->rank ? kt_rising(left->rank, right->rank)
                                     : right->meets - left->meets;
}

void kt_find_missing(kt_job *job)
{
    kt_ranks *answer = &job->answer;
    present *all = XNEWVEC(present, job->gpu_count + job->process_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < job->gpu_count; i++) {
        const kt_gpu *gpu = job->gpus[i];
        all[count++] = (present){gpu->answer.rank, true};
        answer->world_size = kt_greater(answer->world_size, gpu->process->tape.world_size);
        for (size_t k = 0; k < gpu->seat_count; k++)
            answer->world_size = kt_greater(answer->world_size, gpu->seats[k].size);
    }
    for (size_t i = 0; i < job->process_count; i++)
        if (job->processes[i].tape.frames && !job->processes[i].gpu_count)
            all[count++] = (present){job->processes[i].tape.rank, false};
    qsort(all, count, sizeof *all, by_rank);
    int64_t next = 0;
    for (const present *each = all; each < all + count && each->rank < answer->world_size; each++) {
        if (each->rank < next)
            continue;
        add_ranks(&answer->missing, next, each->rank - 1);
        if (!each->meets)
            add_ranks(&answer->silent, each->rank, each->rank);
        next = each->rank + 1;
    }
    add_ranks(&answer->missing, next, answer->world_size - 1);
    free(all);
}

const char *kt_why_none_meet(const kt_job *job)
{
    if (!job->gpu_count)
        return job->answer.unmatched
                   ? "no collective on the tapes can be matched with another rank's"
                   : "no NCCL collective between ranks was recorded";
    for (size_t i = 0; i < job->channel_count; i++)
        if (job->channels[i].count > 1)
            return NULL;
    return "no two of the tapes share a communicator";
}

void kt_find_quiet_end(kt_job *job)
{
    kt_ranks *answer = &job->answer;
    int64_t called_ns = INT64_MIN, end_ns = INT64_MIN;
    for (size_t i = 0; i < job->gpu_count; i++) {
        const kt_process *each = job->gpus[i]->process;
        const kt_host_clock *clock = &answer->clocks.hosts[each->clock];
        called_ns = kt_greater(called_ns, kt_aligned_ns(clock, each->last_call_ns));
        if (!each->tape.closed)
            end_ns = kt_greater(end_ns, kt_aligned_ns(clock, each->tape.end_ns));
    }
    int64_t quiet_ns = kt_minus(end_ns, called_ns);
    int64_t step_ns = answer->steps ? answer->judged_ns / answer->steps : 0;
    if (end_ns > called_ns && quiet_ns >= KT_LEAST_QUIET_NS && quiet_ns / 2 >= step_ns)
        answer->quiet_ns = quiet_ns;
}

static const char *keep(kt_job *job, char *text)
{
    const char *kept = kt_job_keep(job, text);
    free(text);
    return kept;
}

static const char *why_untimed(kt_job *job)
{
    size_t off = 0;
    for (size_t i = 0; i < job->gpu_count; i++) {
        const kt_totals *totals = &job->gpus[i]->process->totals;
        off += !totals->timed && totals->untimed[KT_REASON_KERNTAPE_NOT_TIMED];
    }
    if (off == job->gpu_count)
        return "timing was off (KERNTAPE_TIMING=off)";
    return off ? keep(job, xasprintf("timing was off (KERNTAPE_TIMING=off) on %zu of %zu ranks",
                                     off, job->gpu_count))
               : NULL;
}

static bool is_mostly_in_graphs(const kt_job *job)
{
    int64_t balance = 0;
    for (size_t i = 0; i < job->gpu_count; i++)
        balance += 2 * job->gpus[i]->collectives_in_graphs - job->gpus[i]->collectives;
    return balance > 0;
}

const char *kt_why_not_healthy(kt_job *job)
{
    const kt_ranks *answer = &job->answer;
    int64_t unseen = answer->missing.count + answer->silent.count;
    if ((double)unseen > KT_MOST_UNSEEN * (double)answer->world_size)
        return keep(job, xasprintf("the tapes show the collectives of only %" PRId64 " of %" PRId64
                                   " ranks, and none of those stands out",
                                   answer->world_size - unseen, answer->world_size));
    size_t unknown = 0;
    for (size_t i = 0; i < job->gpu_count; i++)
        unknown += isnan(job->gpus[i]->answer.delay_ns) != 0;
    bool too_few = answer->meetings < KT_FEWEST_MEETINGS;
    bool many_unknown = (double)unknown > KT_MOST_UNSEEN * (double)job->gpu_count;
    const char *untimed = too_few || many_unknown ? why_untimed(job) : NULL;
    if (untimed)
        return untimed;
    if (is_mostly_in_graphs(job))
        return "most collectives are inside CUDA graphs, and such a graph is timed only as a "
               "whole, which shows neither who waits nor whose kernels are slower";
    if (!too_few)
        return many_unknown ? keep(job, xasprintf("too little was timed on %zu of %zu ranks",
                                                  unknown, job->gpu_count))
                            : NULL;
    return isnan(answer->sensitivity)
               ? "too few collectives were timed on all of their ranks"
               : "no rank's kernels stand out, but too few collectives were timed on all of their "
                 "ranks to show waiting";
}
