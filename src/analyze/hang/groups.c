/* Stalls that end at no rank with a tape: a rank without one, a collective that all have entered,
 * or too little evidence. */
#include "analyze/hang/inference.h"
#include "analyze/hang/verdicts.h"
#include "analyze/saturate.h"

enum { MOST_UNTAPED = 64 };

typedef struct {
    const kt_witness **items;
    size_t count;
    kt_hang_certainty certainty; /* the least of theirs */
    const kt_op *op;
    bool unmarked;
} group;

static group new_group(const kt_bench *bench)
{
    return (group){.items = XNEWVEC(const kt_witness *, bench->hang->witness_count),
                   .certainty = KT_HANG_CERTAIN};
}

static void join(group *to, const kt_bench *bench, size_t index)
{
    const kt_plight *plight = &bench->plights[index];
    to->items[to->count++] = bench->hang->witnesses[index];
    to->certainty = plight->certainty < to->certainty ? plight->certainty : to->certainty;
    to->unmarked |= !bench->hang->witnesses[index]->process->has_progress;
    if (!to->op || (plight->op && plight->op->line && to->op->line &&
                    plight->op->line->channel == to->op->line->channel &&
                    plight->op->sequence < to->op->sequence))
        to->op = plight->op;
}

static kt_hang_finding about_group(const kt_bench *bench, const group *of, kt_hang_verdict verdict)
{
    kt_hang_finding finding = kt_finding_about(bench, of->items, of->count, true);
    finding.verdict = verdict;
    finding.certainty = of->certainty;
    finding.awaited = of->op;
    finding.awaited_in = of->op ? NULL : of->items[0]->call.api;
    finding.marks_would_tell = of->unmarked && of->op && of->certainty != KT_HANG_CERTAIN;
    finding.group =
        xmemdup(of->items, of->count * sizeof(kt_witness *), of->count * sizeof(kt_witness *));
    finding.group_count = of->count;
    return finding;
}

static const kt_channel *channel_of(const kt_plight *plight)
{
    return plight->kind >= KT_PLIGHT_INSIDE && plight->op && plight->op->line
               ? plight->op->line->channel
               : NULL;
}

/* Whether each member is in the same operation, or is known to be past it. */
static bool have_all_entered(const kt_bench *bench, const kt_op *op)
{
    const kt_channel *channel = op->line->channel;
    for (size_t i = 0; i < channel->member_count; i++) {
        const kt_member *member = &channel->members[i];
        const kt_plight *plight = &bench->plights[member->witness->index];
        const kt_op *theirs = kt_line_op(member->line, op->sequence);
        if (op->sequence > channel->passed &&
            (!theirs || (theirs->standing != KT_DONE && theirs->standing != KT_REACHED &&
                         (plight->kind != KT_PLIGHT_INSIDE || plight->op->at_ns != theirs->at_ns))))
            return false;
    }
    return !channel->absent || op->sequence <= channel->passed;
}

static void judge_entered(kt_bench *bench, bool *explained)
{
    for (size_t i = 0; i < bench->hang->witness_count; i++) {
        const kt_plight *plight = &bench->plights[i];
        if (explained[i] || plight->kind != KT_PLIGHT_INSIDE ||
            !have_all_entered(bench, plight->op))
            continue;
        group inside = new_group(bench);
        for (size_t other = i; other < bench->hang->witness_count; other++) {
            const kt_plight *theirs = &bench->plights[other];
            if (theirs->kind == KT_PLIGHT_INSIDE && channel_of(theirs) == channel_of(plight)) {
                join(&inside, bench, other);
                explained[other] = true;
            }
        }
        kt_finding_add(bench->hang, about_group(bench, &inside, KT_HANG_ALL_ENTERED));
        free(inside.items);
    }
}

/* Flags the missing ranks that the witness may be waiting for; returns whether there are any. */
static bool flag_untaped(const kt_bench *bench, size_t index, bool *flags)
{
    const kt_hang *hang = bench->hang;
    const kt_witness *witness = hang->witnesses[index];
    bool named = false, unnamed = bench->plights[index].kind == KT_PLIGHT_UNNAMED;
    const kt_channel *last = NULL;
    for (const kt_op *op = witness->ops; op < witness->ops + witness->op_count; op++) {
        const kt_channel *channel = op->line ? op->line->channel : NULL;
        if (!channel || channel == last || !channel->absent || !kt_op_may_block(witness, op))
            continue;
        last = channel;
        int64_t absent = kt_channel_next_absent(channel, -1);
        for (int most = MOST_UNTAPED; absent >= 0 && most--;
             absent = kt_channel_next_absent(channel, absent)) {
            int64_t rank = kt_channel_job_rank(channel, absent);
            const int64_t *found =
                bsearch(&rank, hang->missing_ranks, hang->missing_count, sizeof rank, kt_by_int64);
            if (found)
                flags[found - hang->missing_ranks] = named = true;
            unnamed |= !found;
        }
    }
    if (unnamed)
        memset(flags, true, hang->missing_count);
    return named || unnamed;
}

static const kt_witness *blind_witness_of(const kt_hang *hang, int64_t rank)
{
    for (size_t i = 0; i < hang->witness_count; i++)
        if (hang->witnesses[i]->process->rank == rank && hang->witnesses[i]->process->blind)
            return hang->witnesses[i];
    return NULL;
}

/* Returns whether it found a likely cause. */
static bool judge_untaped(kt_bench *bench, const bool *explained)
{
    kt_hang *hang = bench->hang;
    bool *flags = XCNEWVEC(bool, hang->missing_count + 1);
    group waiting = new_group(bench);
    bool inside = true; /* no rank may be held up by a kernel of its own, or have only just come */
    for (size_t i = 0; i < hang->witness_count; i++) {
        if (explained[i] || bench->plights[i].kind < KT_PLIGHT_INSIDE)
            continue;
        inside &= bench->plights[i].certainty != KT_HANG_POSSIBLE;
        if (flag_untaped(bench, i, flags))
            join(&waiting, bench, i);
    }
    size_t flagged = 0, added = 0;
    for (size_t i = 0; i < hang->missing_count; i++)
        flagged += flags[i];
    const kt_channel *channel = waiting.op && waiting.op->line ? waiting.op->line->channel : NULL;
    /* Without a rank for each process, the communicator is all that says that one is missing. */
    bool nameless = !flagged && channel;
    bool likely = inside && !hang->finding_count &&
                  (flagged <= 1 || (channel && (int64_t)flagged <= channel->absent));
    for (size_t i = 0; i < hang->missing_count + nameless && added < MOST_UNTAPED; i++) {
        if (i < hang->missing_count && !flags[i])
            continue;
        kt_hang_finding finding = about_group(bench, &waiting, KT_HANG_NO_TAPE);
        finding.rank = nameless ? KERNTAPE_UNKNOWN : hang->missing_ranks[i];
        finding.witness = nameless ? NULL : blind_witness_of(hang, finding.rank);
        finding.certainty = likely ? KT_HANG_LIKELY : KT_HANG_POSSIBLE;
        finding.marks_would_tell &= !inside;
        kt_finding_add(hang, finding);
        added++;
    }
    free(flags);
    free(waiting.items);
    return added && likely;
}

static void judge_rest(kt_bench *bench, const bool *explained)
{
    group rest = new_group(bench);
    for (size_t i = 0; i < bench->hang->witness_count; i++)
        if (!explained[i] && bench->plights[i].kind >= KT_PLIGHT_INSIDE)
            join(&rest, bench, i);
    rest.certainty = KT_HANG_POSSIBLE;
    if (rest.count)
        kt_finding_add(bench->hang, about_group(bench, &rest, KT_HANG_CANNOT_TELL));
    free(rest.items);
}

static bool has_cause(const kt_hang *hang)
{
    for (size_t i = 0; i < hang->finding_count; i++)
        if (hang->findings[i].certainty != KT_HANG_POSSIBLE || hang->findings[i].own)
            return true;
    return hang->spared;
}

void kt_judge_groups(kt_bench *bench)
{
    kt_hang *hang = bench->hang;
    bool *explained = XCNEWVEC(bool, hang->witness_count);
    for (size_t i = 0; i < hang->finding_count; i++)
        for (size_t victim = 0; victim < hang->findings[i].victim_count; victim++)
            explained[hang->findings[i].victims[victim]->index] |=
                hang->findings[i].certainty != KT_HANG_POSSIBLE;
    judge_entered(bench, explained);
    /* Once there is a cause, those whose waits cannot be followed are taken for its victims. */
    if (!has_cause(hang) && !judge_untaped(bench, explained))
        judge_rest(bench, explained);
    free(explained);
}
