/* Follows the waits between each blamed rank and the ranks that it held up: those that waited for
 * it, those that waited for them, and so on through whatever communicators they share.
 *
 * A rank may wait for several. So one walk from all origins at once gives each rank the nearest,
 * and then a walk from each counts all that it reaches, but goes on only through its own. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"

/* A wait below this share of the origin's delay is not put down to it. */
#define LEAST_PASSED_ON 0.3
enum { MOST_HOPS = 32 };

typedef struct {
    int64_t depth; /* 0 until it is reached */
    const kt_rank *origin, *from;
    kt_meeting_place place;
    double wait_ns;
} mark;

typedef struct {
    mark *marks; /* by the GPUs' indexes */
    kt_gpu **reached;
    size_t count;
} trail;

/* Among ways of one length, the longest wait is the one that is told. */
static void reach(trail *own, kt_gpu *gpu, mark new)
{
    mark *at = &own->marks[gpu->index];
    if (&gpu->answer == new.origin || new.wait_ns < LEAST_PASSED_ON *new.origin->delay_ns)
        return;
    new.wait_ns = fmin(new.wait_ns, gpu->answer.waiting_ns + gpu->answer.transferring_ns);
    if (at->depth && (at->depth < new.depth || at->wait_ns >= new.wait_ns))
        return;
    if (!at->depth)
        own->reached[own->count++] = gpu;
    *at = new;
}

/* In the totals of two stragglers, each one's waits for the other cancel. */
static double straggler_wait_ns(const kt_seat *seat, const kt_seat *late)
{
    const kt_arrival *other = late->arrivals, *end = other + late->count;
    double ns = 0;
    for (const kt_arrival *each = seat->arrivals; each < seat->arrivals + seat->count; each++) {
        while (other < end && other->sequence < each->sequence)
            other++;
        if (other < end && other->sequence == each->sequence && other->meeting_weight > 0)
            ns += each->meeting_weight * fmax(each->ns - other->ns, 0);
    }
    return ns * seat->channel->calls / seat->durations.weight;
}

static void spread_from(trail *own, const kt_gpu *from, const kt_rank *origin, int64_t depth)
{
    for (size_t k = 0; k < from->seat_count; k++) {
        const kt_seat *late = &from->seats[k];
        if (late->late_ns < fmax(late->late_margin_ns / 2, LEAST_PASSED_ON * origin->delay_ns))
            continue;
        for (size_t i = 0; i < late->channel->count; i++) {
            const kt_seat *seat = late->channel->seats[i];
            if (seat->durations.count <= 0)
                continue;
            double ns = seat->gpu->answer.cause && late->channel->of_like_ranks
                            ? straggler_wait_ns(seat, late)
                            : seat->excess_ns - late->excess_ns;
            reach(own, seat->gpu, (mark){depth, origin, &from->answer, kt_place_of(late), ns});
        }
    }
}

static void start_from(trail *own, const kt_rank *origin)
{
    const kt_gpu *gpu = (const kt_gpu *)origin; /* whose first member that is */
    const kt_channel *slow = gpu->slowest_channel;
    if (kt_is_one_of_suspects(origin))
        return;
    for (size_t i = 0; kt_is_by_transfer(origin) && i < slow->count; i++)
        reach(own, slow->seats[i]->gpu,
              (mark){1, origin, origin, kt_place_of_slow(slow), slow->slow_ns});
    spread_from(own, gpu, origin, 1);
}

static void forget(trail *own)
{
    for (; own->count; own->count--)
        own->marks[own->reached[own->count - 1]->index].depth = 0;
}

static void find_origins(trail *own, const kt_ranks *answer)
{
    for (size_t i = 0; i < answer->blamed; i++)
        start_from(own, answer->all[i]);
    for (size_t i = 0; i < own->count; i++) {
        kt_gpu *gpu = own->reached[i];
        mark at = own->marks[gpu->index];
        if (gpu->answer.cause)
            continue;
        gpu->answer.waits_for = at.from;
        gpu->answer.origin = at.origin;
        spread_from(own, gpu, at.origin, at.depth + 1);
    }
    forget(own);
}

static kt_hop *hop_of(kt_rank *origin, const mark *at)
{
    for (kt_hop *hop = origin->hops; hop < origin->hops + origin->hop_count; hop++)
        if (hop->depth == at->depth && hop->place.ranks == at->place.ranks &&
            !strcmp(hop->place.operation, at->place.operation))
            return hop;
    if (origin->hop_count == MOST_HOPS)
        return NULL;
    origin->hops[origin->hop_count] = (kt_hop){at->depth, .place = at->place};
    return &origin->hops[origin->hop_count++];
}

static void count_held_up(trail *own, kt_rank *origin)
{
    start_from(own, origin);
    if (own->count)
        origin->hops = XNEWVEC(kt_hop, MOST_HOPS);
    for (size_t i = 0; i < own->count; i++) {
        const kt_gpu *gpu = own->reached[i];
        mark at = own->marks[gpu->index];
        if (gpu->answer.origin == origin)
            spread_from(own, gpu, origin, at.depth + 1);
        kt_hop *hop = hop_of(origin, &at);
        if (!hop)
            continue;
        hop->wait_ns += (at.wait_ns - hop->wait_ns) / (double)++hop->ranks;
        if (hop->place.communicator != at.place.communicator)
            hop->place.communicator = 0;
    }
    origin->held_up = (int64_t)own->count;
    forget(own);
}

void kt_follow_waits(kt_job *job)
{
    trail own = {.marks = XCNEWVEC(mark, job->gpu_count),
                 .reached = XNEWVEC(kt_gpu *, job->gpu_count)};
    find_origins(&own, &job->answer);
    for (size_t i = 0; i < job->answer.blamed; i++)
        count_held_up(&own, job->answer.all[i]);
    free(own.reached);
    free(own.marks);
}
