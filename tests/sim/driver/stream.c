#include "stream.h"

#include "capture.h"
#include "settings.h"

#include <pthread.h>

#define GREATEST_PRIORITY (-5)
#define FULL_QUEUE_PAUSE_NS 100000

struct sim_pool sim_streams = {.noun = "stream", .object_size = sizeof(struct sim_stream)};
static unsigned long long last_id;

/* The per-thread stream that this thread used last. */
static _Thread_local struct sim_stream *own_stream;

static struct sim_stream *open_stream(struct sim_context *context, unsigned flags, bool legacy)
{
    struct sim_stream *stream = sim_pool_take(&sim_streams);
    stream->context = context;
    stream->id = ++last_id;
    stream->queue =
        sim_queue_open(context, stream->id, !legacy && !(flags & CU_STREAM_NON_BLOCKING));
    stream->flags = flags;
    return stream;
}

static bool is_legacy(const struct sim_stream *stream)
{
    return stream == stream->context->legacy_stream;
}

static void close_stream(struct sim_stream *stream)
{
    if (is_legacy(stream))
        stream->context->legacy_stream = NULL;
    sim_capture_abandon(stream);
    sim_queue_close(stream->queue);
    sim_pool_give(stream);
}

void sim_streams_forget(const struct sim_context *context)
{
    struct sim_stream *stream;
    for (size_t cursor = 0; (stream = sim_pool_next(&sim_streams, &cursor));)
        if (sim_context_holds(context, stream->context))
            close_stream(stream);
}

static void close_streams_of_thread(void *thread)
{
    struct sim_stream *stream;
    if (!sim_initialized())
        return;
    sim_lock();
    for (size_t cursor = 0; (stream = sim_pool_next(&sim_streams, &cursor));)
        if (stream->thread == thread)
            close_stream(stream);
    sim_unlock();
}

static void close_streams_at_thread_exit(void)
{
    static pthread_key_t key;
    static bool key_exists;
    if (!key_exists && pthread_key_create(&key, close_streams_of_thread) != 0)
        sim_abort("out of thread keys");
    key_exists = true;
    pthread_setspecific(key, &sim_call);
}

static bool is_own(const struct sim_stream *stream, const struct sim_context *context)
{
    return stream && stream->object.alive && stream->thread == &sim_call &&
           stream->context == context;
}

static struct sim_stream *per_thread_stream(struct sim_context *context)
{
    if (is_own(own_stream, context))
        return own_stream;
    for (size_t cursor = 0; (own_stream = sim_pool_next(&sim_streams, &cursor));)
        if (is_own(own_stream, context))
            return own_stream;
    own_stream = open_stream(context, CU_STREAM_DEFAULT, false);
    own_stream->thread = &sim_call;
    close_streams_at_thread_exit();
    return own_stream;
}

static bool is_default_handle(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUresult sim_stream_find(CUstream handle, struct sim_stream **stream)
{
    if (!is_default_handle(handle)) {
        *stream = sim_pool_find(&sim_streams, handle);
        return *stream ? sim_context_check((*stream)->context) : CUDA_ERROR_INVALID_HANDLE;
    }
    struct sim_context *context;
    TRY(sim_context_current(&context));
    if (handle == CU_STREAM_PER_THREAD || (!handle && (sim_call->traits & PER_THREAD))) {
        *stream = per_thread_stream(context);
        return CUDA_SUCCESS;
    }
    if (!context->legacy_stream)
        context->legacy_stream = open_stream(context, CU_STREAM_DEFAULT, true);
    *stream = context->legacy_stream;
    return CUDA_SUCCESS;
}

CUresult sim_stream_find_for_work(CUstream handle, struct sim_stream **stream)
{
    for (;;) {
        TRY(sim_stream_find(handle, stream));
        TRY(sim_capture_check_work(*stream));
        if ((*stream)->capture || !sim_queue_is_full((*stream)->queue))
            return CUDA_SUCCESS;
        sim_pause(FULL_QUEUE_PAUSE_NS);
    }
}

/* For calls that cannot be captured. */
static CUresult find_outside_capture(CUstream handle, struct sim_stream **stream)
{
    TRY(sim_stream_find(handle, stream));
    TRY(sim_capture_check_work(*stream));
    if ((*stream)->capture)
        return sim_capture_break((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

struct sim_queue *sim_stream_ordered_queue(struct sim_stream *stream)
{
    struct sim_stream *legacy = stream->context->legacy_stream;
    if (is_legacy(stream))
        sim_queue_follow_blocking(stream->queue);
    else if (legacy && !(stream->flags & CU_STREAM_NON_BLOCKING))
        sim_queue_follow(stream->queue, legacy->queue);
    return stream->queue;
}

void sim_stream_submit(struct sim_stream *stream, const struct sim_work *work)
{
    if (stream->capture)
        sim_capture_add(stream, work, false);
    else
        sim_queue_push(sim_stream_ordered_queue(stream), &work->program);
}

CUresult sim_stream_finish(struct sim_stream *stream)
{
    struct sim_context *context = stream->context;
    sim_drain(stream->queue);
    return sim_context_check(context);
}

CUresult sim_stream_finish_launch(struct sim_stream *stream)
{
    return sim_settings.launch_blocking && !stream->capture ? sim_stream_finish(stream)
                                                            : CUDA_SUCCESS;
}

static CUresult create(CUstream *handle, struct sim_context *context, unsigned flags, int priority)
{
    if (!handle || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_stream *stream = open_stream(context, flags, false);
    if (priority < 0)
        stream->priority = priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    *handle = (CUstream)stream;
    return CUDA_SUCCESS;
}

CUresult sim_stream_create_with_priority(CUstream *handle, unsigned flags, int priority)
{
    struct sim_context *context;
    TRY(sim_context_current(&context));
    return create(handle, context, flags, priority);
}

CUresult sim_stream_create(CUstream *handle, unsigned flags)
{
    return sim_stream_create_with_priority(handle, flags, 0);
}

CUresult sim_green_stream_create(CUstream *handle, CUgreenCtx green, unsigned flags, int priority)
{
    CUcontext context;
    if (flags != CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_green_context(&context, green));
    TRY(sim_context_check((struct sim_context *)context));
    return create(handle, (struct sim_context *)context, flags, priority);
}

CUresult sim_stream_destroy(CUstream handle)
{
    struct sim_stream *stream;
    if (is_default_handle(handle))
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(sim_stream_find(handle, &stream));
    close_stream(stream);
    return CUDA_SUCCESS;
}

CUresult sim_stream_priority_range(int *least, int *greatest)
{
    struct sim_context *context;
    TRY(sim_context_current(&context));
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

static CUresult find_for_query(CUstream handle, const void *answer, struct sim_stream **stream)
{
    return answer ? sim_stream_find(handle, stream) : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_stream_id(CUstream handle, unsigned long long *id)
{
    struct sim_stream *stream;
    if (!id)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_outside_capture(handle, &stream));
    *id = stream->id;
    return CUDA_SUCCESS;
}

CUresult sim_stream_flags(CUstream handle, unsigned *flags)
{
    struct sim_stream *stream;
    TRY(find_for_query(handle, flags, &stream));
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult sim_stream_priority(CUstream handle, int *priority)
{
    struct sim_stream *stream;
    TRY(find_for_query(handle, priority, &stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

CUresult sim_stream_device(CUstream handle, CUdevice *device)
{
    struct sim_stream *stream;
    TRY(find_for_query(handle, device, &stream));
    *device = stream->context->device;
    return CUDA_SUCCESS;
}

CUresult sim_stream_context(CUstream handle, CUcontext *context)
{
    struct sim_stream *stream;
    TRY(find_for_query(handle, context, &stream));
    *context = (CUcontext)stream->context;
    return CUDA_SUCCESS;
}

CUresult sim_stream_contexts(CUstream handle, CUcontext *context, CUgreenCtx *green)
{
    struct sim_stream *stream;
    TRY(sim_stream_find(handle, &stream));
    if (context)
        *context = (CUcontext)stream->context->root;
    if (green)
        *green = (CUgreenCtx)stream->context->green;
    return CUDA_SUCCESS;
}

CUresult sim_stream_query(CUstream handle)
{
    struct sim_stream *stream;
    TRY(find_outside_capture(handle, &stream));
    bool busy =
        sim_is_busy(stream->queue) || (is_legacy(stream) && sim_has_blocking_work(stream->context));
    return busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult sim_stream_synchronize(CUstream handle)
{
    struct sim_stream *stream;
    TRY(find_outside_capture(handle, &stream));
    if (is_legacy(stream))
        sim_queue_follow_blocking(stream->queue);
    return sim_stream_finish(stream);
}
