/* Which time is judged, and its columns. Start-up and warm-up are left out, since ranks compile and
 * connect there, each in its own time. */
#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/saturate.h"

enum { MOST_CELLS = 1 << 16, FEWEST_COLUMNS = 16, MOST_COLUMNS = 256, COLUMNS_WITHOUT_STEPS = 32 };
/* In one of the latest stretches. One that is not cut at steps needs more, to even out its ends. */
enum { FEWEST_STEPS = 8, FEWEST_UNCUT = 256 };

static const kt_host_clock *clock_of(const kt_job *job, const kt_process *process)
{
    return &job->answer.clocks.hosts[process->clock];
}

static int by_steps(const void *a, const void *b)
{
    const kt_process *left = *(kt_process *const *)a, *right = *(kt_process *const *)b;
    int order = kt_rising(left->edges[left->edge_count - 1].step - left->edges->step,
                          right->edges[right->edge_count - 1].step - right->edges->step);
    return order ? order : kt_rising(left - right, 0);
}

/* The process with the median number of steps, if most have any. */
static const kt_process *choose_pacer(const kt_job *job)
{
    const kt_process **stepping = XNEWVEC(const kt_process *, job->gpu_count);
    size_t count = 0;
    for (size_t i = 0; i < job->gpu_count; i++)
        if (job->gpus[i]->process->edge_count)
            stepping[count++] = job->gpus[i]->process;
    qsort(stepping, count, sizeof(kt_process *), by_steps);
    const kt_process *pacer = 2 * count >= job->gpu_count ? stepping[count / 2] : NULL;
    free(stepping);
    return pacer;
}

static void cut_by_steps(kt_job *job, const kt_process *pacer, struct kt_time_span allowed)
{
    kt_ranks *answer = &job->answer;
    const kt_host_clock *clock = clock_of(job, pacer);
    const struct kt_edge *first = pacer->edges, *last = first + pacer->edge_count - 1;
    while (first < last && kt_aligned_ns(clock, first->at_ns) < allowed.start_ns)
        first++;
    while (first < last && kt_aligned_ns(clock, last->at_ns) > allowed.end_ns)
        last--;
    int64_t most =
        kt_greater(FEWEST_COLUMNS, kt_lesser(MOST_CELLS / (int64_t)job->gpu_count, MOST_COLUMNS));
    int64_t every = (last->step - first->step - 1) / most + 1;
    for (const struct kt_edge *next; first < last; first = next) {
        for (next = first + 1; next < last && next->step - first->step < every;)
            next++;
        answer->columns[answer->column_count++] =
            (kt_column){first->step, next->step - first->step, kt_aligned_ns(clock, first->at_ns),
                        kt_aligned_ns(clock, next->at_ns)};
        answer->steps += next->step - first->step;
    }
}

static void cut_evenly(kt_job *job, struct kt_time_span allowed)
{
    kt_crowd starts = {0}, ends = {0};
    int64_t base_ns = job->answer.clocks.start_ns;
    for (size_t i = 0; i < job->gpu_count; i++) {
        const kt_process *each = job->gpus[i]->process;
        const kt_host_clock *clock = clock_of(job, each);
        int64_t first_ns = job->filter->has_from ? each->tape.start_ns : each->settled_ns;
        kt_crowd_add(&starts, (double)kt_minus(kt_aligned_ns(clock, first_ns), base_ns));
        kt_crowd_add(&ends, (double)kt_minus(kt_aligned_ns(clock, each->last_call_ns), base_ns));
    }
    double start = kt_crowd_median(&starts), end = kt_crowd_median(&ends);
    int64_t start_ns =
        kt_greater(kt_plus(base_ns, start > 0 ? kt_round(start) : 0), allowed.start_ns);
    int64_t end_ns = kt_lesser(kt_plus(base_ns, end > 0 ? kt_round(end) : 0), allowed.end_ns);
    int64_t each_ns = kt_minus(end_ns, start_ns) / COLUMNS_WITHOUT_STEPS;
    for (int64_t i = 0; each_ns > 0 && i < COLUMNS_WITHOUT_STEPS; i++)
        job->answer.columns[job->answer.column_count++] =
            (kt_column){0, 0, start_ns + i * each_ns, start_ns + (i + 1) * each_ns};
    free(starts.values);
    free(ends.values);
}

static int64_t distance_ns(int64_t a_ns, int64_t b_ns)
{
    return kt_greater(kt_minus(a_ns, b_ns), kt_minus(b_ns, a_ns));
}

/* Hosts run ahead of their GPUs, and stages of each other. Whole steps of its own give like ranks
 * the same launches. */
static int64_t own_edge_ns(const kt_job *job, const kt_process *process, int64_t aligned_ns)
{
    const kt_ranks *answer = &job->answer;
    int64_t at_ns = kt_unaligned_ns(clock_of(job, process), aligned_ns), nearest_ns = at_ns;
    int64_t least_ns = answer->steps ? kt_greater(answer->judged_ns / answer->steps,
                                                  answer->judged_ns / MOST_COLUMNS)
                                     : 0;
    for (size_t i = 0; i < process->edge_count; i++) {
        if (distance_ns(process->edges[i].at_ns, at_ns) < least_ns) {
            nearest_ns = process->edges[i].at_ns;
            least_ns = distance_ns(nearest_ns, at_ns);
        }
    }
    return nearest_ns;
}

void kt_cut_window(kt_job *job, struct kt_time_span allowed)
{
    kt_ranks *answer = &job->answer;
    answer->columns = XNEWVEC(kt_column, MOST_COLUMNS);
    const kt_process *pacer = choose_pacer(job);
    if (pacer)
        cut_by_steps(job, pacer, allowed);
    if (!answer->column_count && !job->filter->steps.count)
        cut_evenly(job, allowed);
    if (!answer->column_count)
        return;
    int64_t from_ns = answer->columns->start_ns,
            to_ns = answer->columns[answer->column_count - 1].end_ns;
    answer->judged_ns = kt_minus(to_ns, from_ns);
    for (size_t i = 0; i < job->gpu_count; i++) {
        kt_process *process = job->gpus[i]->process;
        process->from_ns = own_edge_ns(job, process, from_ns);
        process->to_ns = own_edge_ns(job, process, to_ns);
    }
}

void kt_choose_window(kt_job *job, int64_t origin_ns)
{
    const kt_filter *filter = job->filter;
    struct kt_time_span allowed = {filter->has_from ? kt_plus(origin_ns, filter->from_ns)
                                                    : INT64_MIN,
                                   filter->has_to ? kt_plus(origin_ns, filter->to_ns) : INT64_MAX};
    kt_cut_window(job, allowed);
}

/* Steps, or else the meetings of the first rank's busiest channel. */
static int64_t repeats_in(const kt_job *job)
{
    int64_t most = job->answer.steps;
    for (size_t i = 0; !job->answer.steps && i < job->gpus[0]->seat_count; i++)
        most = kt_greater(most, job->gpus[0]->seats[i].batches);
    return most;
}

bool kt_find_latest_span(const kt_job *whole, double share, int64_t most_ns,
                         struct kt_time_span *span)
{
    const kt_ranks *answer = &whole->answer;
    span->end_ns = answer->columns[answer->column_count - 1].end_ns;
    span->start_ns = kt_minus(span->end_ns, kt_round(share * (double)answer->judged_ns));
    const kt_process *pacer = answer->steps ? choose_pacer(whole) : NULL;
    if (pacer) {
        const kt_host_clock *clock = clock_of(whole, pacer);
        const struct kt_edge *last = pacer->edges + pacer->edge_count - 1, *edge = last;
        while (edge > pacer->edges && (last->step - edge->step < FEWEST_STEPS ||
                                       kt_aligned_ns(clock, edge->at_ns) > span->start_ns))
            edge--;
        int64_t start_ns = kt_aligned_ns(clock, edge->at_ns);
        if (last - edge >= FEWEST_STEPS && kt_minus(span->end_ns, start_ns) <= most_ns) {
            span->start_ns = start_ns;
            return true;
        }
    }
    return share * (double)repeats_in(whole) >= FEWEST_UNCUT &&
           kt_minus(span->end_ns, span->start_ns) <= most_ns;
}

size_t kt_column_at(const kt_job *job, const kt_process *process, int64_t at_ns)
{
    at_ns = kt_aligned_ns(clock_of(job, process), at_ns);
    size_t low = 0;
    for (size_t high = job->answer.column_count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (at_ns < job->answer.columns[middle].end_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
