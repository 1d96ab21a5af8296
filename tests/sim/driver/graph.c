#include "graph.h"

#include "capture.h"

#include <stdlib.h>

struct sim_graph {
    struct sim_object object;
    struct sim_program *nodes;
    size_t count, capacity;
    struct sim_mark *last_launch; /* launches of an executable graph are ordered across streams */
};

static struct sim_pool graphs = {.noun = "graph", .object_size = sizeof(struct sim_graph)};
static struct sim_pool executables = {.noun = "executable graph",
                                      .object_size = sizeof(struct sim_graph)};

struct sim_graph *sim_graph_new(void)
{
    return sim_pool_take(&graphs);
}

void sim_graph_add(struct sim_graph *graph, const struct sim_program *program)
{
    if (graph->count == graph->capacity) {
        graph->capacity = 2 * graph->capacity + 4;
        graph->nodes = sim_need(reallocarray(graph->nodes, graph->capacity, sizeof *graph->nodes));
    }
    graph->nodes[graph->count++] = *program;
}

void sim_graph_free(struct sim_graph *graph)
{
    free(graph->nodes);
    sim_mark_release(graph->last_launch);
    sim_pool_give(graph);
}

static CUresult destroy(struct sim_graph *graph)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free(graph);
    return CUDA_SUCCESS;
}

CUresult sim_graph_destroy(CUgraph handle)
{
    return destroy(sim_pool_find(&graphs, handle));
}

CUresult sim_executable_destroy(CUgraphExec handle)
{
    return destroy(sim_pool_find(&executables, handle));
}

CUresult sim_graph_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct sim_graph *graph = sim_pool_find(&graphs, handle);
    if (!graph || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->count ? (CUgraphNode)&graph->nodes[i] : NULL;
    if (!nodes || *count > graph->count)
        *count = graph->count;
    return CUDA_SUCCESS;
}

CUresult sim_graph_instantiate(CUgraphExec *executable_handle, CUgraph handle,
                               unsigned long long flags)
{
    (void)flags;
    struct sim_context *context;
    struct sim_graph *graph = sim_pool_find(&graphs, handle);
    if (!graph || !executable_handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    struct sim_graph *executable = sim_pool_take(&executables);
    for (size_t i = 0; i < graph->count; i++)
        sim_graph_add(executable, &graph->nodes[i]);
    *executable_handle = (CUgraphExec)executable;
    return CUDA_SUCCESS;
}

CUresult sim_graph_instantiate_v1(CUgraphExec *executable_handle, CUgraph handle,
                                  CUgraphNode *failed_node, char *log, size_t log_size)
{
    if (failed_node)
        *failed_node = NULL;
    if (log && log_size > 0)
        *log = '\0';
    return sim_graph_instantiate(executable_handle, handle, 0);
}

CUresult sim_executable_launch(CUgraphExec handle, CUstream stream_handle)
{
    struct sim_stream *stream;
    TRY(sim_stream_find_for_work(stream_handle, &stream));
    struct sim_graph *executable = sim_pool_find(&executables, handle);
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture)
        return sim_capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    struct sim_queue *queue = sim_stream_ordered_queue(stream);
    sim_queue_await(queue, executable->last_launch);
    sim_mark_release(executable->last_launch);
    for (size_t i = 0; i < executable->count; i++)
        sim_queue_push(queue, &executable->nodes[i]);
    executable->last_launch = sim_queue_mark(queue);
    return sim_stream_finish_launch(stream);
}
