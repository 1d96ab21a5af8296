/* Ranks that wait for one another have called their communicators, or peers, in different orders.
 */
#include "analyze/hang/inference.h"
#include "analyze/hang/verdicts.h"

/* Sets `cycle` to a set of nodes that `start` leads to, which lead to one another and nowhere else.
 */
static void find_cycle(const kt_waits *waits, size_t start, bool *cycle, bool *back)
{
    for (size_t further = start; further < waits->count;) {
        memset(cycle, 0, waits->count);
        memset(back, 0, waits->count);
        kt_waits_flood(waits, further, false, cycle);
        kt_waits_flood(waits, further, true, back);
        for (further = 0; further < waits->count && (!cycle[further] || back[further]);)
            further++;
    }
}

/* A receive may be posted long before its send is due, so a host that is free to go on is the
 * cause. */
static bool is_free(const kt_bench *bench, const kt_witness *witness)
{
    const kt_op *op = bench->waits.nodes[witness->index].op;
    return op && op->line->key.direction != KT_TO_ALL && !witness->call.class;
}

/* The signs that a member is at fault, the weakest first. */
typedef enum { IN_CYCLE, ALONE, BREAKS_HABIT, FREE, OMITTED } sign;

typedef struct {
    sign sign;
    const kt_op *awaited;
    int64_t skipped_at;
} charge;

static charge charge_of(const kt_bench *bench, const kt_witness *witness, const bool *cycle,
                        size_t members, bool some_are_blocked)
{
    const kt_wait_node *node = &bench->waits.nodes[witness->index];
    charge found = {IN_CYCLE, NULL, KERNTAPE_UNKNOWN};
    size_t waiters = 0;
    for (size_t i = 0; i < node->in.count; i++) {
        const kt_wait_node *wait = &bench->waits.nodes[node->in.items[i]];
        if (!cycle[node->in.items[i]])
            continue;
        bool for_good = false;
        int64_t at =
            wait->waiter ? kt_find_omission(witness, wait->waiter, wait->op->line, &for_good) : -1;
        if (at >= 0)
            return (charge){OMITTED, wait->op, for_good ? at : KERNTAPE_UNKNOWN};
        size_t within = 0;
        for (size_t waiter = 0; waiter < wait->in.count; waiter++)
            within += cycle[wait->in.items[waiter]];
        found.awaited = within > waiters ? wait->op : found.awaited;
        waiters = within > waiters ? within : waiters;
    }
    found.sign = some_are_blocked && is_free(bench, witness)      ? FREE
                 : node->op && kt_breaks_habit(witness, node->op) ? BREAKS_HABIT
                 : waiters > 1 && waiters == members - 1          ? ALONE
                                                                  : IN_CYCLE;
    return found;
}

static void blame(kt_bench *bench, const kt_witness *witness, charge found, bool alone)
{
    kt_hang_finding finding = kt_finding_about(bench, &witness, 1, false);
    finding.witness = witness;
    finding.rank = witness->process->rank;
    finding.verdict = found.skipped_at >= 0 ? KT_HANG_SKIPPED
                      : found.sign == FREE  ? KT_HANG_NEVER_ENTERED
                                            : KT_HANG_ORDER_MISMATCH;
    finding.certainty = alone || found.sign == FREE ? KT_HANG_LIKELY : KT_HANG_POSSIBLE;
    finding.awaited = found.awaited;
    finding.in_cycle = found.sign != FREE;
    finding.own = finding.in_cycle ? bench->waits.nodes[witness->index].op : NULL;
    finding.skipped_at = found.skipped_at;
    if (witness->still_ns > finding.waited_ns)
        finding.waited_ns = witness->still_ns;
    kt_finding_add(bench->hang, finding);
}

/* A circle is no deadlock until all in it have stalled. */
static bool has_stalled(kt_hang *hang, const bool *cycle)
{
    const kt_witness *newest = NULL;
    bool some = false;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        if (cycle[i] && kt_witness_is_stalled(hang, witness))
            some = true;
        else if (cycle[i] && (!newest || witness->still_ns < newest->still_ns))
            newest = witness;
    }
    if (some && newest)
        kt_spare(hang, newest, 0);
    return !newest;
}

static void judge_cycle(kt_bench *bench, const bool *cycle)
{
    kt_hang *hang = bench->hang;
    if (!has_stalled(hang, cycle))
        return;
    bool some_are_blocked = false;
    size_t members = 0, blamed = 0;
    for (size_t i = 0; i < hang->witness_count; i++) {
        members += cycle[i];
        some_are_blocked |= cycle[i] && hang->witnesses[i]->call.class;
    }
    charge *charges = XCNEWVEC(charge, hang->witness_count);
    sign gravest = IN_CYCLE;
    for (size_t i = 0; i < hang->witness_count; i++) {
        if (!cycle[i])
            continue;
        charges[i] = charge_of(bench, hang->witnesses[i], cycle, members, some_are_blocked);
        blamed = charges[i].sign > gravest ? 1 : blamed + (charges[i].sign == gravest);
        gravest = charges[i].sign > gravest ? charges[i].sign : gravest;
    }
    for (size_t i = 0; i < hang->witness_count; i++)
        if (cycle[i] && charges[i].sign == gravest)
            blame(bench, hang->witnesses[i], charges[i], blamed == 1);
    free(charges);
}

void kt_judge_cycles(kt_bench *bench)
{
    const kt_waits *waits = &bench->waits;
    bool *explained = XCNEWVEC(bool, 3 * waits->count);
    bool *cycle = explained + waits->count, *back = cycle + waits->count;
    for (size_t i = 0; i < bench->hang->witness_count; i++)
        if (!waits->nodes[i].out.count)
            kt_waits_flood(waits, i, true, explained);
    for (size_t i = 0; i < bench->hang->witness_count; i++) {
        if (explained[i])
            continue;
        find_cycle(waits, i, cycle, back);
        judge_cycle(bench, cycle);
        for (size_t node = 0; node < waits->count; node++)
            explained[node] |= back[node];
    }
    free(explained);
}
