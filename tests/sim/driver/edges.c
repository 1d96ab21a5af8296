/* The edges of graphs: adding, removing and listing them. */
#include "device.h"
#include "graph.h"

#include <string.h>

static const CUgraphEdgeData plain;

bool sim_edge_data_equal(CUgraphEdgeData a, CUgraphEdgeData b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool sim_edge_is_valid(const struct sim_node *from, CUgraphNodeType to, CUgraphEdgeData data)
{
    if (sim_edge_data_equal(data, plain))
        return true;
    if (from->work.params.type != CU_GRAPH_NODE_TYPE_KERNEL || data.to_port != 0 ||
        data.from_port > CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER)
        return false;
    if (data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
        return to == CU_GRAPH_NODE_TYPE_KERNEL && sim_device_is_hopper_or_later();
    return data.type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT &&
           data.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER;
}

void sim_edges_append(struct sim_edges *edges, struct sim_node *node, CUgraphEdgeData data)
{
    edges->items = sim_grow(edges->items, edges->count, sizeof *edges->items);
    edges->items[edges->count++] = (struct sim_edge){node, data};
}

void sim_edge_add(struct sim_node *from, struct sim_node *to, CUgraphEdgeData data)
{
    sim_edges_append(&from->out, to, data);
    sim_edges_append(&to->in, from, data);
}

static const struct sim_edge *edge_to(const struct sim_edges *edges, const struct sim_node *node)
{
    for (size_t i = 0; i < edges->count; i++)
        if (edges->items[i].node == node)
            return &edges->items[i];
    return NULL;
}

static void strike(struct sim_edges *edges, const struct sim_node *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < edges->count; i++)
        if (edges->items[i].node != node)
            edges->items[kept++] = edges->items[i];
    edges->count = kept;
}

void sim_edge_remove(struct sim_node *from, struct sim_node *to)
{
    strike(&from->out, to);
    strike(&to->in, from);
}

static CUresult add_one(struct sim_node *from, struct sim_node *to, CUgraphEdgeData data)
{
    if (from == to || edge_to(&to->in, from) ||
        !sim_edge_is_valid(from, to->work.params.type, data))
        return CUDA_ERROR_INVALID_VALUE;
    sim_edge_add(from, to, data);
    return CUDA_SUCCESS;
}

static CUresult remove_one(struct sim_node *from, struct sim_node *to, CUgraphEdgeData data)
{
    const struct sim_edge *edge = edge_to(&to->in, from);
    if (from->graph->has_memory_nodes)
        return CUDA_ERROR_NOT_SUPPORTED;
    (void)data; /* the real driver removes an edge whatever its data */
    if (!edge)
        return CUDA_ERROR_INVALID_VALUE;
    sim_edge_remove(from, to);
    return CUDA_SUCCESS;
}

/* The real driver does not promise to undo a list that fails half way, so neither does this. */
static CUresult change(CUresult (*change_one)(struct sim_node *, struct sim_node *,
                                              CUgraphEdgeData),
                       CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                       const CUgraphEdgeData *data, size_t count)
{
    struct sim_graph *graph;
    TRY(sim_graph_find(handle, &graph));
    if (count > 0 && (!from || !to))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        struct sim_node *source, *target;
        TRY(sim_node_find(from[i], &source));
        TRY(sim_node_find(to[i], &target));
        if (source->graph != graph || target->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
        TRY(change_one(source, target, data ? data[i] : plain));
    }
    return CUDA_SUCCESS;
}

CUresult sim_graph_link(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                        const CUgraphEdgeData *data, size_t count)
{
    return change(add_one, graph, from, to, data, count);
}

CUresult sim_graph_link_v1(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                           size_t count)
{
    return sim_graph_link(graph, from, to, NULL, count);
}

CUresult sim_graph_unlink(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                          const CUgraphEdgeData *data, size_t count)
{
    return change(remove_one, graph, from, to, data, count);
}

CUresult sim_graph_unlink_v1(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count)
{
    return sim_graph_unlink(graph, from, to, NULL, count);
}

static CUresult report(const struct sim_edge *edge, CUgraphNode *list, CUgraphEdgeData *data,
                       size_t place)
{
    list[place] = (CUgraphNode)edge->node;
    if (data)
        data[place] = edge->data;
    return data || sim_edge_data_equal(edge->data, plain) ? CUDA_SUCCESS : CUDA_ERROR_LOSSY_QUERY;
}

CUresult sim_graph_edges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                         size_t *count)
{
    struct sim_graph *graph;
    size_t found = 0;
    if (!count || !from != !to || (data && !from))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find(handle, &graph));
    for (size_t i = 0; i < graph->count; i++) {
        struct sim_node *node = graph->nodes[i];
        for (size_t edge = 0; edge < node->in.count; edge++, found++) {
            if (!from || found >= *count)
                continue;
            TRY(report(&node->in.items[edge], from, data, found));
            to[found] = (CUgraphNode)node;
        }
    }
    sim_node_list_end(from, &(size_t){*count}, found);
    sim_node_list_end(to, count, found);
    return CUDA_SUCCESS;
}

CUresult sim_graph_edges_v1(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return sim_graph_edges(graph, from, to, NULL, count);
}

static CUresult list_ends(const struct sim_edges *edges, CUgraphNode *list, CUgraphEdgeData *data,
                          size_t *count)
{
    if (!count || (data && !list))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; list && i < edges->count && i < *count; i++)
        TRY(report(&edges->items[i], list, data, i));
    sim_node_list_end(list, count, edges->count);
    return CUDA_SUCCESS;
}

CUresult sim_node_dependencies(CUgraphNode handle, CUgraphNode *list, CUgraphEdgeData *data,
                               size_t *count)
{
    struct sim_node *node;
    TRY(sim_node_find(handle, &node));
    return list_ends(&node->in, list, data, count);
}

CUresult sim_node_dependencies_v1(CUgraphNode handle, CUgraphNode *list, size_t *count)
{
    return sim_node_dependencies(handle, list, NULL, count);
}

CUresult sim_node_dependents(CUgraphNode handle, CUgraphNode *list, CUgraphEdgeData *data,
                             size_t *count)
{
    struct sim_node *node;
    TRY(sim_node_find(handle, &node));
    return list_ends(&node->out, list, data, count);
}

CUresult sim_node_dependents_v1(CUgraphNode handle, CUgraphNode *list, size_t *count)
{
    return sim_node_dependents(handle, list, NULL, count);
}
