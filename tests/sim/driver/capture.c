#include "capture.h"

#include "graph.h"

struct sim_capture {
    struct sim_object object;
    uint64_t id;
    struct sim_stream *origin;
    const void *thread;
    CUstreamCaptureMode mode;
    bool invalidated;
    bool has_blocking_stream;
    struct sim_graph *graph;
};

static struct sim_pool captures = {.noun = "capture", .object_size = sizeof(struct sim_capture)};
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult sim_capture_break(struct sim_capture *capture, CUresult result)
{
    capture->invalidated = true;
    return result;
}

static bool forbids_unsafe_calls(const struct sim_capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
        capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return capture->thread == &sim_call || (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                            capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult sim_capture_check_unsafe(void)
{
    CUresult result = CUDA_SUCCESS;
    struct sim_capture *capture;
    for (size_t cursor = 0; (capture = sim_pool_next(&captures, &cursor));)
        if (forbids_unsafe_calls(capture))
            result = sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult sim_capture_check_context(const struct sim_context *context)
{
    CUresult result = CUDA_SUCCESS;
    struct sim_capture *capture;
    for (size_t cursor = 0; (capture = sim_pool_next(&captures, &cursor));)
        if (sim_context_holds(context, capture->origin->context))
            result = sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* The capture that `stream`, if it is a legacy stream, would implicitly wait for. */
static struct sim_capture *implicit_capture(const struct sim_stream *stream)
{
    struct sim_capture *capture;
    for (size_t cursor = 0; (capture = sim_pool_next(&captures, &cursor));)
        if (capture->has_blocking_stream && capture->origin->context->legacy_stream == stream)
            return capture;
    return NULL;
}

CUresult sim_capture_check_work(const struct sim_stream *stream)
{
    if (stream->capture)
        return stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    struct sim_capture *capture = implicit_capture(stream);
    return capture ? sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

static CUresult draw_in(struct sim_capture *capture, struct sim_stream *stream)
{
    if (stream == stream->context->legacy_stream)
        return sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    stream->capture = capture;
    stream->captured_steps = stream->joined_steps = 0;
    if (!(stream->flags & CU_STREAM_NON_BLOCKING))
        capture->has_blocking_stream = true;
    return CUDA_SUCCESS;
}

void sim_capture_add(struct sim_stream *stream, const struct sim_program *program)
{
    stream->captured_steps++;
    sim_graph_add(stream->capture->graph, program);
}

struct sim_capture_point sim_capture_point_of(struct sim_stream *stream)
{
    return (struct sim_capture_point){stream->capture ? stream->capture->id : 0, stream,
                                      stream->captured_steps};
}

CUresult sim_capture_await(struct sim_stream *stream, const struct sim_capture_point *point)
{
    if (!point->capture_id)
        return sim_capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    struct sim_stream *source = point->stream;
    if (!source->capture || source->capture->id != point->capture_id)
        return CUDA_ERROR_INVALID_VALUE;
    if (!stream->capture)
        return draw_in(source->capture, stream);
    if (stream->capture != source->capture)
        return sim_capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    if (source != stream && source != source->capture->origin &&
        source->joined_steps < point->steps) {
        source->joined_steps = point->steps;
        stream->captured_steps++; /* the duty to join passes to the waiter */
    }
    return CUDA_SUCCESS;
}

/* Takes all streams out of the capture, and says whether their work had joined the origin. */
static bool dissolve(struct sim_capture *capture)
{
    bool joined = true;
    struct sim_stream *stream;
    for (size_t cursor = 0; (stream = sim_pool_next(&sim_streams, &cursor));) {
        if (stream->capture != capture)
            continue;
        if (stream != capture->origin && stream->joined_steps < stream->captured_steps)
            joined = false;
        stream->capture = NULL;
    }
    sim_pool_give(capture);
    return joined;
}

void sim_capture_abandon(struct sim_stream *stream)
{
    if (stream->capture && stream->capture->origin == stream) {
        sim_graph_free(stream->capture->graph);
        dissolve(stream->capture);
    }
    stream->capture = NULL;
}

CUresult sim_capture_begin(CUstream handle, CUstreamCaptureMode mode)
{
    struct sim_stream *stream;
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_stream_find(handle, &stream));
    if (stream == stream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct sim_capture *capture = sim_pool_take(&captures);
    capture->id = ++last_id;
    capture->origin = stream;
    capture->thread = &sim_call;
    capture->mode = mode;
    capture->graph = sim_graph_new();
    return draw_in(capture, stream);
}

CUresult sim_capture_begin_v1(CUstream handle)
{
    return sim_capture_begin(handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult sim_capture_end(CUstream handle, CUgraph *graph_handle)
{
    struct sim_stream *stream;
    TRY(sim_stream_find(handle, &stream));
    struct sim_capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &sim_call)
        return sim_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    struct sim_graph *graph = capture->graph;
    CUresult result = capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    if (!dissolve(capture) && result == CUDA_SUCCESS)
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (graph_handle)
        *graph_handle = result == CUDA_SUCCESS ? (CUgraph)graph : NULL;
    if (!graph_handle || result != CUDA_SUCCESS)
        sim_graph_free(graph);
    return result;
}

CUresult sim_capture_status(CUstream handle, CUstreamCaptureStatus *status)
{
    struct sim_stream *stream;
    if (!status)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_stream_find(handle, &stream));
    if (implicit_capture(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream->capture)
        *status = stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult sim_capture_exchange_mode(CUstreamCaptureMode *mode)
{
    if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
