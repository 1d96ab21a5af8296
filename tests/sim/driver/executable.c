#include "executable.h"

#include "capture.h"
#include "schedule.h"

#define AUTO_FREE CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
#define UPLOAD CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD
#define DEVICE_LAUNCH CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
#define KEPT_FLAGS (AUTO_FREE | DEVICE_LAUNCH)

static struct sim_pool executables = {.noun = "executable graph",
                                      .object_size = sizeof(struct sim_executable)};

CUresult sim_executable_find(CUgraphExec handle, struct sim_executable **executable)
{
    *executable = sim_pool_find(&executables, handle);
    if (!*executable)
        return CUDA_ERROR_INVALID_VALUE;
    if ((*executable)->context->id != (*executable)->context_id)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return sim_context_check((*executable)->context);
}

static bool is_instantiated(const struct sim_graph *graph)
{
    struct sim_executable *executable;
    for (size_t cursor = 0; (executable = sim_pool_next(&executables, &cursor));)
        if (executable->graph->source_id == graph->id)
            return true;
    return false;
}

static CUresult check_contents(const struct sim_graph *graph, cuuint64_t flags)
{
    const unsigned fit_for_device =
        SIM_HOLDS_DEVICE_WORK | SIM_HOLDS(GRAPH) | SIM_HOLDS_DEVICE_UPDATABLE;
    unsigned contents = sim_graph_contents(graph);
    if ((contents & (SIM_HOLDS_MEMORY_NODES | SIM_HOLDS_DEVICE_UPDATABLE)) &&
        is_instantiated(graph))
        return CUDA_ERROR_NOT_SUPPORTED;
    if ((flags & DEVICE_LAUNCH) && ((flags & AUTO_FREE) || !(contents & SIM_HOLDS_DEVICE_WORK) ||
                                    (contents & ~fit_for_device)))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult sim_graph_instantiate_with_params(CUgraphExec *handle, CUgraph graph_handle,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    struct sim_context *context;
    struct sim_graph *graph;
    struct sim_stream *stream;
    if (!handle || !params)
        return CUDA_ERROR_INVALID_VALUE;
    params->hErrNode_out = NULL;
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    if (params->flags &
        ~(cuuint64_t)(KEPT_FLAGS | UPLOAD | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find(graph_handle, &graph));
    TRY(sim_context_current(&context));
    TRY(check_contents(graph, params->flags));
    if (params->flags & UPLOAD)
        TRY(sim_stream_find(params->hUploadStream, &stream));
    struct sim_graph *copy = sim_graph_copy(graph);
    if (!sim_schedule_plan(copy)) {
        sim_graph_free(copy);
        params->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct sim_executable *executable = sim_pool_take(&executables);
    executable->graph = copy;
    executable->flags = params->flags & KEPT_FLAGS;
    executable->context = context->root;
    executable->context_id = context->root->id;
    params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    *handle = (CUgraphExec)executable;
    return CUDA_SUCCESS;
}

CUresult sim_graph_instantiate(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    if (flags & UPLOAD)
        return CUDA_ERROR_INVALID_VALUE; /* there is no stream to upload in */
    return sim_graph_instantiate_with_params(handle, graph,
                                             &(CUDA_GRAPH_INSTANTIATE_PARAMS){.flags = flags});
}

CUresult sim_graph_instantiate_v1(CUgraphExec *handle, CUgraph graph, CUgraphNode *failed_node,
                                  char *log, size_t log_size)
{
    if (failed_node)
        *failed_node = NULL;
    if (log && log_size > 0)
        *log = '\0';
    return sim_graph_instantiate(handle, graph, 0);
}

CUresult sim_executable_destroy(CUgraphExec handle)
{
    struct sim_executable *executable = sim_pool_find(&executables, handle);
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free(executable->graph);
    sim_mark_release(executable->last_launch);
    sim_pool_give(executable);
    return CUDA_SUCCESS;
}

CUresult sim_executable_flags(CUgraphExec handle, cuuint64_t *flags)
{
    struct sim_executable *executable;
    if (!flags)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_executable_find(handle, &executable));
    *flags = executable->flags;
    return CUDA_SUCCESS;
}

/* An upload takes its turn among the launches, and runs nothing. */
static CUresult take_turn(CUgraphExec handle, CUstream stream_handle, bool runs)
{
    struct sim_stream *stream;
    struct sim_executable *executable;
    TRY(sim_stream_find_for_work(stream_handle, &stream));
    TRY(sim_executable_find(handle, &executable));
    if (stream->capture)
        return sim_capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(sim_schedule_check(executable->graph));
    struct sim_queue *queue = sim_stream_ordered_queue(stream);
    sim_queue_await(queue, executable->last_launch);
    sim_mark_release(executable->last_launch);
    if (runs)
        sim_schedule_run(executable->graph, queue);
    executable->last_launch = sim_queue_mark(queue);
    return sim_stream_finish_launch(stream);
}

CUresult sim_executable_launch(CUgraphExec handle, CUstream stream)
{
    return take_turn(handle, stream, true);
}

CUresult sim_executable_upload(CUgraphExec handle, CUstream stream)
{
    return take_turn(handle, stream, false);
}
