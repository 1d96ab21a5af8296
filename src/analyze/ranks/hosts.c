/* Compares the time that each rank's host took for itself with that of like ranks. Every call is on
 * the tape, so nothing here is sampled. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"
#include "analyze/saturate.h"

/* More than so many like ranks would not change which site stands out. */
enum { MOST_WITNESSES = 31 };

static double length_ns(const kt_column *column)
{
    return (double)column->end_ns - (double)column->start_ns;
}

/* For each column, how much longer than usual the job took in it and in the next. A stall that the
 * GPU's queue hid is made up for there, and one that it did not may reach the others only there. */
static double *find_losses(const kt_ranks *answer, double *step_ns)
{
    kt_crowd steps = {0};
    double *lost_ns = XCNEWVEC(double, answer->column_count);
    for (size_t i = 0; i < answer->column_count && answer->steps; i++)
        kt_crowd_add(&steps, length_ns(&answer->columns[i]) / (double)answer->columns[i].steps);
    *step_ns = kt_crowd_median(&steps);
    for (size_t i = 0; i < steps.count; i++) {
        double excess_ns =
            length_ns(&answer->columns[i]) - *step_ns * (double)answer->columns[i].steps;
        lost_ns[i] += excess_ns;
        if (i)
            lost_ns[i - 1] += excess_ns;
    }
    free(steps.values);
    return lost_ns;
}

static void gather_column(const kt_likeness *like, size_t column, kt_crowd *times)
{
    times->count = 0;
    for (size_t i = 0; i < like->count; i++)
        kt_crowd_add(times, like->gpus[i]->process->host_ns[column]);
}

/* A stall that comes once may fall between the timed collectives, but it lengthens its step. */
static void find_sudden_stalls(const kt_job *job, const kt_likeness *like, kt_crowd *times)
{
    double step_ns, *lost_ns = find_losses(&job->answer, &step_ns);
    for (size_t column = 0; column < job->answer.column_count; column++) {
        gather_column(like, column, times);
        for (size_t i = 0; i < like->count; i++) {
            kt_gpu *gpu = like->gpus[i];
            double own_ns = gpu->process->host_ns[column];
            double ns = fmin(own_ns - kt_usual(times, own_ns), lost_ns[column]);
            ns = ns >= KT_LEAST_SUDDEN_STALL * step_ns ? ns : 0;
            gpu->sudden_ns += ns;
            gpu->answer.host_in[column] = (float)own_ns;
            gpu->answer.late_in[column] = ns > 0 ? (float)ns : NAN;
        }
    }
    free(lost_ns);
}

static double host_ns_of(const kt_job *job, const kt_gpu *gpu)
{
    double ns = 0;
    for (size_t column = 0; column < job->answer.column_count; column++)
        ns += gpu->process->host_ns[column];
    return ns * gpu->scale;
}

static double stalled_ns(const kt_process *process, uint64_t key)
{
    for (size_t i = 0; i < process->stall_count; i++)
        if (process->stalls[i].key == key)
            return process->stalls[i].ns;
    return 0;
}

static void name_site(kt_gpu *gpu)
{
    const kt_likeness *like = gpu->like;
    const kt_process *process = gpu->process;
    kt_rank *rank = &gpu->answer;
    kt_crowd others = {0};
    double most_ns = rank->host_ns / 4; /* or it is spread too thinly to have a site */
    for (const kt_stall *each = process->stalls; each < process->stalls + process->stall_count;
         each++) {
        others.count = 0;
        for (size_t i = 0; i < like->count; i += like->count / MOST_WITNESSES + 1)
            if (like->gpus[i] != gpu)
                kt_crowd_add(&others, stalled_ns(like->gpus[i]->process, each->key));
        if (each->ns - kt_crowd_median(&others) <= most_ns)
            continue;
        most_ns = each->ns - kt_crowd_median(&others);
        rank->site = each->site;
        rank->longest_stall_ns = each->longest_ns;
        rank->off_cpu = each->gap_ns > 0 ? (double)each->off_cpu_ns / (double)each->gap_ns : NAN;
    }
    free(others.values);
}

static void compare_totals(const kt_job *job, const kt_likeness *like, kt_crowd *times)
{
    times->count = 0;
    for (size_t i = 0; i < like->count; i++)
        if (like->gpus[i]->scale > 0)
            kt_crowd_add(times, host_ns_of(job, like->gpus[i]));
    double least_ns = fmax(KT_LEAST_DELAY * (double)job->answer.judged_ns, kt_crowd_fence(times));
    for (size_t i = 0; i < like->count && times->count > 1; i++) {
        kt_gpu *gpu = like->gpus[i];
        if (gpu->scale <= 0)
            continue;
        double own_ns = host_ns_of(job, gpu);
        gpu->answer.host_ns = own_ns - kt_usual(times, own_ns);
        gpu->stalls = gpu->answer.host_ns >= least_ns;
        if (gpu->stalls)
            name_site(gpu);
    }
}

void kt_compare_hosts(kt_job *job)
{
    size_t columns = job->answer.column_count;
    for (size_t i = 0; i < job->gpu_count; i++) {
        kt_rank *rank = &job->gpus[i]->answer;
        rank->late_in = XCNEWVEC(float, 3 * columns);
        rank->waiting_in = rank->late_in + columns;
        rank->host_in = rank->waiting_in + columns;
    }
    kt_crowd times = {0};
    for (size_t i = 0; i < job->likeness_count; i++) {
        find_sudden_stalls(job, &job->likenesses[i], &times);
        compare_totals(job, &job->likenesses[i], &times);
    }
    free(times.values);
}

/* Of the ranks that are not blamed, the one whose host held up a column most; or NULL. */
static kt_gpu *staller_in(const kt_job *job, size_t column, kt_crowd *times, double *most_ns)
{
    const kt_column *own = &job->answer.columns[column];
    kt_gpu *staller = NULL;
    *most_ns = KT_LEAST_SUDDEN_STALL * length_ns(own) / fmax((double)own->steps, 1);
    for (size_t k = 0; k < job->likeness_count; k++) {
        const kt_likeness *like = &job->likenesses[k];
        gather_column(like, column, times);
        for (size_t i = 0; i < like->count; i++) {
            kt_gpu *gpu = like->gpus[i];
            double ns = gpu->process->host_ns[column], late_ns = gpu->answer.late_in[column];
            ns -= kt_usual(times, ns);
            if (!gpu->answer.cause && ns > *most_ns && late_ns > *most_ns) {
                *most_ns = fmin(ns, late_ns);
                staller = gpu;
            }
        }
    }
    return staller;
}

void kt_find_scattered_stalls(kt_job *job)
{
    struct kt_scattered found = {0};
    kt_crowd times = {0};
    bool *seen = XCNEWVEC(bool, job->gpu_count);
    int64_t longest_ns = 0;
    for (size_t column = 0; column < job->answer.column_count; column++) {
        double ns;
        const kt_gpu *gpu = staller_in(job, column, &times, &ns);
        if (!gpu)
            continue;
        found.ns += ns;
        found.ranks += !seen[gpu->index];
        seen[gpu->index] = true;
        for (size_t i = 0; i < gpu->process->stall_count; i++) {
            const kt_stall *stall = &gpu->process->stalls[i];
            found.site = stall->longest_ns > longest_ns ? stall->site : found.site;
            longest_ns = kt_greater(longest_ns, stall->longest_ns);
        }
    }
    if (found.ranks > 1 && found.ns >= KT_LEAST_SCATTERED_DELAY * (double)job->answer.judged_ns)
        job->answer.scattered = found;
    free(seen);
    free(times.values);
}
