#include "record/edges.h"

#include <stdlib.h>

static bool neighbours(CUgraphNode node, kt_direction side, CUgraphNode *nodes,
                       CUgraphEdgeData *edges, size_t *count)
{
    return (side == KT_INCOMING ? kt_cuda.node_dependencies : kt_cuda.node_dependents)(
               node, nodes, edges, count) == CUDA_SUCCESS;
}

bool kt_edge_add(CUgraph graph, CUgraphNode from, CUgraphNode to)
{
    return kt_cuda.add_edges(graph, &from, &to, NULL, 1) == CUDA_SUCCESS;
}

static bool move_edge(CUgraph graph, CUgraphNode node, kt_direction side, CUgraphNode other,
                      const CUgraphEdgeData *edge, CUgraphNode heir)
{
    /* This edge asks only that the first kernel has begun, and the two may need to run together. */
    if (edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER)
        return false;
    if (side == KT_INCOMING)
        return kt_cuda.remove_edges(graph, &other, &node, edge, 1) == CUDA_SUCCESS &&
               kt_edge_add(graph, other, heir);
    return kt_cuda.remove_edges(graph, &node, &other, edge, 1) == CUDA_SUCCESS &&
           kt_edge_add(graph, heir, other);
}

bool kt_edges_move(CUgraph graph, CUgraphNode node, kt_direction side, CUgraphNode heir)
{
    size_t count = 0;
    if (!neighbours(node, side, NULL, NULL, &count))
        return false;
    if (!count)
        return true;
    CUgraphNode *others = calloc(count, sizeof(CUgraphNode));
    CUgraphEdgeData *edges = calloc(count, sizeof *edges);
    bool moved = others && edges && neighbours(node, side, others, edges, &count);
    for (size_t i = 0; moved && i < count; i++)
        moved = move_edge(graph, node, side, others[i], &edges[i], heir);
    free(others);
    free(edges);
    return moved;
}

CUgraphNode kt_edges_only_neighbour(CUgraphNode node, kt_direction side)
{
    size_t count = 0;
    CUgraphNode other;
    CUgraphEdgeData edge;
    return neighbours(node, side, NULL, NULL, &count) && count == 1 &&
                   neighbours(node, side, &other, &edge, &count)
               ? other
               : NULL;
}
