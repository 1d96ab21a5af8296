#include "analyze/hang/verdicts.h"

#include "analyze/hang/inference.h"
#include "analyze/hang/lives.h"
#include "analyze/saturate.h"

kt_hang_finding kt_finding_about(const kt_bench *bench, const kt_witness *const *witnesses,
                                 size_t count, bool are_victims)
{
    const kt_hang *hang = bench->hang;
    bool *flags = XCNEWVEC(bool, bench->waits.count);
    for (size_t i = 0; i < count; i++)
        kt_waits_flood(&bench->waits, witnesses[i]->index, true, flags);
    for (size_t i = 0; i < count; i++)
        flags[witnesses[i]->index] = are_victims;
    kt_hang_finding finding = {.rank = KERNTAPE_UNKNOWN,
                               .skipped_at = KERNTAPE_UNKNOWN,
                               .suspect_launches = KERNTAPE_UNKNOWN,
                               .victims = XNEWVEC(const kt_witness *, hang->witness_count)};
    for (size_t i = 0; i < hang->witness_count; i++)
        if (flags[i]) {
            finding.victims[finding.victim_count++] = hang->witnesses[i];
            finding.waited_ns = kt_greater(finding.waited_ns, hang->witnesses[i]->still_ns);
        }
    finding.victims = XRESIZEVEC(const kt_witness *, finding.victims, finding.victim_count + 1);
    free(flags);
    return finding;
}

void kt_finding_add(kt_hang *hang, kt_hang_finding finding)
{
    if (finding.skipped_at >= 0)
        finding.skipped = kt_line_op(finding.awaited->line, finding.skipped_at);
    KT_RESERVE(hang->findings, hang->finding_capacity, hang->finding_count + 1);
    hang->findings[hang->finding_count++] = finding;
}

void kt_spare(kt_hang *hang, const kt_witness *witness, int64_t lag_ns)
{
    if (hang->spared && !hang->spared_works)
        return;
    hang->spared = witness;
    hang->spared_works = kt_is_working(hang, witness, lag_ns);
}

static const kt_line *line_in(const kt_witness *witness, const kt_channel *channel)
{
    for (size_t i = 0; i < witness->line_count; i++)
        if (witness->lines[i].channel == channel)
            return &witness->lines[i];
    return NULL;
}

/* Of what others wait for it in, that with the most waiters; within a channel, the first. */
static const kt_wait_node *chief_wait(const kt_bench *bench, const kt_witness *witness)
{
    const kt_nodes *in = &bench->waits.nodes[witness->index].in;
    const kt_wait_node *chief = NULL;
    for (size_t i = 0; i < in->count; i++) {
        const kt_wait_node *wait = &bench->waits.nodes[in->items[i]];
        if (!wait->in.count || (chief && chief->waiter && !wait->waiter))
            continue;
        bool same_channel = chief && chief->op && wait->op && chief->op->line && wait->op->line &&
                            chief->op->line->channel == wait->op->line->channel;
        if (!chief || (same_channel ? wait->op->sequence < chief->op->sequence
                                    : wait->in.count > chief->in.count))
            chief = wait;
    }
    return chief;
}

static void name_awaited(const kt_bench *bench, kt_hang_finding *finding)
{
    const kt_witness *witness = finding->witness;
    const kt_deviation *deviation = &bench->waits.nodes[witness->index].deviation;
    const kt_wait_node *wait = chief_wait(bench, witness);
    if (deviation->verdict) {
        finding->awaited = deviation->usual;
        finding->own = deviation->own;
        finding->skipped_at = deviation->skipped_at;
        return;
    }
    if (!wait)
        return;
    /* What ranks wait in for want of a missing tape is not this one's to enter. */
    if (wait->waiter || !bench->hang->missing_count)
        finding->awaited = wait->op;
    finding->awaited_in = wait->call;
    if (!finding->awaited || !finding->awaited->line)
        return;
    const kt_line *theirs = finding->awaited->line, *ours = line_in(witness, theirs->channel);
    int64_t last = ours ? ours->last_sequence : KERNTAPE_UNKNOWN;
    finding->called = last >= finding->awaited->sequence;
    if (last < 0 && !witness->process->from_start) {
        witness->process->wanted = true;
        /* Then it may have made the call, and be a victim. */
        bool forgot = witness->process->forgetful && finding->verdict == KT_HANG_NEVER_ENTERED;
        if (forgot || finding->certainty == KT_HANG_CERTAIN)
            finding->certainty = forgot ? KT_HANG_POSSIBLE : KT_HANG_LIKELY;
    }
    bool absent =
        bench->plights[witness->index].kind == KT_PLIGHT_AWAY && finding->verdict != KT_HANG_DIED;
    if (!absent || !wait->waiter || last != finding->awaited->sequence - 1)
        return;
    /* The stages of a pipeline change their habits in every step, each at another point. */
    if (theirs->key.direction != KT_TO_ALL)
        return;
    bool for_good; /* it is, since it has not made the call */
    finding->skipped_at = kt_find_omission(witness, wait->waiter, theirs, &for_good);
    if (finding->skipped_at < 0)
        finding->skipped_at = kt_find_skip(ours, theirs);
    if (finding->skipped_at >= 0) {
        finding->verdict = KT_HANG_SKIPPED;
        finding->certainty = KT_HANG_LIKELY;
    }
}

static bool has_victim(const kt_hang *hang, const kt_hang_finding *finding, bool that_left)
{
    for (size_t i = 0; i < finding->victim_count; i++)
        if (kt_witness_is_stalled(hang, finding->victims[i]) ||
            (that_left && finding->victims[i]->process->gone))
            return true;
    return false;
}

/* By how much its tape ends before those of all its stalled victims. */
static int64_t lag_of(const kt_hang *hang, const kt_hang_finding *finding)
{
    int64_t end_ns = KT_NEVER_NS;
    for (size_t i = 0; i < finding->victim_count; i++) {
        const kt_process *victim = finding->victims[i]->process;
        if (kt_witness_is_stalled(hang, finding->victims[i]))
            end_ns = kt_lesser(end_ns, kt_shared_ns(victim, victim->end_ns));
    }
    const kt_process *process = finding->witness->process;
    return kt_minus(end_ns, kt_shared_ns(process, process->end_ns));
}

/* Within the slack of the clocks, a tape that ends early may be that of a dead rank or a living. */
static void doubt_life(const kt_hang *hang, kt_hang_finding *finding, int64_t lag_ns)
{
    bool stalled = kt_witness_is_stalled(hang, finding->witness);
    if (finding->verdict != KT_HANG_NEVER_ENTERED ||
        !kt_is_overdue(finding->witness->process, lag_ns) ||
        (stalled && finding->waited_ns - lag_ns >= hang->options.stall_ns))
        return;
    finding->overdue_ns = lag_ns;
    if (!stalled) {
        finding->verdict = KT_HANG_DIED;
        finding->certainty = KT_HANG_POSSIBLE;
    } else if (finding->certainty == KT_HANG_CERTAIN) {
        finding->certainty = KT_HANG_LIKELY;
    }
}

static bool is_to_blame(kt_hang *hang, kt_hang_finding *finding, const kt_plight *plight)
{
    const kt_witness *witness = finding->witness;
    if (plight->kind == KT_PLIGHT_OWN)
        return true;
    if (!has_victim(hang, finding, plight->verdict == KT_HANG_DIED))
        return false;
    if (witness->process->gone)
        return true;
    int64_t lag_ns = lag_of(hang, finding);
    doubt_life(hang, finding, lag_ns);
    if (finding->overdue_ns || witness->process->mute || kt_witness_is_stalled(hang, witness) ||
        finding->waited_ns / KT_PATIENCE >= hang->options.stall_ns)
        return true;
    kt_spare(hang, witness, lag_ns);
    return false;
}

static void judge_witness(kt_bench *bench, const kt_witness *witness)
{
    const kt_plight *plight = &bench->plights[witness->index];
    if (plight->kind != KT_PLIGHT_OWN &&
        (plight->kind != KT_PLIGHT_AWAY || !kt_is_awaited(&bench->waits, witness)))
        return;
    kt_hang_finding finding = kt_finding_about(bench, &witness, 1, false);
    finding.witness = witness;
    finding.rank = witness->process->rank;
    finding.verdict = plight->verdict;
    finding.certainty = plight->certainty;
    if (!is_to_blame(bench->hang, &finding, plight)) {
        free(finding.victims);
        return;
    }
    name_awaited(bench, &finding);
    bool stuck = finding.verdict == KT_HANG_KERNEL_STUCK || finding.verdict == KT_HANG_CALL_STUCK;
    if (stuck || (!finding.victim_count && finding.own && witness->blocked))
        finding.waited_ns = kt_greater(finding.waited_ns, witness->still_ns);
    if (witness->process->lossy && finding.certainty == KT_HANG_CERTAIN && !finding.own &&
        finding.verdict != KT_HANG_FAULT)
        finding.certainty = KT_HANG_LIKELY;
    /* A long queue of healthy kernels looks the same. */
    if (finding.verdict == KT_HANG_KERNEL_STUCK && !finding.victim_count &&
        witness->held.at_ns == KT_NEVER_NS && !witness->process->has_progress &&
        witness->newest_launch - witness->done.launch_id > 1)
        finding.certainty = KT_HANG_POSSIBLE;
    finding.marks_would_tell =
        !witness->process->has_progress && plight->kind == KT_PLIGHT_OWN &&
        (finding.verdict == KT_HANG_FAULT || (stuck && finding.certainty != KT_HANG_CERTAIN));
    kt_finding_add(bench->hang, finding);
}

static bool names_nobody(const kt_plight *plight)
{
    return plight->kind == KT_PLIGHT_UNNAMED ||
           (plight->kind >= KT_PLIGHT_INSIDE && plight->op && plight->op->line &&
            plight->op->line->channel->absent &&
            plight->op->sequence > plight->op->line->channel->passed);
}

/* Children that inherit a rank, and launchers, use no NCCL and hold up nobody. */
static bool stands_for_rank(const kt_hang *hang, size_t index)
{
    const kt_witness *witness = hang->witnesses[index];
    int64_t rank = witness->process->rank;
    return witness->line_count ||
           (rank >= 0 && (!index || hang->witnesses[index - 1]->process->rank != rank));
}

/* NCCL blocks in a call that needs new connections until its peers make that call too. If one rank
 * does so while the others wait for it on their GPUs, it has left their way. */
static void blame_lone_caller(kt_bench *bench)
{
    const kt_hang *hang = bench->hang;
    size_t lone = 0, callers = 0, ranks = 0;
    for (size_t i = 0; i < hang->witness_count; i++) {
        kt_plight_kind kind = bench->plights[i].kind;
        if (!stands_for_rank(hang, i))
            continue;
        if (kind == KT_PLIGHT_OWN || kind == KT_PLIGHT_AWAY)
            return;
        ranks++;
        callers += kind == KT_PLIGHT_UNNAMED;
        lone = kind == KT_PLIGHT_UNNAMED ? i : lone;
    }
    if (callers == 1 && !hang->missing_count && !bench->plights[lone].op &&
        kt_is_awaited(&bench->waits, hang->witnesses[lone]))
        bench->plights[lone] = (kt_plight){KT_PLIGHT_AWAY, KT_HANG_CALL_STUCK,
                                           ranks > 2 ? KT_HANG_LIKELY : KT_HANG_POSSIBLE, NULL};
}

/* Those that wait for ranks that they cannot name are taken to wait for all that do not wait. */
static void link_unnamed(kt_bench *bench)
{
    kt_hang *hang = bench->hang;
    size_t node = 0, away = 0;
    for (size_t i = 0; i < hang->witness_count; i++)
        away += bench->plights[i].kind == KT_PLIGHT_AWAY && stands_for_rank(hang, i);
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_plight *plight = &bench->plights[i];
        if (!names_nobody(plight))
            continue;
        if (!node) {
            node = kt_waits_add(&bench->waits, plight->op);
            bench->waits.nodes[node].call = plight->op ? NULL : hang->witnesses[i]->call.api;
        }
        kt_waits_link(&bench->waits, i, node);
    }
    for (size_t i = 0; node && i < hang->witness_count; i++) {
        kt_plight *plight = &bench->plights[i];
        bool awaited = kt_is_awaited(&bench->waits, hang->witnesses[i]);
        const kt_op *op = bench->waits.nodes[node].op;
        if (op && op->line && !hang->missing_count &&
            !line_in(hang->witnesses[i], op->line->channel))
            hang->witnesses[i]->process->wanted = true;
        if ((plight->kind != KT_PLIGHT_OWN && plight->kind != KT_PLIGHT_AWAY) ||
            !stands_for_rank(hang, i))
            continue;
        if (plight->kind == KT_PLIGHT_AWAY && !awaited && plight->verdict != KT_HANG_DIED)
            plight->certainty =
                away == 1 && !hang->missing_count ? KT_HANG_LIKELY : KT_HANG_POSSIBLE;
        kt_waits_link(&bench->waits, node, i);
    }
}

static int by_gravity(const void *first, const void *second)
{
    const kt_hang_finding *a = first, *b = second;
    int order = kt_rising(a->certainty == KT_HANG_POSSIBLE, b->certainty == KT_HANG_POSSIBLE);
    order = order ? order : kt_rising((int64_t)b->victim_count, (int64_t)a->victim_count);
    order = order ? order : kt_rising(a->verdict, b->verdict);
    order = order ? order : kt_rising(a->rank, b->rank);
    return order || !a->witness || !b->witness
               ? order
               : kt_rising((int64_t)a->witness->index, (int64_t)b->witness->index);
}

static kt_hang_outcome outcome_of(const kt_hang *hang, const kt_hang_finding *finding)
{
    int64_t stall_ns = hang->options.stall_ns;
    /* Whoever is at fault, a mismatch and a cycle are no matter of waiting for longer. */
    bool evident = finding->certainty != KT_HANG_POSSIBLE || finding->own;
    if ((evident ? finding->waited_ns : finding->waited_ns / KT_PATIENCE) >= stall_ns)
        return KT_OUTCOME_HANG;
    return evident && finding->verdict <= KT_HANG_DIED ? KT_OUTCOME_FAILURE
                                                       : KT_OUTCOME_CANNOT_TELL;
}

/* Nothing is seen of it, and for too short a time to call it idle. */
static bool is_unheard(const kt_hang *hang, const kt_witness *witness)
{
    const kt_process *process = witness->process;
    return process->expired ||
           (process->forgetful && !process->closed && process->active_ns <= process->detail_ns &&
            !kt_witness_is_stalled(hang, witness));
}

static void conclude(kt_hang *hang)
{
    if (hang->finding_count)
        qsort(hang->findings, hang->finding_count, sizeof *hang->findings, by_gravity);
    bool blind = true;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        blind &= witness->process->blind;
        if (!hang->unheard && is_unheard(hang, witness))
            hang->unheard = witness;
        if (witness->blocked && !witness->process->gone && !witness->process->blind &&
            (!hang->longest_waiter || witness->still_ns > hang->longest_waiter->still_ns))
            hang->longest_waiter = witness;
    }
    bool doubt = blind || hang->unheard || (hang->spared && !hang->spared_works);
    hang->outcome = doubt ? KT_OUTCOME_CANNOT_TELL : KT_OUTCOME_NO_HANG;
    for (size_t i = 0; i < hang->finding_count; i++) {
        kt_hang_outcome outcome = outcome_of(hang, &hang->findings[i]);
        hang->outcome = outcome > hang->outcome ? outcome : hang->outcome;
    }
}

void kt_verdicts_give(kt_hang *hang)
{
    kt_bench bench = {.hang = hang};
    hang->longest_waiter = hang->spared = hang->unheard = NULL;
    kt_waits_build(&bench.waits, hang);
    bench.plights = kt_plights_of(&bench.waits);
    kt_judge_cycles(&bench);
    blame_lone_caller(&bench);
    link_unnamed(&bench);
    for (size_t i = 0; i < hang->witness_count; i++)
        judge_witness(&bench, hang->witnesses[i]);
    kt_judge_groups(&bench);
    conclude(hang);
    kt_waits_free(&bench.waits);
    free(bench.plights);
}

void kt_verdicts_free(kt_hang *hang)
{
    for (size_t i = 0; i < hang->finding_count; i++) {
        free(hang->findings[i].victims);
        free(hang->findings[i].group);
        free(hang->findings[i].range);
    }
    hang->finding_count = 0;
}
