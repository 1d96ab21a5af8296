/* Splits each collective's time into waiting and transfer, and finds how late each rank was. No
 * clock is needed: all end together, so the last to begin has the shortest kernel, and that is the
 * transfer. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"

enum { MOST_SHAPES = 64, LONGEST_PERIOD = 1024 };

typedef struct {
    kt_channel *channel;
    kt_crowd times;
    double
        weights[LONGEST_PERIOD]; /* of the timed meetings at each place in a step, for each call */
} weighing;

static void add_weight(void *state, const kt_meeting *meeting)
{
    weighing *own = state;
    own->weights[(size_t)meeting->arrivals[0]->sequence % own->channel->period] += meeting->weight;
}

/* Waits differ far more with the place in a step, as in a pipeline's bubble, than between steps. So
 * each place weighs as much as it has calls, however many of them were timed. */
static void find_period(weighing *own, int64_t steps)
{
    kt_channel *channel = own->channel;
    const kt_seat *seat = channel->seats[0];
    double calls = (double)seat->last_sequence - (double)seat->first_sequence + 1;
    double period = steps > 1 ? round(calls / (double)steps) : 1;
    channel->period = period >= 1 && period <= LONGEST_PERIOD ? (size_t)period : 1;
    memset(own->weights, 0, channel->period * sizeof *own->weights);
    kt_each_meeting(channel, add_weight, own);
    double finished = calls - seat->unfinished;
    for (size_t i = 0; i < channel->period; i++) {
        double *weight = &own->weights[((size_t)seat->first_sequence + i) % channel->period];
        *weight /= fmax(ceil((finished - (double)i) / (double)channel->period), 1);
        if (*weight == 0)
            channel->period = 1;
    }
}

static void add_transfer(kt_channel *channel, const kt_meeting *meeting, double ns, double weight)
{
    const kt_arrival *first = meeting->arrivals[0];
    for (size_t i = 0; i < meeting->count; i++)
        if (!meeting->arrivals[i]->one_peer || meeting->arrivals[i]->parts != first->parts)
            return;
    size_t at = 0;
    while (at < channel->transfer_count && channel->transfers[at].shape != first->shape)
        at++;
    if (at == MOST_SHAPES)
        return;
    KT_RESERVE(channel->transfers, channel->transfer_capacity, at + 1);
    channel->transfer_count += at == channel->transfer_count;
    channel->transfers[at].shape = first->shape;
    channel->transfers[at].operation = meeting->seats[0]->operations[first->operation];
    kt_sample_add(&channel->transfers[at].shortest, ns, weight);
}

static void weigh_meeting(void *state, const kt_meeting *meeting)
{
    weighing *own = state;
    double least_ns = INFINITY, parts = 0;
    own->times.count = 0;
    for (size_t i = 0; i < meeting->count; i++) {
        kt_crowd_add(&own->times, meeting->arrivals[i]->ns);
        least_ns = fmin(least_ns, meeting->arrivals[i]->ns);
        parts = fmax(parts, meeting->arrivals[i]->parts);
    }
    size_t period = own->channel->period, place = (size_t)meeting->arrivals[0]->sequence % period;
    double weight = meeting->weight / parts / (period > 1 ? own->weights[place] : 1);
    for (size_t i = 0; i < meeting->count; i++) {
        kt_arrival *arrival = meeting->arrivals[i];
        kt_seat *seat = meeting->seats[i];
        arrival->meeting_weight = (float)weight;
        arrival->wait_ns = (float)(arrival->ns - least_ns);
        arrival->late_ns = (float)kt_usual(&own->times, arrival->ns) - arrival->ns;
        kt_sample_add(&seat->durations, arrival->ns, weight);
        kt_sample_add(&seat->waits, arrival->wait_ns, weight);
    }
    add_transfer(own->channel, meeting, least_ns, weight);
    own->channel->meetings++;
}

static double total_of(const kt_seat *seat, const kt_sample *sample)
{
    return seat->channel->calls * kt_sample_mean(sample);
}

/* Of the total of its durations, or of its lateness. What was timed is certain. */
static double variance_of(const kt_seat *seat, bool of_lateness)
{
    size_t period = seat->channel->period;
    kt_sample *places = XCNEWVEC(kt_sample, period);
    for (const kt_arrival *each = seat->arrivals; each < seat->arrivals + seat->count; each++)
        if (each->meeting_weight > 0)
            kt_sample_add(&places[(size_t)each->sequence % period],
                          of_lateness ? each->late_ns : each->ns, each->meeting_weight);
    double variance = 0;
    for (const kt_sample *place = places; place < places + period; place++) {
        double calls = seat->channel->calls * place->weight / seat->durations.weight;
        double untimed = 1 - place->count * (double)period / (double)seat->batches;
        variance += calls * calls * kt_sample_variance(place) * fmax(untimed, 0);
    }
    free(places);
    return variance;
}

static bool is_weighed(const kt_seat *seat)
{
    return seat->durations.count > 0;
}

static uint64_t kind_of(const kt_seat *seat)
{
    kt_channel_key key = seat->key;
    uint64_t way = !kt_is_pair(key) ? (uint64_t)key.from
                                    : 2U * (key.from == seat->place) + (key.from < key.to);
    uint64_t kind = kt_mix((uint64_t)seat->gpu->answer.group, (uint64_t)seat->size << 2);
    kind = kt_mix(kt_mix(kind, way), (uint64_t)lround(log2(seat->channel->calls + 1)));
    return kt_mix(kind, seat->largest_operation);
}

static void weigh_channel(kt_job *job, weighing *own)
{
    kt_channel *channel = own->channel;
    own->times.count = 0;
    for (size_t i = 0; i < channel->count; i++) {
        const kt_seat *seat = channel->seats[i];
        kt_crowd_add(&own->times, (seat->calls - seat->unfinished) * seat->gpu->scale);
    }
    channel->calls = kt_crowd_median(&own->times);
    find_period(own, job->answer.steps);
    kt_each_meeting(channel, weigh_meeting, own);
    job->answer.meetings += (int64_t)channel->meetings;
    for (size_t i = 0; i < channel->count; i++) {
        kt_seat *seat = channel->seats[i];
        kt_rank *rank = &seat->gpu->answer;
        seat->kind = kind_of(seat);
        if (!is_weighed(seat))
            continue;
        double waiting_ns = total_of(seat, &seat->waits);
        rank->waiting_ns = fmax(rank->waiting_ns, 0) + waiting_ns;
        rank->transferring_ns =
            fmax(rank->transferring_ns, 0) + total_of(seat, &seat->durations) - waiting_ns;
    }
}

static int by_kind(const void *a, const void *b)
{
    uint64_t left = (*(kt_seat *const *)a)->kind, right = (*(kt_seat *const *)b)->kind;
    return (left > right) - (left < right);
}

/* A pipeline's bubbles are waits too, but every rank of a stage has them. */
static void take_off_the_usual(kt_job *job, kt_crowd *totals)
{
    kt_seat **seats = NULL;
    size_t count = 0, capacity = 0;
    for (const kt_channel *each = job->channels; each < job->channels + job->channel_count;
         each++) {
        KT_RESERVE(seats, capacity, count + each->count);
        for (size_t i = 0; i < each->count; i++)
            if (is_weighed(each->seats[i]))
                seats[count++] = each->seats[i];
    }
    if (count)
        qsort(seats, count, sizeof(kt_seat *), by_kind);
    for (size_t first = 0, end; first < count; first = end) {
        totals->count = 0;
        for (end = first; end < count && seats[end]->kind == seats[first]->kind; end++)
            kt_crowd_add(totals, total_of(seats[end], &seats[end]->durations));
        for (size_t i = first; i < end; i++) {
            kt_seat *seat = seats[i];
            seat->excess_ns = total_of(seat, &seat->durations) -
                              (seat->gpu->like->makeshift ? 0 : kt_crowd_median(totals));
            seat->variance = variance_of(seat, false);
            seat->gpu->excess_ns += seat->excess_ns;
            seat->gpu->variance += seat->variance;
        }
    }
    free(seats);
}

static int latest_first(const void *a, const void *b)
{
    float left = ((const kt_arrival *)a)->late_ns, right = ((const kt_arrival *)b)->late_ns;
    return (left < right) - (left > right);
}

/* Where the job goes on beside its collectives, one lag shows again in each of them. So only as
 * many count as there are steps: the latest. */
static double overlapped_lag_ns(const kt_seat *seat, double steps)
{
    kt_arrival *sorted = XNEWVEC(kt_arrival, seat->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < seat->count; i++)
        if (seat->arrivals[i].meeting_weight > 0 && !seat->arrivals[i].blocking)
            sorted[count++] = seat->arrivals[i];
    qsort(sorted, count, sizeof *sorted, latest_first);
    double lag_ns = 0;
    for (size_t i = 0; i < count && steps > 0; i++) {
        double calls =
            fmin(steps, sorted[i].meeting_weight * seat->channel->calls / seat->durations.weight);
        lag_ns += calls * sorted[i].late_ns;
        steps -= calls;
    }
    free(sorted);
    return lag_ns;
}

/* A communicator carries several operations, and the largest need not be the one that is waited in.
 */
static void name_operation(kt_seat *seat)
{
    bool is_late = seat->late_ns > seat->late_margin_ns;
    double ns[KT_MOST_OPERATIONS] = {0}, taken_ns[KT_MOST_OPERATIONS] = {0};
    for (const kt_arrival *each = seat->arrivals; each < seat->arrivals + seat->count; each++) {
        ns[each->operation] +=
            (double)each->meeting_weight * (is_late ? each->late_ns : each->wait_ns);
        taken_ns[each->operation] += (double)each->meeting_weight * each->ns;
    }
    size_t most = 0;
    for (size_t i = 1; i < KT_MOST_OPERATIONS && *seat->operations[i]; i++)
        if (ns[i] > ns[most] || (ns[i] == ns[most] && taken_ns[i] > taken_ns[most]))
            most = i;
    seat->operation = seat->operations[most];
}

static void settle_seat(kt_seat *seat, double overlapped_ns)
{
    double blocking_ns = 0, measured_ns = 0;
    for (const kt_arrival *each = seat->arrivals; each < seat->arrivals + seat->count; each++) {
        blocking_ns += each->blocking ? (double)each->meeting_weight * each->late_ns : 0;
        measured_ns += each->late_ns;
    }
    blocking_ns *= seat->channel->calls / seat->durations.weight;
    double variance = variance_of(seat, true);
    double elsewhere = fmax(seat->gpu->variance - seat->variance, 0);
    seat->late_margin_ns = KT_MARGIN_ERRORS * sqrt(variance);
    seat->own_margin_ns = KT_MARGIN_ERRORS *
                          sqrt(variance + elsewhere * (1 + 1 / ((double)seat->channel->count - 1)));
    seat->lag_ns = fmin(fmax(blocking_ns, overlapped_ns), seat->late_ns);
    double least_ns =
        fmax(seat->late_ns - seat->late_margin_ns, seat->channel->of_like_ranks ? measured_ns : 0);
    seat->sure_ns = fmin(fmin(seat->lag_ns, least_ns), seat->own_ns + seat->own_margin_ns);
}

/* A rank that is late here because it waited elsewhere has spent as long in collectives, in all, as
 * the members that waited for it. */
static void compare_members(const kt_channel *channel, double steps)
{
    kt_crowd here = {0}, everywhere = {0}, lags = {0};
    for (size_t i = 0; i < channel->count; i++) {
        kt_seat *seat = channel->seats[i];
        if (!is_weighed(seat))
            continue;
        kt_crowd_add(&here, seat->excess_ns);
        kt_crowd_add(&everywhere, seat->gpu->excess_ns);
        kt_crowd_add(&lags, seat->lag_ns = overlapped_lag_ns(seat, steps));
    }
    for (size_t i = 0; i < channel->count; i++) {
        kt_seat *seat = channel->seats[i];
        kt_gpu *gpu = seat->gpu;
        if (!is_weighed(seat))
            continue;
        seat->late_ns = kt_usual(&here, seat->excess_ns) - seat->excess_ns;
        seat->own_ns = kt_usual(&everywhere, gpu->excess_ns) - gpu->excess_ns;
        settle_seat(seat, seat->lag_ns - fmax(kt_usual(&lags, seat->lag_ns), 0));
        name_operation(seat);
        if (!gpu->latest_in || seat->sure_ns > gpu->latest_in->sure_ns)
            gpu->latest_in = seat;
        if (channel->of_like_ranks && (!gpu->home || seat->calls > gpu->home->calls))
            gpu->home = seat;
    }
    free(here.values);
    free(everywhere.values);
    free(lags.values);
}

static void find_outstanding(const kt_likeness *like, kt_crowd *lags)
{
    lags->count = 0;
    for (size_t i = 0; i < like->count; i++)
        if (like->gpus[i]->home)
            kt_crowd_add(lags, like->gpus[i]->home->lag_ns);
    double fence_ns = kt_crowd_median(lags) + kt_crowd_fence(lags);
    for (size_t i = 0; i < like->count; i++) {
        const kt_seat *home = like->gpus[i]->home;
        like->gpus[i]->late_at_home = home && home->lag_ns > fence_ns;
    }
}

void kt_weigh_waits(kt_job *job)
{
    weighing own = {0};
    kt_ranks *answer = &job->answer;
    for (own.channel = job->channels; own.channel < job->channels + job->channel_count;
         own.channel++)
        weigh_channel(job, &own);
    take_off_the_usual(job, &own.times);
    for (size_t i = 0; i < job->channel_count; i++)
        compare_members(&job->channels[i], answer->steps ? (double)answer->steps : 1);
    for (size_t i = 0; i < job->likeness_count; i++)
        find_outstanding(&job->likenesses[i], &own.times);
    kt_crowd transferring = {0};
    own.times.count = 0;
    for (size_t i = 0; i < job->gpu_count; i++) {
        kt_rank *rank = &job->gpus[i]->answer;
        if (!job->gpus[i]->latest_in)
            continue;
        rank->transferring_ns = kt_within_judged(job, rank->transferring_ns);
        rank->waiting_ns =
            fmin(rank->waiting_ns, (double)answer->judged_ns - rank->transferring_ns);
        rank->late_ns = kt_within_judged(job, job->gpus[i]->latest_in->late_ns);
        rank->place = kt_place_of(job->gpus[i]->latest_in);
        kt_crowd_add(&own.times, rank->waiting_ns);
        kt_crowd_add(&transferring, rank->transferring_ns);
    }
    if (transferring.count) {
        answer->waiting = kt_crowd_median(&own.times) / (double)answer->judged_ns;
        answer->transferring = kt_crowd_median(&transferring) / (double)answer->judged_ns;
    }
    free(transferring.values);
    free(own.times.values);
}
