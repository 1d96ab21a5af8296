/* Follows the waits between each blamed rank and the ranks that it held up: those that waited for
 * it, those that waited for them, and so on through whatever communicators they share. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"

/* A wait below this share of the origin's delay is not put down to it. */
#define LEAST_PASSED_ON 0.3
enum { MOST_HOPS = 32 };

typedef struct {
    int64_t depth; /* 0 until it is reached */
    kt_meeting_place place;
    double wait_ns;
} mark;

typedef struct {
    kt_gpu *origin;
    mark *marks; /* by the GPUs' indexes */
    kt_gpu **reached;
    size_t count;
} trail;

/* Among ways of one length, the longest wait is the one that is told. */
static void reach(trail *own, const kt_seat *seat, const kt_gpu *from, mark new)
{
    kt_gpu *gpu = seat->gpu;
    mark *at = &own->marks[gpu->index];
    if (gpu->answer.cause || new.wait_ns < LEAST_PASSED_ON * own->origin->answer.delay_ns ||
        (at->depth && (gpu->answer.origin != &own->origin->answer || at->depth < new.depth ||
                       at->wait_ns >= new.wait_ns)))
        return;
    new.wait_ns = fmin(new.wait_ns, gpu->answer.waiting_ns + gpu->answer.transferring_ns);
    if (!at->depth)
        own->reached[own->count++] = gpu;
    *at = new;
    gpu->answer.waits_for = &from->answer;
    gpu->answer.origin = &own->origin->answer;
}

static void spread_from(trail *own, const kt_gpu *from, int64_t depth)
{
    for (size_t k = 0; k < from->seat_count; k++) {
        const kt_seat *late = &from->seats[k];
        if (late->late_ns <
            fmax(late->late_margin_ns / 2, LEAST_PASSED_ON * own->origin->answer.delay_ns))
            continue;
        for (size_t i = 0; i < late->channel->count; i++) {
            const kt_seat *seat = late->channel->seats[i];
            if (seat->durations.count > 0)
                reach(own, seat, from,
                      (mark){depth, kt_place_of(late), seat->excess_ns - late->excess_ns});
        }
    }
}

static kt_hop *hop_of(kt_rank *origin, const mark *at)
{
    kt_meeting_place place = at->place;
    for (kt_hop *hop = origin->hops; hop < origin->hops + origin->hop_count; hop++)
        if (hop->depth == at->depth && hop->place.ranks == place.ranks &&
            !strcmp(hop->place.operation, place.operation))
            return hop;
    if (origin->hop_count == MOST_HOPS)
        return NULL;
    origin->hops[origin->hop_count] = (kt_hop){at->depth, .place = place};
    return &origin->hops[origin->hop_count++];
}

static void sum_up(const trail *own)
{
    kt_rank *origin = &own->origin->answer;
    origin->held_up = (int64_t)own->count;
    origin->hops = XNEWVEC(kt_hop, MOST_HOPS);
    for (size_t i = 0; i < own->count; i++) {
        const mark *at = &own->marks[own->reached[i]->index];
        kt_hop *hop = hop_of(origin, at);
        if (!hop)
            continue;
        hop->wait_ns += (at->wait_ns - hop->wait_ns) / (double)++hop->ranks;
        if (hop->place.communicator != at->place.communicator)
            hop->place.communicator = 0;
    }
}

static void follow(trail *own)
{
    kt_gpu *origin = own->origin;
    const kt_channel *slow = origin->slowest_channel;
    if (kt_is_one_of_suspects(&origin->answer))
        return;
    own->count = 0;
    for (size_t i = 0; kt_is_by_transfer(&origin->answer) && i < slow->count; i++)
        reach(own, slow->seats[i], origin, (mark){1, kt_place_of_slow(slow), slow->slow_ns});
    spread_from(own, origin, 1);
    for (size_t i = 0; i < own->count; i++)
        spread_from(own, own->reached[i], own->marks[own->reached[i]->index].depth + 1);
    if (own->count)
        sum_up(own);
}

void kt_follow_waits(kt_job *job)
{
    trail own = {.marks = XCNEWVEC(mark, job->gpu_count),
                 .reached = XNEWVEC(kt_gpu *, job->gpu_count)};
    for (size_t i = 0; i < job->answer.blamed; i++) {
        own.origin = (kt_gpu *)job->answer.all[i]; /* whose first member that is */
        follow(&own);
    }
    free(own.reached);
    free(own.marks);
}
