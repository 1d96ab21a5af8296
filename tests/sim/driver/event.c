/* Events: each holds the mark that it was last recorded at. */
#include "event.h"

#include "capture.h"

#define EVENT_FLAGS (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)

struct event {
    struct sim_object object;
    struct sim_context *context;
    struct sim_mark *mark;
    struct sim_capture_point point;
    unsigned flags;
};

static struct sim_pool events = {
    .noun = "event", .object_size = sizeof(struct event), .quarantine = 4096};

static CUresult find(CUevent handle, struct event **event)
{
    *event = sim_pool_find(&events, handle);
    return *event ? sim_context_check((*event)->context) : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult find_uncaptured(CUevent handle, struct event **event)
{
    TRY(find(handle, event));
    return (*event)->point.capture_id ? CUDA_ERROR_CAPTURED_EVENT : CUDA_SUCCESS;
}

static bool is_pending(const struct event *event)
{
    return event->mark && sim_mark_time_ns(event->mark) == SIM_NEVER;
}

static void destroy(struct event *event)
{
    sim_mark_release(event->mark);
    sim_pool_give(event);
}

void sim_events_forget(const struct sim_context *context)
{
    struct event *event;
    for (size_t cursor = 0; (event = sim_pool_next(&events, &cursor));)
        if (sim_context_holds(context, event->context))
            destroy(event);
}

CUresult sim_event_create(CUevent *handle, unsigned flags)
{
    struct sim_context *context;
    if (!handle || flags > EVENT_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    struct event *event = sim_pool_take(&events);
    event->context = context;
    event->flags = flags;
    *handle = (CUevent)event;
    return CUDA_SUCCESS;
}

CUresult sim_event_destroy(CUevent handle)
{
    struct event *event;
    TRY(find(handle, &event));
    destroy(event);
    return CUDA_SUCCESS;
}

CUresult sim_event_check(CUevent handle)
{
    struct event *event;
    return find(handle, &event);
}

static void assign(struct event *event, struct sim_mark *mark, struct sim_capture_point point)
{
    sim_mark_release(event->mark);
    event->mark = mark;
    event->point = point;
}

void sim_event_record_in(CUevent handle, struct sim_queue *queue)
{
    assign((struct event *)handle, sim_queue_mark(queue), (struct sim_capture_point){0});
}

void sim_event_await_in(CUevent handle, struct sim_queue *queue)
{
    sim_queue_await(queue, ((struct event *)handle)->mark);
}

/* The flag EXTERNAL asks a capture for an event node, in place of an edge. */
static CUresult capture_node(CUstream stream_handle, CUgraphNodeParams params)
{
    struct sim_stream *stream;
    struct sim_work work;
    TRY(sim_stream_find_for_work(stream_handle, &stream));
    TRY(sim_work_describe(&work, &params));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    sim_stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult sim_event_record(CUevent handle, CUstream stream_handle)
{
    struct sim_stream *stream;
    struct event *event;
    TRY(sim_stream_find_for_work(stream_handle, &stream));
    TRY(find(handle, &event));
    if (event->context->root != stream->context->root)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture)
        assign(event, NULL, sim_capture_point_of(stream));
    else
        sim_event_record_in(handle, sim_stream_ordered_queue(stream));
    return CUDA_SUCCESS;
}

CUresult sim_event_record_with_flags(CUevent handle, CUstream stream_handle, unsigned flags)
{
    if (flags == CU_EVENT_RECORD_EXTERNAL)
        return capture_node(
            stream_handle,
            (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {handle}});
    return flags ? CUDA_ERROR_INVALID_VALUE : sim_event_record(handle, stream_handle);
}

CUresult sim_event_await(CUstream stream_handle, CUevent handle, unsigned flags)
{
    struct sim_stream *stream;
    struct event *event;
    if (flags == CU_EVENT_WAIT_EXTERNAL)
        return capture_node(
            stream_handle,
            (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {handle}});
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_stream_find_for_work(stream_handle, &stream));
    TRY(find(handle, &event));
    if (event->point.capture_id || (stream->capture && event->mark))
        return sim_capture_await(stream, &event->point);
    sim_queue_await(stream->queue, event->mark);
    return CUDA_SUCCESS;
}

CUresult sim_event_query(CUevent handle)
{
    struct event *event;
    TRY(find_uncaptured(handle, &event));
    return is_pending(event) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult sim_event_synchronize(CUevent handle)
{
    struct event *event;
    TRY(find_uncaptured(handle, &event));
    if (event->mark)
        sim_mark_wait(event->mark);
    return find(handle, &event);
}

static bool is_timed(const struct event *event)
{
    return event->mark && !(event->flags & CU_EVENT_DISABLE_TIMING);
}

CUresult sim_event_elapsed(float *elapsed_ms, CUevent start_handle, CUevent end_handle)
{
    struct event *start, *end;
    if (!elapsed_ms)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_uncaptured(start_handle, &start));
    TRY(find_uncaptured(end_handle, &end));
    if (!is_timed(start) || !is_timed(end) || start->context->root != end->context->root)
        return CUDA_ERROR_INVALID_HANDLE;
    if (is_pending(start) || is_pending(end))
        return CUDA_ERROR_NOT_READY;
    int64_t elapsed_ns = sim_mark_time_ns(end->mark) - sim_mark_time_ns(start->mark);
    *elapsed_ms = (float)((double)sim_to_gpu_ns(elapsed_ns) / 1e6);
    return CUDA_SUCCESS;
}
