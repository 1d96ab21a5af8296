/* A rank that became slow a while ago is lost in the mean of a long job. So the end of the job is
 * judged again by itself, in stretches of which each is a fraction of the one before. */
#include <math.h>

#include "analyze/ranks/job.h"

enum { SHORTER_BY = 8 };
#define NEARLY 0.8

void kt_add_latest_stretches(kt_job *whole)
{
    kt_job *last = whole;
    double share = 1;
    for (size_t i = 0; i < KT_MOST_LATEST; i++) {
        struct kt_time_span span;
        share /= SHORTER_BY;
        if (!kt_find_latest_span(whole, share, last->answer.judged_ns / 2, &span))
            return;
        kt_job *job = kt_job_copy(whole);
        kt_cut_window(job, span);
        if (!job->answer.column_count) {
            kt_job_free_copy(job);
            return;
        }
        last = last->shorter = job;
    }
}

/* Most of its lateness is outside its two worst columns. */
static bool lasts(const kt_rank *rank, size_t column_count)
{
    double all_ns = 0, worst_ns = 0, next_ns = 0;
    for (size_t i = 0; i < column_count; i++) {
        double ns = fmax(rank->late_in[i], 0);
        all_ns += ns;
        next_ns = fmax(next_ns, fmin(ns, worst_ns));
        worst_ns = fmax(worst_ns, ns);
    }
    return worst_ns + next_ns < all_ns / 2;
}

/* One checkpoint or evaluation is a large part of a short stretch. Slower kernels and transfers
 * have had to show in many timings already. */
void kt_excuse_passing_delays(kt_job *latest)
{
    for (size_t i = 0; i < latest->gpu_count; i++) {
        kt_rank *rank = &latest->gpus[i]->answer;
        if (!rank->cause || rank->cause == KT_RANK_SLOWER_KERNELS || kt_is_by_transfer(rank) ||
            lasts(rank, latest->answer.column_count))
            continue;
        rank->cause = KT_RANK_NONE;
        rank->delay_ns = rank->delay_margin_ns = 0;
        rank->kernel = NULL;
        latest->answer.blamed--;
    }
}

static double share_of(const kt_ranks *answer, const kt_rank *rank)
{
    return rank ? rank->delay_ns / (double)answer->judged_ns : 0;
}

static bool is_blamed_in(const kt_ranks *answer, const kt_rank *rank)
{
    for (size_t i = 0; i < answer->blamed; i++)
        if (answer->all[i]->rank == rank->rank && answer->all[i]->pid == rank->pid)
            return true;
    return false;
}

/* The worst that `latest` blames and `told` does not, or NULL. */
static const kt_rank *newcomer_in(const kt_ranks *latest, const kt_ranks *told)
{
    for (size_t i = 0; i < latest->blamed; i++)
        if (!is_blamed_in(told, latest->all[i]))
            return latest->all[i];
    return NULL;
}

/* The stretch in which one of those holds up the others most, or NULL. A longer one has more
 * evidence, and so is kept if it comes near. */
static kt_job *worst_besides(const kt_job *told)
{
    kt_job *worst = NULL;
    double most = 0;
    for (kt_job *job = told->whole->shorter; job; job = job->shorter) {
        double share = share_of(&job->answer, newcomer_in(&job->answer, &told->answer));
        if (share * NEARLY > most) {
            worst = job;
            most = share;
        }
    }
    return worst;
}

kt_job *kt_choose_stretch(kt_job *whole)
{
    kt_job *worst = worst_besides(whole), *told = whole;
    if (worst && !whole->answer.blamed && !whole->answer.scattered.ranks) {
        told = worst;
        worst = worst_besides(told);
    }
    kt_ranks *answer = &told->answer;
    if (worst) {
        answer->newcomer_in = &worst->answer;
        answer->newcomer = newcomer_in(&worst->answer, answer);
    }
    for (const kt_job *job = whole->shorter; job; job = job->shorter)
        if (job->answer.verdict != KT_RANKS_CANNOT_TELL)
            answer->latest[answer->latest_count++] = &job->answer;
    return told;
}
