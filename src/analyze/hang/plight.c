#include "analyze/hang/plight.h"

#include "analyze/hang/inference.h"
#include "analyze/hang/lives.h"

static kt_plight own(kt_hang_verdict verdict, bool certain)
{
    return (kt_plight){KT_PLIGHT_OWN, verdict, certain ? KT_HANG_CERTAIN : KT_HANG_LIKELY, NULL};
}

static kt_plight away(kt_hang_verdict verdict, bool certain)
{
    return (kt_plight){KT_PLIGHT_AWAY, verdict, certain ? KT_HANG_CERTAIN : KT_HANG_LIKELY, NULL};
}

/* The operations that its GPU may be waiting in. */
typedef struct {
    const kt_op *reached, *first, *last;
    bool in_held; /* one is part of the oldest launch that is known to be unfinished */
} in_the_way;

static in_the_way find_in_the_way(const kt_witness *witness)
{
    in_the_way found = {0};
    for (const kt_op *op = witness->ops; op < witness->ops + witness->op_count; op++) {
        if (!kt_op_may_block(witness, op))
            continue;
        found.first = found.first ? found.first : op;
        found.last = op;
        found.reached = found.reached || op->standing != KT_REACHED ? found.reached : op;
        found.in_held |= op->at_ns == witness->held.at_ns;
    }
    return found;
}

static kt_plight inside(const kt_op *op, kt_hang_certainty certainty)
{
    return (kt_plight){op->line ? KT_PLIGHT_INSIDE : KT_PLIGHT_UNNAMED, KT_HANG_NO_VERDICT,
                       certainty, op};
}

static kt_plight unsure(const kt_op *op)
{
    return (kt_plight){KT_PLIGHT_UNSURE, KT_HANG_NO_VERDICT, KT_HANG_POSSIBLE, op};
}

static kt_plight of_gpu(const kt_witness *witness, in_the_way ops)
{
    const struct kt_held *held = &witness->held;
    bool doubt = kt_witness_has_doubt(witness);
    if (held->standing == KT_REACHED && !ops.in_held)
        return own(KT_HANG_KERNEL_STUCK, true);
    if (ops.reached)
        return inside(ops.reached, KT_HANG_CERTAIN);
    if (ops.first && !witness->lags)
        return ops.first->standing == KT_UNDONE && !doubt ? inside(ops.first, KT_HANG_LIKELY)
                                                          : unsure(ops.last);
    if (witness->process->forgetful)
        return unsure(ops.last);
    if (held->at_ns != KT_NEVER_NS || doubt)
        return own(KT_HANG_KERNEL_STUCK, held->marked && doubt && !witness->lags);
    if (witness->presumed && witness->presumed->at_ns > witness->done.at_ns)
        return inside(witness->presumed, KT_HANG_LIKELY);
    return own(KT_HANG_CALL_STUCK, !witness->call.old);
}

static kt_plight of_stalled(const kt_waits *waits, const kt_witness *witness)
{
    const kt_process *process = witness->process;
    in_the_way ops = find_in_the_way(witness);
    kt_call_class call = witness->call.class;
    if (witness->held.at_ns != KT_NEVER_NS || call == KT_WAITS_FOR_GPU)
        return of_gpu(witness, ops);
    if (call == KT_OTHER_CALL)
        return own(KT_HANG_CALL_STUCK, !ops.first && !kt_witness_has_doubt(witness));
    if (call == KT_NCCL_CALL || (call == KT_NCCL_END && !kt_is_awaited(waits, witness)))
        return (kt_plight){KT_PLIGHT_UNNAMED, KT_HANG_NO_VERDICT, KT_HANG_LIKELY, NULL};
    if (witness->blocked &&
        ((process->forgetful && !call) || (ops.first && !kt_is_awaited(waits, witness))))
        return unsure(ops.last);
    return away(KT_HANG_NEVER_ENTERED, !process->mute && (call || !witness->blocked));
}

static kt_plight plight_of(const kt_waits *waits, const kt_witness *witness)
{
    const kt_wait_node *node = &waits->nodes[witness->index];
    const kt_process *process = witness->process;
    if (node->deviation.verdict)
        return (kt_plight){KT_PLIGHT_OWN, node->deviation.verdict, node->deviation.certainty, NULL};
    if (witness->fault_ns)
        return own(KT_HANG_FAULT, witness->error >= 0);
    if (node->out.count || process->blind)
        return (kt_plight){0};
    if (process->gone)
        return away(process->closed ? KT_HANG_EXITED : KT_HANG_DIED, process->closed);
    if (!kt_witness_is_stalled(waits->hang, witness))
        return away(KT_HANG_NEVER_ENTERED, !process->mute);
    return of_stalled(waits, witness);
}

static bool is_same_wait(const kt_plight *a, const kt_plight *b)
{
    const kt_line *ours = a->op ? a->op->line : NULL, *theirs = b->op ? b->op->line : NULL;
    if (!ours || !theirs)
        return !ours && !theirs && !a->op == !b->op;
    return ours->channel == theirs->channel &&
           (a->op->sequence == b->op->sequence || a->kind == KT_PLIGHT_UNSURE ||
            b->kind == KT_PLIGHT_UNSURE);
}

/* Ranks begin to wait at different times, and their tapes end at different times. One that is in
 * the wait of a stalled rank shares its plight, and is not what that rank waits for. */
static void join_latecomer(const kt_waits *waits, const kt_witness *witness, kt_plight *plights)
{
    const kt_hang *hang = waits->hang;
    kt_plight late = of_stalled(waits, witness);
    if (late.kind < KT_PLIGHT_INSIDE)
        return;
    if (kt_is_working(hang, witness, 0)) {
        /* The tape of any busy rank ends with launches that have not finished. */
        if (late.op ? !late.op->line || late.certainty != KT_HANG_CERTAIN
                    : late.kind != KT_PLIGHT_UNNAMED)
            return;
        late.certainty = KT_HANG_POSSIBLE; /* now that it has come, the wait may be about to end */
    }
    for (size_t i = 0; i < hang->witness_count; i++)
        if (plights[i].kind >= KT_PLIGHT_INSIDE &&
            kt_witness_is_stalled(hang, hang->witnesses[i]) && is_same_wait(&late, &plights[i])) {
            plights[witness->index] = late;
            return;
        }
}

kt_plight *kt_plights_of(const kt_waits *waits)
{
    const kt_hang *hang = waits->hang;
    kt_plight *plights = XNEWVEC(kt_plight, hang->witness_count);
    for (size_t i = 0; i < hang->witness_count; i++)
        plights[i] = plight_of(waits, hang->witnesses[i]);
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        if (plights[i].kind == KT_PLIGHT_AWAY && witness->blocked && !witness->process->gone &&
            !kt_witness_is_stalled(hang, witness) && !kt_is_awaited(waits, witness))
            join_latecomer(waits, witness, plights);
    }
    return plights;
}
