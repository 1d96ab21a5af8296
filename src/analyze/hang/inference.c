#include "analyze/hang/inference.h"

#include "analyze/saturate.h"

enum { MOST_ROUNDS = 8 };

bool kt_op_needs_all(const kt_op *op)
{
    return op->line && op->bytes && op->line->size != 1 &&
           (op->line->key.direction == KT_TO_ALL ? op->peer < 0
                                                 : op->line->key.direction == KT_RECEIVES);
}

bool kt_op_may_block(const kt_witness *witness, const kt_op *op)
{
    return op->standing == KT_REACHED || (op->at_ns <= witness->held.at_ns &&
                                          (op->standing == KT_UNSEEN || op->standing == KT_UNDONE));
}

bool kt_witness_has_doubt(const kt_witness *witness)
{
    for (size_t i = 0; i < witness->stream_count; i++)
        if (witness->streams[i].doubt_ns > witness->streams[i].finished_ns)
            return true;
    return false;
}

bool kt_witness_is_stalled(const kt_hang *hang, const kt_witness *witness)
{
    return witness->still_ns >= hang->options.stall_ns ||
           (witness->process->mute && witness->call.class);
}

static void bound_passed(const kt_hang *hang, kt_channel *channel)
{
    channel->passed = KERNTAPE_UNKNOWN;
    channel->most_passed = INT64_MAX;
    for (const kt_member *each = channel->members; each < channel->members + channel->member_count;
         each++) {
        const kt_process *process = each->witness->process;
        if (kt_member_last(each) >= 0 && !process->lossy &&
            process->end_ns - process->active_ns >= hang->options.stall_ns)
            channel->most_passed = kt_lesser(channel->most_passed, kt_member_last(each));
    }
}

static bool raise_passed(const kt_witness *witness)
{
    bool raised = false;
    for (const kt_op *op = witness->ops; op < witness->ops + witness->op_count; op++)
        if (op->standing == KT_DONE && kt_op_needs_all(op) &&
            op->sequence > op->line->channel->passed &&
            op->sequence <= op->line->channel->most_passed) {
            op->line->channel->passed = op->sequence;
            raised = true;
        }
    return raised;
}

static void follow_passed(kt_witness *witness)
{
    for (kt_op *op = witness->ops + witness->op_count; op-- != witness->ops;) {
        if (op->standing != KT_UNSEEN)
            continue;
        kt_seen_stream *stream = &witness->streams[op->stream];
        if (op->at_ns <= stream->finished_ns) {
            op->standing = KT_DONE;
        } else if (op->line && op->sequence <= op->line->channel->passed) {
            op->standing = KT_DONE;
            stream->finished_ns = op->at_ns - 1;
            if (!witness->presumed || op->at_ns > witness->presumed->at_ns)
                witness->presumed = op;
        }
    }
}

/* What a member has not called cannot have finished, and nor can what is behind it. */
static void follow_doomed(kt_witness *witness)
{
    int64_t *stopped_ns = XCNEWVEC(int64_t, witness->stream_count + 1);
    for (kt_op *op = witness->ops; op < witness->ops + witness->op_count; op++) {
        int64_t *behind_ns = &stopped_ns[op->stream];
        if (op->standing != KT_DONE && *behind_ns && op->at_ns > *behind_ns)
            op->standing = KT_BEHIND;
        if (op->standing != KT_UNSEEN || !kt_op_needs_all(op) ||
            op->sequence <= op->line->channel->least_called)
            continue;
        op->standing = KT_UNDONE;
        *behind_ns = op->at_ns;
        if (op->at_ns < witness->held.at_ns)
            witness->held = (struct kt_held){.at_ns = op->at_ns,
                                             .launch_id = op->launch_id,
                                             .stream = op->stream,
                                             .standing = KT_UNDONE,
                                             .of_nccl = true};
    }
    free(stopped_ns);
}

static const kt_op *newest_in_the_way(const kt_witness *witness, const kt_line *line)
{
    for (size_t i = line->op_count; i--;)
        if (kt_op_may_block(witness, line->ops[i]))
            return line->ops[i];
    return NULL;
}

/* Under sampling, what ran in a stream of NCCL's own is seldom seen to finish. But if all others
 * have finished later work, and one of them work that this rank has not, it is not waiting for
 * them. */
static bool lags(const kt_witness *witness)
{
    bool has_held = witness->held.at_ns != KT_NEVER_NS, behind = false;
    if (has_held ? witness->held.of_nccl : witness->call.class != KT_WAITS_FOR_GPU)
        return false;
    int64_t stop = has_held ? witness->held.launch_id : witness->newest_launch;
    for (const kt_line *line = witness->lines; line < witness->lines + witness->line_count;
         line++) {
        const kt_op *op = newest_in_the_way(witness, line);
        if (op && line->channel->absent)
            return false;
        for (size_t i = 0; op && i < line->channel->member_count; i++) {
            const kt_member *other = &line->channel->members[i];
            const kt_op *theirs = kt_line_op(other->line, op->sequence);
            if (other->witness == witness)
                continue;
            if (!theirs || other->witness->done.at_ns <= theirs->at_ns)
                return false;
            behind |= op->launch_id >= 0 && theirs->launch_id >= 0 &&
                      other->witness->done.launch_id - theirs->launch_id >= stop - op->launch_id;
        }
    }
    return behind;
}

static bool has_unseen_op(const kt_witness *witness)
{
    for (size_t i = 0; i < witness->op_count; i++)
        if (witness->ops[i].standing == KT_UNSEEN)
            return true;
    return false;
}

static void measure(kt_witness *witness)
{
    const kt_process *process = witness->process;
    const struct kt_held *held = &witness->held;
    bool has_held = held->at_ns != KT_NEVER_NS;
    witness->blocked = has_held || witness->call.class || witness->has_stray_mark ||
                       (process->polls && (process->forgetful || has_unseen_op(witness)));
    witness->still_ns = process->end_ns - process->active_ns;
    if (!witness->call.class)
        return;
    /* Other threads may go on while the one that matters waits. */
    int64_t since_ns = witness->call.start_ns;
    if (witness->call.class == KT_WAITS_FOR_GPU && has_held &&
        (held->of_nccl || held->standing == KT_REACHED))
        since_ns = kt_greater(kt_greater(since_ns, held->reached_ns),
                              kt_greater(held->at_ns, witness->streams[held->stream].progress_ns));
    else if (witness->call.class != KT_OTHER_CALL && process->active_ns > process->detail_ns)
        return;
    witness->still_ns = kt_greater(witness->still_ns, process->end_ns - since_ns);
}

/* Once more of some tapes has been read, what was inferred before may not hold. */
static void forget(kt_witness *witness)
{
    witness->held = witness->own_held;
    witness->presumed = NULL;
    for (size_t i = 0; i < witness->op_count; i++)
        witness->ops[i].standing = witness->ops[i].own_standing;
    for (size_t i = 0; i < witness->stream_count; i++)
        witness->streams[i].finished_ns = witness->streams[i].own_finished_ns;
}

void kt_infer(kt_hang *hang)
{
    for (size_t i = 0; i < hang->witness_count; i++)
        forget(hang->witnesses[i]);
    for (kt_channel *channel = hang->channels; channel; channel = channel->hh.next)
        bound_passed(hang, channel);
    bool raised = true;
    for (int round = 0; raised && round < MOST_ROUNDS; round++) {
        raised = false;
        for (size_t i = 0; i < hang->witness_count; i++)
            raised |= raise_passed(hang->witnesses[i]);
        for (size_t i = 0; raised && i < hang->witness_count; i++)
            follow_passed(hang->witnesses[i]);
    }
    for (size_t i = 0; i < hang->witness_count; i++)
        follow_doomed(hang->witnesses[i]);
    for (size_t i = 0; i < hang->witness_count; i++) {
        kt_witness *witness = hang->witnesses[i];
        measure(witness);
        witness->lags = kt_witness_is_stalled(hang, witness) && lags(witness);
    }
}
