#include "analyze/hang/witness.h"

#include "analyze/comms/transfer.h"
#include "analyze/saturate.h"
#include "analyze/totals.h"

enum { HISTORY_OPS = 256, UNSEEN_OPS = 1024, MOST_OPS = 4096, FULL_QUEUE = 256, MOST_DEVICES = 64 };
/* A kernel that is alone in its stream while launches so much later finish is meant to last. */
#define RESIDENT_NS 5000000000

/* The launch that says most of a batch: its first that has not finished, or else its last. */
typedef struct {
    const kt_trail_launch *launch;
    bool claimed; /* by an operation */
} carrier;

typedef struct {
    kt_process *process;
    kt_trail *trail;
    const kerntape_tape *tape;
    kt_trail_launch **pending;
    size_t pending_count;
    carrier *carriers;   /* by batch */
    int64_t oldest_ns;   /* of the launches at hand, if older ones are not; else 0 */
    size_t *line_places; /* by a trail line's index: its place among its witness's lines */
} making;

static carrier *carrier_of(const making *own, uint64_t batch)
{
    carrier *found = &own->carriers[batch % KT_TRAIL_LAUNCHES];
    return found->launch && found->launch->batch == batch ? found : NULL;
}

static void find_carriers(making *own)
{
    const kt_trail *trail = own->trail;
    own->carriers = XCNEWVEC(carrier, KT_TRAIL_LAUNCHES);
    for (size_t i = 1; trail->launches && i <= KT_TRAIL_LAUNCHES; i++) {
        const kt_trail_launch *launch =
            &trail->launches[((uint64_t)trail->newest_launch + i) % KT_TRAIL_LAUNCHES];
        if (launch->stream && !own->oldest_ns)
            own->oldest_ns = launch->id ? launch->at_ns : -1;
        if (launch->batch)
            own->carriers[launch->batch % KT_TRAIL_LAUNCHES].launch = launch;
    }
    for (size_t i = own->pending_count; i--;)
        if (own->pending[i]->batch)
            own->carriers[own->pending[i]->batch % KT_TRAIL_LAUNCHES].launch = own->pending[i];
}

/* What the tape gives no device for belongs to the first witness. */
static bool is_ours(const kt_witness *witness, int64_t device)
{
    return device == witness->device || (device < 0 && witness == witness->process->witnesses);
}

static bool has_ranked_twin(const kt_trail *trail, const kt_trail_line *seat)
{
    for (const kt_trail_line *line = trail->lines; line; line = line->hh.next)
        if (line->key.communicator == seat->key.communicator && line->key.rank >= 0)
            return true;
    return false;
}

static void add_lines(making *own, kt_witness *witness)
{
    witness->lines = XCNEWVEC(kt_line, (size_t)HASH_COUNT(own->trail->lines) + 1);
    for (const kt_trail_line *line = own->trail->lines; line; line = line->hh.next) {
        own->line_places[line->index] = SIZE_MAX;
        /* The call that makes a child does not tell its rank. */
        if (!line->key.communicator || !is_ours(witness, line->device) ||
            (line->key.rank < 0 && has_ranked_twin(own->trail, line)))
            continue;
        own->line_places[line->index] = witness->line_count;
        witness->lines[witness->line_count++] =
            (kt_line){.key = line->key, .size = line->size, .last_sequence = line->last_sequence};
    }
}

static void place_op(const making *own, const kt_trail_operation *issued, kt_op *op)
{
    carrier *by = carrier_of(own, issued->batch);
    const kt_trail_stream *stream = issued->stream;
    if (by) {
        const kt_trail_launch *launch = by->launch;
        bool one_of_many = launch->graph > 0 && launch->kernels != 1;
        by->claimed = true;
        stream = launch->stream;
        op->at_ns = launch->at_ns;
        op->launch_id = launch->id;
        op->standing = launch->standing;
        if (one_of_many && (op->standing == KT_UNDONE || op->standing == KT_REACHED))
            op->standing = KT_UNSEEN;
    } else if (issued->bytes && stream->held.standing >= KT_UNDONE &&
               stream->held.at_ns < op->at_ns) {
        op->standing = KT_BEHIND;
    } else if (!issued->bytes || issued->nccl->size == 1 || op->at_ns < own->oldest_ns ||
               op->at_ns <= kt_trail_finished_ns(stream)) {
        op->standing = KT_DONE;
    }
    op->stream = (uint32_t)stream->index;
    op->own_standing = op->standing;
}

static int by_op_time(const void *first, const void *second)
{
    const kt_op *a = first, *b = second;
    int order = kt_rising(a->at_ns, b->at_ns);
    order = order ? order : (a->line > b->line) - (a->line < b->line);
    return order ? order : kt_rising(a->sequence, b->sequence);
}

/* Keeps what may be unfinished, and enough before it to show the job's habits. */
static void trim_ops(kt_witness *witness)
{
    size_t count = witness->op_count, first = 0;
    while (first < count &&
           (witness->ops[first].standing == KT_DONE ||
            (witness->ops[first].standing == KT_UNSEEN &&
             witness->ops[first].at_ns < witness->held.at_ns && count - first > UNSEEN_OPS)))
        first++;
    first = first > HISTORY_OPS ? first - HISTORY_OPS : 0;
    witness->op_count = count - first < MOST_OPS ? count - first : MOST_OPS;
    memmove(witness->ops, witness->ops + first, witness->op_count * sizeof(kt_op));
    witness->ops = XRESIZEVEC(kt_op, witness->ops, witness->op_count + 1);
    for (kt_op *op = witness->ops; op < witness->ops + witness->op_count; op++)
        if (op->line) {
            KT_RESERVE(op->line->ops, op->line->op_capacity, op->line->op_count + 1);
            op->line->ops[op->line->op_count++] = op;
        }
}

static void add_ops(making *own, kt_witness *witness)
{
    const kt_trail *trail = own->trail;
    size_t count =
        trail->operation_count < KT_TRAIL_OPERATIONS ? trail->operation_count : KT_TRAIL_OPERATIONS;
    witness->ops = XNEWVEC(kt_op, count + own->pending_count + 1);
    for (size_t i = 0; i < count; i++) {
        const kt_trail_operation *issued = &trail->operations[i];
        if (!is_ours(witness, issued->stream->key.device))
            continue;
        size_t line = issued->sequence >= 0 ? own->line_places[issued->line->index] : SIZE_MAX;
        const char *api = kt_process_keep(own->process, issued->api);
        kt_op *op = &witness->ops[witness->op_count++];
        *op = (kt_op){.line = line == SIZE_MAX ? NULL : &witness->lines[line],
                      .name = kt_operation_of(api),
                      .type = kt_process_keep(own->process, issued->nccl->type),
                      .reduction = kt_process_keep(own->process, issued->nccl->reduction),
                      .sequence = issued->sequence,
                      .bytes = issued->bytes,
                      .peer = issued->nccl->peer,
                      .at_ns = issued->at_ns,
                      .launch_id = KERNTAPE_UNKNOWN};
        place_op(own, issued, op);
    }
    for (size_t i = 0; i < own->pending_count; i++) {
        const kt_trail_launch *launch = own->pending[i];
        const carrier *by = carrier_of(own, launch->batch);
        if (is_ours(witness, launch->stream->key.device) && kt_trail_is_of_nccl(launch) &&
            !(by && by->claimed))
            witness->ops[witness->op_count++] = (kt_op){NULL,
                                                        "",
                                                        "",
                                                        "",
                                                        KERNTAPE_UNKNOWN,
                                                        KERNTAPE_UNKNOWN,
                                                        KERNTAPE_UNKNOWN,
                                                        launch->at_ns,
                                                        launch->id,
                                                        (uint32_t)launch->stream->index,
                                                        launch->standing,
                                                        launch->standing};
    }
    qsort(witness->ops, witness->op_count, sizeof(kt_op), by_op_time);
    trim_ops(witness);
}

static void find_done(const making *own, kt_witness *witness)
{
    witness->done.launch_id = witness->newest_launch = KERNTAPE_UNKNOWN;
    for (size_t i = 0; own->trail->launches && i < KT_TRAIL_LAUNCHES; i++) {
        const kt_trail_launch *launch = &own->trail->launches[i];
        if (!launch->stream || !is_ours(witness, launch->stream->key.device))
            continue;
        witness->newest_launch = kt_greater(witness->newest_launch, launch->id);
        if (launch->standing == KT_DONE && launch->at_ns > witness->done.at_ns) {
            witness->done.at_ns = launch->at_ns;
            witness->done.launch_id = launch->id;
        }
    }
}

static void find_stray_mark(const making *own, kt_witness *witness)
{
    for (kt_trail_stream *stream = own->trail->streams; stream; stream = stream->hh.next)
        witness->has_stray_mark |= own->process->forgetful &&
                                   is_ours(witness, stream->key.device) &&
                                   stream->mark.id > stream->finished_mark &&
                                   stream->mark.seen_ns > kt_trail_finished_ns(stream) &&
                                   !kt_trail_launch_of(own->trail, stream, stream->mark.id);
}

/* Returns how many launches may be unfinished. */
static size_t add_streams(const making *own, kt_witness *witness)
{
    witness->stream_count = HASH_COUNT(own->trail->streams);
    witness->streams = XCNEWVEC(kt_seen_stream, witness->stream_count + 1);
    for (const kt_trail_stream *stream = own->trail->streams; stream; stream = stream->hh.next)
        if (is_ours(witness, stream->key.device))
            witness->streams[stream->index] =
                (kt_seen_stream){.id = stream->key.id,
                                 .progress_ns = stream->progress_ns,
                                 .own_finished_ns = kt_trail_finished_ns(stream)};
    size_t pending = 0;
    witness->held.at_ns = KT_NEVER_NS;
    for (size_t i = 0; i < own->pending_count; i++) {
        const kt_trail_launch *launch = own->pending[i];
        if (!is_ours(witness, launch->stream->key.device))
            continue;
        pending++;
        bool of_nccl = kt_trail_is_of_nccl(launch);
        bool resident = !of_nccl && launch->at_ns == launch->stream->newest_ns &&
                        witness->done.at_ns - launch->at_ns > RESIDENT_NS;
        if (witness->held.at_ns != KT_NEVER_NS || resident)
            continue;
        if (launch->standing >= KT_UNDONE)
            witness->held = (struct kt_held){launch->at_ns,
                                             launch->id,
                                             launch->reached_ns,
                                             (uint32_t)launch->stream->index,
                                             launch->standing,
                                             launch->marked,
                                             of_nccl};
        else if (!of_nccl)
            witness->streams[launch->stream->index].doubt_ns = launch->at_ns;
    }
    witness->own_held = witness->held;
    return pending;
}

/* A call that is seen open has no kind of its own, so this goes by its name. */
static kt_call_class class_of(const char *api, size_t pending)
{
    if (strncmp(api, "nccl", 4) == 0)
        return strstr(api, "Destroy") || strstr(api, "Finalize") || strstr(api, "Abort")
                   ? KT_NCCL_END
                   : KT_NCCL_CALL;
    bool queues = strstr(api, "Launch") || strstr(api, "EventRecord") || strstr(api, "WaitEvent") ||
                  strstr(api, "Memset");
    return strstr(api, "Synchronize") || strstr(api, "Memcpy") || (queues && pending >= FULL_QUEUE)
               ? KT_WAITS_FOR_GPU
               : KT_OTHER_CALL;
}

/* The oldest, since the other threads may be waiting for its lock. */
static void add_call(const making *own, kt_witness *witness, size_t pending)
{
    for (const kt_trail_thread *thread = own->trail->threads; thread; thread = thread->hh.next) {
        const kerntape_record *call = kt_trail_open_call(thread);
        if (call && (call->device < 0 || call->device == witness->device || witness->device < 0) &&
            (!witness->call.class || call->host_start_ns < witness->call.start_ns))
            witness->call = (struct kt_stuck_call){class_of(call->api, pending),
                                                   kt_process_keep(own->process, call->api),
                                                   kt_process_keep(own->process, call->thread_name),
                                                   call->tid,
                                                   call->host_start_ns,
                                                   call->host_start_ns < own->oldest_ns};
    }
}

static void add_fault(const kt_trail *trail, kt_witness *witness)
{
    /* Work that is launched after a fault finishes only in a new context. */
    if (trail->fault.at_ns > witness->done.at_ns && is_ours(witness, trail->fault.device)) {
        witness->fault_ns = trail->fault.at_ns;
        witness->error = trail->fault.error;
    } else if (!trail->fault.at_ns && trail->refused_ns > trail->timed_ns &&
               trail->refused_ns > witness->done.at_ns && !witness->process->closed &&
               witness->process->witness_count == 1) {
        witness->fault_ns = kt_greater(trail->refused_ns, trail->active_ns);
        witness->error = KERNTAPE_UNKNOWN;
    }
}

static void add_witness(making *own, kt_witness *witness)
{
    const kerntape_device *device = kt_device_of(own->tape, witness->device);
    witness->uuid = device ? kt_process_keep(own->process, device->uuid) : "";
    find_done(own, witness);
    find_stray_mark(own, witness);
    add_call(own, witness, add_streams(own, witness));
    add_lines(own, witness);
    add_ops(own, witness);
    add_fault(own->trail, witness);
}

static void note_device(kt_process *process, int64_t device)
{
    for (size_t i = 0; i < process->witness_count; i++)
        if (process->witnesses[i].device == device)
            return;
    if (process->witness_count == MOST_DEVICES)
        return;
    process->witnesses = XRESIZEVEC(kt_witness, process->witnesses, process->witness_count + 1);
    process->witnesses[process->witness_count++] =
        (kt_witness){.process = process, .device = device};
}

void kt_witnesses_make(kt_process *process, kt_trail *trail, const kerntape_tape *tape)
{
    for (const kt_trail_stream *stream = trail->streams; stream; stream = stream->hh.next)
        if (stream->newest_ns && stream->key.device >= 0)
            note_device(process, stream->key.device);
    for (const kt_trail_line *line = trail->lines; line; line = line->hh.next)
        if (line->device >= 0)
            note_device(process, line->device);
    if (!process->witness_count)
        note_device(process, tape->device_count ? tape->devices[0]->ordinal : KERNTAPE_UNKNOWN);
    making own = {process, trail, tape,
                  .line_places = XNEWVEC(size_t, (size_t)HASH_COUNT(trail->lines) + 1)};
    own.pending = kt_trail_pending(trail, &own.pending_count);
    find_carriers(&own);
    for (size_t i = 0; i < process->witness_count; i++)
        add_witness(&own, &process->witnesses[i]);
    process->lossy = trail->lost_ns && trail->lost_ns >= own.oldest_ns;
    free(own.pending);
    free(own.carriers);
    free(own.line_places);
}

kt_op *kt_line_op(const kt_line *line, int64_t sequence)
{
    size_t low = 0, high = line ? line->op_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (line->ops[middle]->sequence == sequence)
            return line->ops[middle];
        if (line->ops[middle]->sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
