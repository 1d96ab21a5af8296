#include "analyze/hang/trail.h"

#include "analyze/names.h"
#include "analyze/saturate.h"
#include "analyze/totals.h"
#include "tape/errors.h"

#define OPEN_CALL_NS 200000000
/* Rounding can put a call's end this much before the moment at which it was seen open. */
#define ROUNDING_NS 1000000
/* A process that still launches so long after an abort has survived it. */
#define SURVIVAL_NS 5000000000

enum { WHOLE_CONTEXT = -2 };

static kt_trail_stream *find_stream(kt_trail *trail, int64_t device, int64_t id)
{
    struct kt_stream_key key;
    memset(&key, 0, sizeof key); /* its bytes are hashed */
    key.device = device;
    key.id = id;
    kt_trail_stream *stream;
    HASH_FIND(hh, trail->streams, &key, sizeof key, stream);
    if (!stream) {
        stream = XCNEW(kt_trail_stream);
        stream->key = key;
        stream->context = stream;
        stream->index = HASH_COUNT(trail->streams);
        stream->mark.id = stream->finished_mark = KERNTAPE_UNKNOWN;
        HASH_ADD(hh, trail->streams, key, sizeof key, stream);
    }
    return stream;
}

kt_trail_stream *kt_trail_stream_of(kt_trail *trail, int64_t device, int64_t id)
{
    kt_trail_stream *stream = trail->last_stream;
    if (stream && stream->key.device == device && stream->key.id == id)
        return stream;
    stream = find_stream(trail, device, id);
    if (stream->context == stream)
        stream->context = find_stream(trail, device, WHOLE_CONTEXT);
    return trail->last_stream = stream;
}

int64_t kt_trail_finished_ns(const kt_trail_stream *stream)
{
    return kt_greater(stream->finished_ns, stream->context->finished_ns);
}

static kt_trail_thread *thread_of(kt_trail *trail, int64_t tid)
{
    kt_trail_thread *thread = trail->last_thread;
    if (thread && thread->tid == tid)
        return thread;
    HASH_FIND(hh, trail->threads, &tid, sizeof tid, thread);
    if (!thread) {
        thread = XCNEW(kt_trail_thread);
        thread->tid = tid;
        HASH_ADD(hh, trail->threads, tid, sizeof tid, thread);
    }
    return trail->last_thread = thread;
}

static void raise_to(int64_t *latest_ns, int64_t at_ns)
{
    *latest_ns = kt_greater(*latest_ns, at_ns);
}

static void finish(kt_trail *trail, kt_trail_stream *stream, int64_t launched_ns, int64_t seen_ns)
{
    raise_to(&stream->finished_ns, launched_ns);
    raise_to(&stream->progress_ns, seen_ns);
    raise_to(&trail->active_ns, seen_ns);
}

static void note_fault(kt_trail *trail, const kerntape_record *record, int64_t at_ns)
{
    if (!trail->fault.at_ns || at_ns < trail->fault.at_ns)
        trail->fault = (struct kt_trail_fault){at_ns, record->result, record->device};
}

/* Of a launch, a copy or a fill. */
static kt_standing take_timing(kt_trail *trail, kt_trail_stream *stream, const kerntape_record *of)
{
    if (of->timing == KERNTAPE_DRIVER_ERROR && trail->refused_ns <= trail->timed_ns)
        trail->refused_ns = of->host_start_ns;
    if (of->gpu_ns < 0)
        return of->timing == KERNTAPE_UNFINISHED     ? KT_UNDONE
               : of->timing == KERNTAPE_CONTEXT_GONE ? KT_DONE
                                                     : KT_UNSEEN;
    int64_t end_ns = kt_plus(of->gpu_start_ns, of->gpu_ns);
    if (end_ns > trail->until_ns)
        return of->timing != KERNTAPE_TIMED         ? KT_UNDONE
               : of->gpu_start_ns > trail->until_ns ? KT_BEHIND
                                                    : KT_REACHED;
    raise_to(&trail->timed_ns, of->host_start_ns);
    finish(trail, stream, of->host_start_ns, end_ns);
    return KT_DONE;
}

static void let_go(const kt_trail_launch *launch)
{
    kt_trail_stream *stream = launch->stream;
    if (!stream || (launch->standing < KT_UNDONE && launch->id != stream->mark.id))
        return;
    if (!stream->held.stream || launch->at_ns < stream->held.at_ns ||
        stream->held.at_ns <= kt_trail_finished_ns(stream))
        stream->held = *launch;
}

static void take_launch(kt_trail *trail, const kerntape_record *record)
{
    kt_trail_stream *stream = kt_trail_stream_of(trail, record->device, record->stream);
    const kt_trail_launch launch = {.id = record->launch_id,
                                    .at_ns = record->host_start_ns,
                                    .reached_ns = record->gpu_start_ns,
                                    .graph = record->graph,
                                    .kernels = record->kind == KERNTAPE_GRAPH ? record->count : 1,
                                    .batch = record->batch,
                                    .kernel = record->kernel,
                                    .stack = record->stack,
                                    .python = record->python,
                                    .stream = stream,
                                    .standing = take_timing(trail, stream, record)};
    raise_to(&stream->newest_ns, launch.at_ns);
    raise_to(&trail->newest_launch, launch.id);
    trail->launch_count++;
    if (!trail->launches)
        trail->launches = XCNEWVEC(kt_trail_launch, KT_TRAIL_LAUNCHES);
    kt_trail_launch *place = &trail->launches[(uint64_t)launch.id % KT_TRAIL_LAUNCHES];
    bool newer = !place->stream || place->id <= launch.id;
    let_go(newer ? place : &launch);
    if (newer)
        *place = launch;
    if (trail->aborted_ns && launch.at_ns - trail->aborted_ns > SURVIVAL_NS)
        trail->aborted_ns = 0;
}

kt_trail_launch *kt_trail_launch_of(const kt_trail *trail, kt_trail_stream *stream, int64_t id)
{
    kt_trail_launch *place =
        trail->launches ? &trail->launches[(uint64_t)id % KT_TRAIL_LAUNCHES] : NULL;
    if (place && place->stream && place->id == id)
        return place;
    return stream->held.stream && stream->held.id == id ? &stream->held : NULL;
}

static void take_progress(kt_trail *trail, const kerntape_record *record)
{
    kt_trail_stream *stream = kt_trail_stream_of(trail, record->device, record->stream);
    int64_t seen_ns = record->host_start_ns;
    if (record->progress == KERNTAPE_FAULTED) {
        note_fault(trail, record, seen_ns);
    } else if (record->progress == KERNTAPE_RUNNING || record->progress == KERNTAPE_QUEUED) {
        kt_standing standing = record->progress == KERNTAPE_RUNNING ? KT_REACHED : KT_BEHIND;
        if (stream->mark.id != record->launch_id || stream->mark.standing != standing)
            stream->mark.seen_ns = seen_ns;
        stream->mark.id = record->launch_id;
        stream->mark.standing = standing;
    } else if (record->progress == KERNTAPE_FINISHED &&
               record->launch_id != stream->finished_mark) {
        const kt_trail_launch *launch = kt_trail_launch_of(trail, stream, record->launch_id);
        /* Without its launch, the time that the mark gives may be a little late. */
        int64_t launched_ns = launch ? launch->at_ns : seen_ns - record->host_ns - ROUNDING_NS;
        stream->finished_mark = record->launch_id;
        finish(trail, stream, launched_ns, seen_ns);
    }
}

static kt_trail_line *line_of(kt_trail *trail, const kerntape_record *record,
                              kt_direction direction)
{
    struct kt_line_key key;
    memset(&key, 0, sizeof key); /* its bytes are hashed */
    key.communicator = record->nccl->communicator;
    key.rank = record->nccl->rank;
    key.direction = direction;
    key.peer = direction == KT_TO_ALL ? KERNTAPE_UNKNOWN : record->nccl->peer;
    kt_trail_line *line;
    HASH_FIND(hh, trail->lines, &key, sizeof key, line);
    if (!line) {
        line = XCNEW(kt_trail_line);
        *line = (kt_trail_line){.key = key,
                                .size = record->nccl->size,
                                .device = KERNTAPE_UNKNOWN,
                                .last_sequence = KERNTAPE_UNKNOWN,
                                .index = HASH_COUNT(trail->lines)};
        HASH_ADD(hh, trail->lines, key, sizeof key, line);
    }
    raise_to(&line->device, record->device);
    return line;
}

static void take_operation(kt_trail *trail, const kerntape_record *record)
{
    kt_direction direction = strcmp(record->api, "ncclSend") == 0   ? KT_SENDS
                             : strcmp(record->api, "ncclRecv") == 0 ? KT_RECEIVES
                                                                    : KT_TO_ALL;
    if (direction != KT_TO_ALL) /* that line also says that it is a member */
        line_of(trail, record, KT_TO_ALL);
    kt_trail_line *line = line_of(trail, record, direction);
    raise_to(&line->last_sequence, record->sequence);
    size_t place = trail->operation_count++ % KT_TRAIL_OPERATIONS;
    KT_RESERVE(trail->operations, trail->operation_capacity, place + 1);
    trail->operations[place] =
        (kt_trail_operation){line,
                             record->nccl,
                             record->api,
                             kt_trail_stream_of(trail, record->device, record->stream),
                             record->sequence,
                             record->bytes,
                             record->host_start_ns,
                             record->batch};
}

static void take_nccl_call(kt_trail *trail, const kerntape_record *record)
{
    if (record->nccl && record->nccl->communicator)
        line_of(trail, record, KT_TO_ALL);
    if (strstr(record->api, "CommInit") || strstr(record->api, "CommShrink"))
        trail->aborted_ns = 0;
}

/* Whether its stream, or without one its context, had finished all earlier work when it returned.
 */
static bool drains(const kerntape_record *call)
{
    if (call->kind == KERNTAPE_SYNC)
        return call->stream >= 0 || strstr(call->api, "CtxSynchronize");
    return call->kind == KERNTAPE_COPY && call->stream >= 0 && call->bytes > 0 &&
           call->source == KERNTAPE_MEMORY_DEVICE &&
           (call->memory == KERNTAPE_MEMORY_PAGEABLE ||
            (call->memory == KERNTAPE_MEMORY_PINNED && !strstr(call->api, "Async")));
}

static void take_success(kt_trail *trail, const kerntape_record *record, int64_t end_ns)
{
    if (kt_is_launch(record)) {
        take_launch(trail, record);
    } else if (record->kind == KERNTAPE_COLLECTIVE && record->nccl) {
        take_operation(trail, record);
    } else if (record->kind == KERNTAPE_NCCL) {
        take_nccl_call(trail, record);
    } else if (drains(record)) {
        int64_t id = record->stream >= 0 ? record->stream : WHOLE_CONTEXT;
        finish(trail, kt_trail_stream_of(trail, record->device, id), record->host_start_ns - 1,
               end_ns);
        raise_to(&trail->timed_ns, record->host_start_ns);
    } else if (record->gpu_ns >= 0) {
        take_timing(trail, kt_trail_stream_of(trail, record->device, record->stream), record);
    }
}

static bool is_nccl_call(const kerntape_record *record)
{
    return strncmp(record->api, "nccl", strlen("nccl")) == 0;
}

static void note_abort(kt_trail *trail, const kerntape_record *record)
{
    if (!trail->aborted_ns && strcmp(record->api, "ncclCommAbort") == 0)
        trail->aborted_ns = record->host_start_ns;
}

static void take_open_call(kt_trail *trail, const kerntape_record *record, int64_t waited_ns)
{
    kt_trail_thread *thread = thread_of(trail, record->tid);
    kerntape_record *call = is_nccl_call(record) ? &thread->nccl_call : &thread->call;
    if (call->host_start_ns > record->host_start_ns + ROUNDING_NS)
        return;
    *call = *record;
    call->host_ns = waited_ns;
    call->range = call->text = "";
    note_abort(trail, record);
}

static void take_call(kt_trail *trail, const kerntape_record *record)
{
    int64_t end_ns = kt_plus(record->host_start_ns + kt_greater(record->host_ns, 0),
                             kt_greater(record->own_ns, 0));
    if (end_ns > trail->until_ns) {
        int64_t waited_ns = trail->until_ns - record->host_start_ns;
        if (waited_ns >= OPEN_CALL_NS && record->kind != KERNTAPE_POLL)
            take_open_call(trail, record, waited_ns);
        return;
    }
    kt_trail_thread *thread = thread_of(trail, record->tid);
    raise_to(&thread->returned_ns, end_ns);
    raise_to(record->kind == KERNTAPE_POLL ? &trail->polled_ns : &trail->active_ns, end_ns);
    if (record->kind == KERNTAPE_COLLECTIVE || record->kind == KERNTAPE_NCCL) {
        raise_to(&thread->nccl_returned_ns, end_ns);
        note_abort(trail, record);
    } else if (record->result && kt_fatal_error_name(record->result)) {
        note_fault(trail, record, end_ns);
    }
    if (!record->result)
        take_success(trail, record, end_ns);
}

void kt_trail_take(kt_trail *trail, const kerntape_record *record)
{
    if (record->host_start_ns > trail->until_ns)
        return;
    switch (record->kind) {
    case KERNTAPE_KERNEL:
    case KERNTAPE_GRAPH:
        if (record->node < 0) /* a graph's launch stands for its kernels */
            take_call(trail, record);
        break;
    case KERNTAPE_OPEN_CALL:
    case KERNTAPE_WAITING:
        if (record->host_start_ns + record->host_ns <= trail->until_ns)
            take_open_call(trail, record, record->host_ns);
        break;
    case KERNTAPE_PROGRESS:
        take_progress(trail, record);
        break;
    case KERNTAPE_LOSS:
    case KERNTAPE_CALL_LOSS:
        raise_to(&trail->lost_ns, record->host_start_ns);
        break;
    case KERNTAPE_DAMAGE:
        if (record->count >= 0) /* or else it is a last frame that is still being written */
            raise_to(&trail->lost_ns, kt_greater(trail->active_ns, 1));
        break;
    case KERNTAPE_PAUSE:
    case KERNTAPE_RESUME:
        raise_to(record->kind == KERNTAPE_PAUSE ? &trail->paused_ns : &trail->resumed_ns,
                 record->host_start_ns);
        break;
    default:
        if (kt_is_call(record))
            take_call(trail, record);
    }
}

static bool is_open(const kerntape_record *call, int64_t returned_ns)
{
    return call->kind && returned_ns < call->host_start_ns + call->host_ns - ROUNDING_NS;
}

const kerntape_record *kt_trail_open_call(const kt_trail_thread *thread)
{
    if (is_open(&thread->call, thread->returned_ns))
        return &thread->call;
    return is_open(&thread->nccl_call, thread->nccl_returned_ns) ? &thread->nccl_call : NULL;
}

bool kt_trail_is_of_nccl(const kt_trail_launch *launch)
{
    return launch->kernel && (launch->batch || kt_kernel_is_of_nccl(launch->kernel->name));
}

void kt_trail_free(kt_trail *trail)
{
    free(trail->launches);
    free(trail->operations);
    KT_HASH_FREE(trail->streams, free);
    KT_HASH_FREE(trail->lines, free);
    KT_HASH_FREE(trail->threads, free);
}
