#include "graph.h"

#include <stdlib.h>

static struct sim_pool graphs = {.noun = "graph", .object_size = sizeof(struct sim_graph)};
static struct sim_pool nodes = {.noun = "graph node", .object_size = sizeof(struct sim_node)};
static uint64_t last_id;

CUresult sim_graph_find(CUgraph handle, struct sim_graph **graph)
{
    *graph = sim_pool_find(&graphs, handle);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_graph_find_copyable(CUgraph handle, struct sim_graph **graph)
{
    TRY(sim_graph_find(handle, graph));
    return sim_graph_contents(*graph) & (SIM_HOLDS_MEMORY_NODES | SIM_HOLDS(CONDITIONAL))
               ? CUDA_ERROR_NOT_SUPPORTED
               : CUDA_SUCCESS;
}

CUresult sim_node_find(CUgraphNode handle, struct sim_node **node)
{
    *node = sim_pool_find(&nodes, handle);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

struct sim_graph *sim_graph_new(void)
{
    struct sim_graph *graph = sim_pool_take(&graphs);
    graph->id = ++last_id;
    return graph;
}

struct sim_node *sim_graph_add(struct sim_graph *graph, const struct sim_work *work)
{
    struct sim_node *node = sim_pool_take(&nodes);
    node->id = ++last_id;
    node->graph = graph;
    node->index = graph->count;
    sim_work_assign(&node->work, work);
    graph->has_memory_nodes |= work->allocation != NULL;
    graph->nodes = sim_grow(graph->nodes, graph->count, sizeof(struct sim_node *));
    graph->nodes[graph->count++] = node;
    return node;
}

void sim_node_embed(struct sim_node *node, struct sim_graph *child)
{
    child->embedded = true;
    node->children = sim_grow(node->children, node->child_count, sizeof(struct sim_graph *));
    node->children[node->child_count++] = child;
}

static void copy_edges(struct sim_edges *edges, const struct sim_edges *source,
                       const struct sim_graph *graph)
{
    for (size_t i = 0; i < source->count; i++)
        sim_edges_append(edges, graph->nodes[source->items[i].node->index], source->items[i].data);
}

struct sim_graph *sim_graph_copy(const struct sim_graph *source)
{
    struct sim_graph *graph = sim_graph_new();
    graph->source_id = source->id;
    for (size_t i = 0; i < source->count; i++) {
        const struct sim_node *original = source->nodes[i];
        struct sim_node *node = sim_graph_add(graph, &original->work);
        node->source_id = original->id;
        for (size_t child = 0; child < original->child_count; child++)
            sim_node_embed(node, sim_graph_copy(original->children[child]));
    }
    for (size_t i = 0; i < graph->count; i++) {
        copy_edges(&graph->nodes[i]->in, &source->nodes[i]->in, graph);
        copy_edges(&graph->nodes[i]->out, &source->nodes[i]->out, graph);
    }
    return graph;
}

static void free_node(struct sim_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        sim_graph_free(node->children[i]);
    sim_work_assign(&node->work, &(struct sim_work){0});
    free(node->children);
    free(node->in.items);
    free(node->out.items);
    sim_pool_give(node);
}

void sim_graph_free(struct sim_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        free_node(graph->nodes[i]);
    free(graph->nodes);
    free(graph->schedule);
    sim_pool_give(graph);
}

unsigned sim_graph_contents(const struct sim_graph *graph)
{
    unsigned contents = 0;
    for (size_t i = 0; i < graph->count; i++) {
        const struct sim_node *node = graph->nodes[i];
        contents |= 1u << node->work.params.type;
        if (node->work.attributes.device_updatable)
            contents |= SIM_HOLDS_DEVICE_UPDATABLE;
        for (size_t child = 0; child < node->child_count; child++)
            contents |= sim_graph_contents(node->children[child]);
    }
    return contents;
}

struct sim_node *sim_graph_copy_of(const struct sim_graph *graph, const struct sim_node *source)
{
    if (graph->source_id != source->graph->id)
        return NULL;
    /* Unless nodes were destroyed, it is in the same place. */
    for (size_t i = 0; i < graph->count; i++) {
        struct sim_node *node = graph->nodes[(source->index + i) % graph->count];
        if (node->source_id == source->id)
            return node;
    }
    return NULL;
}

CUresult sim_graph_create(CUgraph *handle, unsigned flags)
{
    if (!handle || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = (CUgraph)sim_graph_new();
    return CUDA_SUCCESS;
}

CUresult sim_graph_destroy(CUgraph handle)
{
    struct sim_graph *graph;
    TRY(sim_graph_find(handle, &graph));
    if (graph->embedded)
        return CUDA_ERROR_INVALID_VALUE;
    sim_graph_free(graph);
    return CUDA_SUCCESS;
}

CUresult sim_graph_clone(CUgraph *clone, CUgraph handle)
{
    struct sim_graph *graph;
    if (!clone)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find_copyable(handle, &graph));
    *clone = (CUgraph)sim_graph_copy(graph);
    return CUDA_SUCCESS;
}

CUresult sim_node_find_in_clone(CUgraphNode *found, CUgraphNode handle, CUgraph clone_handle)
{
    struct sim_node *node;
    struct sim_graph *clone;
    TRY(sim_node_find(handle, &node));
    TRY(sim_graph_find(clone_handle, &clone));
    struct sim_node *copy = sim_graph_copy_of(clone, node);
    if (!found || !copy)
        return CUDA_ERROR_INVALID_VALUE;
    *found = (CUgraphNode)copy;
    return CUDA_SUCCESS;
}

CUresult sim_node_destroy(CUgraphNode handle)
{
    struct sim_node *node;
    TRY(sim_node_find(handle, &node));
    struct sim_graph *graph = node->graph;
    if (graph->has_memory_nodes || node->work.attributes.device_updatable)
        return CUDA_ERROR_NOT_SUPPORTED;
    while (node->in.count > 0)
        sim_edge_remove(node->in.items[0].node, node);
    while (node->out.count > 0)
        sim_edge_remove(node, node->out.items[0].node);
    graph->count--;
    for (size_t i = node->index; i < graph->count; i++) {
        graph->nodes[i] = graph->nodes[i + 1];
        graph->nodes[i]->index = i;
    }
    free_node(node);
    return CUDA_SUCCESS;
}

void sim_node_list_end(CUgraphNode *list, size_t *count, size_t found)
{
    for (size_t i = found; list && i < *count; i++)
        list[i] = NULL;
    if (!list || *count > found)
        *count = found;
}

static CUresult list_nodes(CUgraph handle, CUgraphNode *list, size_t *count, bool only_roots)
{
    struct sim_graph *graph;
    size_t found = 0;
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find(handle, &graph));
    for (size_t i = 0; i < graph->count; i++) {
        if (only_roots && graph->nodes[i]->in.count > 0)
            continue;
        if (list && found < *count)
            list[found] = (CUgraphNode)graph->nodes[i];
        found++;
    }
    sim_node_list_end(list, count, found);
    return CUDA_SUCCESS;
}

CUresult sim_graph_nodes(CUgraph handle, CUgraphNode *list, size_t *count)
{
    return list_nodes(handle, list, count, false);
}

CUresult sim_graph_roots(CUgraph handle, CUgraphNode *list, size_t *count)
{
    return list_nodes(handle, list, count, true);
}
