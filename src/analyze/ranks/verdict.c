/* Blames a rank only where two things agree: it took longer than like ranks for something of its
 * own, and the others waited for it. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"

/* A cause must account for this share of a rank's lateness to be given as its cause. */
#define LEAST_EXPLAINED 0.25
enum { LATEST_CAUTION = 16 };

static double known(double ns)
{
    return isnan(ns) ? 0 : ns;
}

double kt_limit_among(const kt_job *job, size_t count)
{
    return kt_chance_limit(kt_is_whole(job) ? count : count * LATEST_CAUTION);
}

double kt_least_delay_ns(const kt_job *job, double share)
{
    share = kt_is_whole(job) ? share : fmax(share, KT_LEAST_LATEST_DELAY);
    return fmax(share * (double)job->answer.judged_ns, KT_LEAST_DELAY_NS);
}

/* The most that the others can have waited for it; infinite if its waits are not known. */
static double most_late_ns(const kt_gpu *gpu)
{
    double ns = 0;
    const kt_seat *busiest = gpu->seats;
    for (const kt_seat *seat = gpu->seats; seat < gpu->seats + gpu->seat_count; seat++) {
        ns += fmax(seat->late_ns + seat->late_margin_ns, 0);
        busiest = seat->calls > busiest->calls ? seat : busiest;
    }
    return busiest->durations.count >= KT_FEWEST_MEETINGS ? ns : INFINITY;
}

static double gpu_delay_ns(const kt_job *job, const kt_gpu *gpu)
{
    const kt_rank *rank = &gpu->answer;
    double ns = (gpu->is_slower ? rank->slower_ns : 0) + (gpu->works_more ? rank->work_ns : 0);
    /* Less work can make up for slower kernels, and the reverse. */
    ns = fmin(ns, known(rank->slower_ns) + known(rank->work_ns));
    /* On a shared GPU, a kernel's time depends more on who else is waiting than on the rank. */
    if (rank->shares_gpu && gpu->works_more)
        ns = rank->work_ns;
    ns = fmin(ns, most_late_ns(gpu));
    return ns >= kt_least_delay_ns(job, KT_LEAST_GPU_DELAY) ? ns : 0;
}

/* A stall is waited out in one place, and only passed on to the others. Like ranks show what
 * is left of it once a pipeline's bubble has taken its part. */
static double latest_ns(const kt_gpu *gpu)
{
    double ns = 0;
    for (const kt_seat *seat = gpu->seats; seat < gpu->seats + gpu->seat_count; seat++)
        if (!gpu->home || (seat->channel && seat->channel->of_like_ranks))
            ns = fmax(ns, seat->late_ns + seat->late_margin_ns);
    return ns;
}

/* A host that runs ahead of its GPU can dawdle at no cost, so this takes more proof. */
static double host_delay_ns(const kt_job *job, const kt_gpu *gpu, double gpu_ns)
{
    const kt_rank *rank = &gpu->answer;
    const kt_seat *seat = gpu->latest_in;
    double ns = gpu->sudden_ns, least = kt_least_delay_ns(job, KT_LEAST_DELAY);
    /* Kernels of ranks that share a GPU take longer whenever the others are waiting. */
    double kernels_ns =
        rank->shares_gpu ? 0 : fmax(known(rank->slower_ns) + known(rank->work_ns), gpu_ns);
    if (seat && seat->sure_ns - kernels_ns >= least)
        ns = fmax(ns, fmin(latest_ns(gpu), seat->own_ns + seat->own_margin_ns) - kernels_ns);
    ns = fmin(ns, known(rank->host_ns));
    return gpu->stalls && ns >= least ? ns : 0;
}

static void consider(kt_rank *rank, double *greatest_ns, kt_rank_cause cause, double ns)
{
    rank->delay_ns += ns;
    if (ns > *greatest_ns) {
        *greatest_ns = ns;
        rank->cause = cause;
    }
}

static void find_cause(const kt_job *job, kt_gpu *gpu)
{
    kt_rank *rank = &gpu->answer;
    double greatest_ns = 0, gpu_ns = gpu->process ? gpu_delay_ns(job, gpu) : 0;
    bool by_work =
        gpu->works_more && (!gpu->is_slower || rank->shares_gpu || rank->work_ns > rank->slower_ns);
    rank->delay_ns = rank->delay_margin_ns = 0;
    consider(rank, &greatest_ns, by_work ? KT_RANK_MORE_WORK : KT_RANK_SLOWER_KERNELS, gpu_ns);
    if (gpu_ns > 0)
        rank->delay_margin_ns =
            KT_MARGIN_ERRORS * hypot(gpu->slower_error * gpu->kernels_ns, gpu->work_error_ns);
    double host_ns = gpu->process ? host_delay_ns(job, gpu, gpu_ns) : 0;
    consider(rank, &greatest_ns, KT_RANK_HOST_STALL, host_ns);
    if (host_ns > gpu->sudden_ns && gpu->latest_in)
        rank->delay_margin_ns =
            hypot(rank->delay_margin_ns, fmin(gpu->latest_in->late_margin_ns, host_ns));
    if (gpu->suspected_ns >= kt_least_delay_ns(job, KT_LEAST_DELAY)) {
        consider(rank, &greatest_ns, gpu->process ? KT_RANK_SLOW_TRANSFER : KT_RANK_NO_TAPE,
                 rank->transfer_ns);
        rank->delay_margin_ns = hypot(rank->delay_margin_ns,
                                      KT_MARGIN_ERRORS * sqrt(gpu->slowest_channel->slow_variance) /
                                          (double)rank->suspects);
    }
}

/* Its waits there are not known, so it may only be passing a delay on. */
static bool meets_only_absent_ranks_somewhere(const kt_gpu *gpu)
{
    for (const kt_seat *seat = gpu->seats; seat < gpu->seats + gpu->seat_count; seat++)
        if (seat->calls > 0 && seat->channel && seat->channel->count == 1)
            return true;
    return false;
}

/* `explained_ns` is the greatest delay with a cause, which any rank may be passing on through waits
 * that were not timed. */
static void find_unexplained(const kt_job *job, kt_gpu *gpu, double explained_ns, double limit)
{
    kt_rank *rank = &gpu->answer;
    for (const kt_seat *seat = gpu->seats; seat < gpu->seats + gpu->seat_count; seat++) {
        if (seat->durations.count < KT_FEWEST_TIMINGS || !seat->channel->of_like_ranks)
            continue;
        /* What reaches a rank from elsewhere reaches its home group too. */
        bool at_home = seat == gpu->home && gpu->late_at_home;
        double ns = fmin(seat->lag_ns, seat->own_ns + (at_home ? seat->own_margin_ns : 0));
        double margin_ns = at_home ? seat->late_margin_ns : seat->own_margin_ns;
        double sure_ns = ns - limit / KT_MARGIN_ERRORS * margin_ns - explained_ns;
        bool better = rank->cause == KT_RANK_UNEXPLAINED ? ns > rank->delay_ns
                                                         : rank->delay_ns < LEAST_EXPLAINED * ns;
        if (better && sure_ns >= kt_least_delay_ns(job, KT_LEAST_UNEXPLAINED_DELAY)) {
            rank->cause = KT_RANK_UNEXPLAINED;
            rank->delay_ns = ns;
            rank->delay_margin_ns = margin_ns;
            rank->place = kt_place_of(seat);
        }
    }
}

/* Kernels that are slow only at times vary too much to stand out by themselves, but they may
 * account for a lateness that does. */
static void explain_by_kernels(kt_gpu *gpu)
{
    kt_rank *rank = &gpu->answer;
    double ns = gpu->slower_by_all * gpu->kernels_ns;
    if (rank->cause != KT_RANK_UNEXPLAINED || ns < rank->delay_ns / 2 ||
        gpu->slower_by_all < KT_MARGIN_ERRORS * gpu->error_by_all)
        return;
    kt_set_slower(gpu, gpu->slower_by_all, gpu->error_by_all);
    rank->cause = KT_RANK_SLOWER_KERNELS;
    rank->delay_ns = fmin(rank->delay_ns, ns);
}

static void add_evidence(kt_job *job, kt_gpu *gpu, kt_demangler *demangler)
{
    kt_rank *rank = &gpu->answer;
    job->answer.blamed += rank->cause != KT_RANK_NONE;
    if (kt_is_by_transfer(rank))
        rank->place = kt_place_of_slow(gpu->slowest_channel);
    if (rank->cause != KT_RANK_SLOWER_KERNELS && rank->cause != KT_RANK_MORE_WORK)
        return;
    const char *mangled = kt_worst_kernel(
        rank->cause == KT_RANK_MORE_WORK ? &gpu->kinds : &gpu->uses, &rank->kernel_share);
    if (mangled) {
        char *name = kt_demangle(demangler, mangled);
        rank->kernel = kt_job_keep(job, name);
        free(name);
    }
}

void kt_give_verdicts(kt_job *job)
{
    double explained_ns = 0, limit = kt_limit_among(job, job->gpu_count);
    size_t count = job->gpu_count + job->absent_count;
    for (size_t i = 0; i < count; i++) {
        kt_gpu *gpu = kt_gpu_at(job, i);
        find_cause(job, gpu);
        explained_ns = fmax(explained_ns, gpu->answer.delay_ns);
    }
    kt_demangler demangler = {0};
    for (size_t i = 0; i < count; i++) {
        kt_gpu *gpu = kt_gpu_at(job, i);
        if (gpu->process && !meets_only_absent_ranks_somewhere(gpu))
            find_unexplained(job, gpu, explained_ns, limit);
        explain_by_kernels(gpu);
        gpu->answer.delay_ns = kt_within_judged(job, gpu->answer.delay_ns);
        add_evidence(job, gpu, &demangler);
        if (!gpu->answer.cause && !gpu->latest_in && isnan(gpu->answer.slower))
            gpu->answer.delay_ns = gpu->answer.delay_margin_ns = NAN;
    }
    kt_demangler_stop(&demangler);
}
