#include "analyze/live/peers.h"

#include <math.h>

static const double LEAST_LATE = 0.05, MOST_CHANCE_OF_MISSING = 0.001;

/* Of the recent time, with the square of its margin. */
typedef struct {
    double value, square;
} share;

/* In one communicator, in all operations, and in other kernels. The first is negative if the
 * process cannot be compared. */
typedef struct {
    share here, in_all;
    double compute;
} shares;

/* What the processes in view say of one communicator. */
typedef struct {
    uint64_t communicator;
    int64_t least_issued, most_issued; /* the second, of those that are stalled */
    shares sum;
    double least_share;
    int64_t count; /* of those with shares */
    kt_stage stage;
    bool spans_stages; /* so its members wait unequally by design */
    UT_hash_handle hh;
} circle;

static bool is_stalled(const kt_live_process *process)
{
    return kt_state_waits(process->at_end.state) || process->at_end.state == KT_STATE_IDLE;
}

static share share_of(const kt_live_process *process, kt_recent_stay stay)
{
    double margin = kt_live_share(process, kt_round(sqrt(stay.square)));
    return (share){kt_live_share(process, kt_recent_stay_ns(stay)), margin * margin};
}

static shares shares_of(const kt_standing *standing, const kt_membership *member)
{
    const kt_live_process *process = standing->process;
    share in_all = share_of(process, process->memberships.lately);
    if (in_all.value < 0 || is_stalled(process) || process->quiet || !kt_live_is_settled(process))
        return (shares){.here.value = -1};
    return (shares){share_of(process, member->lately), in_all, fmax(0, standing->compute)};
}

static share plus(share a, share b)
{
    return (share){a.value + b.value, a.square + b.square};
}

static void enter(circle **circles, const kt_standing *standing, const kt_membership *member)
{
    const kt_live_process *process = standing->process;
    circle *own;
    HASH_FIND(hh, *circles, &member->communicator, sizeof member->communicator, own);
    if (!own) {
        own = XNEW(circle);
        *own = (circle){member->communicator, INT64_MAX, .least_share = INFINITY};
        HASH_ADD(hh, *circles, communicator, sizeof own->communicator, own);
    }
    own->least_issued = kt_lesser(own->least_issued, member->issued);
    if (is_stalled(process))
        own->most_issued = kt_greater(own->most_issued, member->issued);
    kt_stage stage = kt_live_stage(process);
    own->spans_stages |= stage && own->stage && stage != own->stage;
    own->stage = stage ? stage : own->stage;
    shares its = shares_of(standing, member);
    if (its.here.value < 0)
        return;
    own->count++;
    own->sum = (shares){plus(own->sum.here, its.here), plus(own->sum.in_all, its.in_all),
                        own->sum.compute + its.compute};
    own->least_share = fmin(own->least_share, its.here.value);
}

/* How much more the others of a sum have on average, and how much of that is beyond doubt. */
typedef struct {
    double seen, sure;
} excess;

/* `cut` is the share of the time that the two sides may not have in common. */
static excess excess_of(share sum, int64_t count, share its, double cut)
{
    double others = (double)(count - 1), mean = (sum.value - its.value) / others;
    double margin = sqrt(its.square + fmax(0, sum.square - its.square) / (others * others));
    return (excess){mean - its.value, mean - its.value - fmax(cut * mean, margin)};
}

static bool may_miss_a_wait(kt_recent_stay stay, double steps)
{
    return stay.timed < stay.launches && 2 * stay.launches >= steps &&
           pow(1 - stay.timed / stay.launches, steps) > MOST_CHANCE_OF_MISSING;
}

/* Whether the sample may lack a wait that comes once a step, which no margin would show. */
static bool may_wait_unseen(const kt_live_process *process, uint64_t but_in, double step)
{
    const kt_memberships *all = &process->memberships;
    double steps = step > 0 ? 1 / step : 1;
    bool may = may_miss_a_wait(all->others_lately, steps);
    for (size_t i = 0; i < all->count; i++)
        may |=
            all->items[i]->communicator != but_in && may_miss_a_wait(all->items[i]->lately, steps);
    return may;
}

/* One that waited for another stage or a root has waited about as long, in all, as its peers. */
static void judge_lateness(kt_standing *standing, const circle *own, shares its)
{
    const kt_live_process *process = standing->process;
    double step = fmax(0, kt_live_share(process, kt_pace_step_ns(&process->pace)));
    /* "Lately" begins at another point of a step on each rank, and may outlast the collectives. */
    double cut =
        step + fmax(0, kt_live_share(process, kt_minus(process->end_ns, process->last_nccl_ns)));
    excess here = excess_of(own->sum.here, own->count, its.here, cut);
    excess in_all = excess_of(own->sum.in_all, own->count, its.in_all, cut);
    bool is_origin = 2 * in_all.seen > here.seen;
    standing->late = fmax(standing->late, is_origin ? fmax(0, here.seen) : 0);
    double peers_compute = (own->sum.compute - its.compute) / (double)(own->count - 1);
    bool computes_more = 2 * (its.compute - peers_compute) > here.seen;
    bool waits_less =
        4 * in_all.sure > here.sure && !may_wait_unseen(process, own->communicator, step);
    standing->surely_late |= is_origin && here.sure >= LEAST_LATE && (computes_more || waits_less);
}

static void compare(kt_standing *standing, circle *circles)
{
    const kt_live_process *process = standing->process;
    double waits = 0;
    standing->late = -1;
    for (size_t i = 0; i < process->memberships.count; i++) {
        const kt_membership *member = process->memberships.items[i];
        circle *own;
        HASH_FIND(hh, circles, &member->communicator, sizeof member->communicator, own);
        if (!own)
            continue;
        if (process->activity.state != KT_STATE_RUNNING)
            standing->behind = kt_greater(standing->behind, own->most_issued - member->issued);
        standing->ahead |= member->issued > own->least_issued;
        shares its = shares_of(standing, member);
        if (its.here.value < 0 || own->count < 2 || own->spans_stages)
            continue;
        judge_lateness(standing, own, its);
        waits = fmax(waits, its.here.value - own->least_share);
    }
    /* If it is late in one communicator because it waits in another, it passes the delay on. */
    if (standing->late > 0 && 2 * waits >= standing->late)
        standing->late = 0;
}

void kt_compare_with_peers(kt_standing *standings, size_t count)
{
    circle *circles = NULL;
    for (size_t i = 0; i < count; i++) {
        const kt_live_process *process = standings[i].process;
        standings[i].compute = kt_live_share(process, kt_live_kernel_ns(process, false));
        for (size_t place = 0; place < process->memberships.count; place++)
            enter(&circles, &standings[i], process->memberships.items[place]);
    }
    for (size_t i = 0; i < count; i++)
        compare(&standings[i], circles);
    KT_HASH_FREE(circles, free);
}
