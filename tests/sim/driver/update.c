/* Changes to an executable graph: of one node, or of all from another graph. */
#include "executable.h"

#include <stdlib.h>

struct update {
    cuuint64_t flags; /* the executable's */
    bool applies;     /* false on the first pass, so that a refused update changes nothing */
    CUgraphExecUpdateResultInfo info;
};

/* Which node of the executable each node of the new graph stands for. */
struct pairing {
    struct sim_node **partners; /* by the new node's index */
    bool *taken;                /* by the old node's index */
    struct sim_node **found;    /* new nodes, as they were paired */
    size_t count;
};

static bool refuse(struct update *update, CUgraphExecUpdateResult result, struct sim_node *node,
                   struct sim_node *dependency)
{
    update->info =
        (CUgraphExecUpdateResultInfo){result, (CUgraphNode)node, (CUgraphNode)dependency};
    return false;
}

static bool pair(struct pairing *pairing, struct sim_node *old, struct sim_node *new)
{
    if (pairing->partners[new->index] || pairing->taken[old->index])
        return pairing->partners[new->index] == old;
    pairing->partners[new->index] = old;
    pairing->taken[old->index] = true;
    pairing->found[pairing->count++] = new;
    return true;
}

/* As cuda.h has it: nodes without dependents pair in their order, and others by the order of edges.
 */
static bool pair_all(struct update *update, struct pairing *pairing, const struct sim_graph *old,
                     const struct sim_graph *new)
{
    const CUgraphExecUpdateResult changed = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0, next_old = 0; i < new->count; i++) {
        if (new->nodes[i]->out.count > 0)
            continue;
        while (next_old < old->count && old->nodes[next_old]->out.count > 0)
            next_old++;
        if (next_old == old->count)
            return refuse(update, changed, new->nodes[i], NULL);
        pair(pairing, old->nodes[next_old++], new->nodes[i]);
    }
    for (size_t i = 0; i < pairing->count; i++) {
        struct sim_node *node = pairing->found[i];
        const struct sim_edges *old_edges = &pairing->partners[node->index]->in;
        if (old_edges->count != node->in.count)
            return refuse(update, changed, node, NULL);
        for (size_t edge = 0; edge < node->in.count; edge++) {
            struct sim_edge was = old_edges->items[edge], is = node->in.items[edge];
            if (!sim_edge_data_equal(was.data, is.data) || !pair(pairing, was.node, is.node))
                return refuse(update, changed, node, is.node);
        }
    }
    return pairing->count == new->count || refuse(update, changed, NULL, NULL);
}

static CUgraphExecUpdateResult judge(const struct sim_work *old, const struct sim_work *new,
                                     cuuint64_t flags)
{
    if (old->params.type != new->params.type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (old->binding != new->binding)
        return old->params.type == CU_GRAPH_NODE_TYPE_KERNEL
                   ? CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE
                   : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    if (old->attributes.cooperative != new->attributes.cooperative ||
        ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) &&
         old->attributes.priority != new->attributes.priority))
        return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    if (old->attributes.device_updatable || new->attributes.device_updatable)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static bool update_graph(struct update *update, struct sim_graph *old, const struct sim_graph *new);

static bool update_node(struct update *update, struct sim_node *old, struct sim_node *new)
{
    CUgraphExecUpdateResult result = judge(&old->work, &new->work, update->flags);
    if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return refuse(update, result, new, NULL);
    if (old->child_count != new->child_count)
        return refuse(update, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, new, NULL);
    for (size_t i = 0; i < new->child_count; i++)
        if (!update_graph(update, old->children[i], new->children[i]))
            return false;
    if (update->applies)
        sim_work_assign(&old->work, &new->work);
    return true;
}

static bool update_graph(struct update *update, struct sim_graph *old, const struct sim_graph *new)
{
    if (old->count != new->count)
        return refuse(update, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, NULL, NULL);
    if (new->count == 0)
        return true;
    struct pairing pairing = {
        .partners = sim_need(calloc(new->count, sizeof(struct sim_node *))),
        .taken = sim_need(calloc(new->count, sizeof(bool))),
        .found = sim_need(calloc(new->count, sizeof(struct sim_node *))),
    };
    bool fits = pair_all(update, &pairing, old, new);
    for (size_t i = 0; fits && i < new->count; i++)
        fits = update_node(update, pairing.partners[i], new->nodes[i]);
    free(pairing.partners);
    free(pairing.taken);
    free(pairing.found);
    return fits;
}

static CUgraphExecUpdateResultInfo update_whole(struct sim_graph *old, const struct sim_graph *new,
                                                cuuint64_t flags)
{
    struct update update = {.flags = flags};
    if (update_graph(&update, old, new)) {
        update.applies = true;
        update_graph(&update, old, new);
    }
    return update.info;
}

CUresult sim_executable_update(CUgraphExec handle, CUgraph graph_handle,
                               CUgraphExecUpdateResultInfo *info)
{
    struct sim_executable *executable;
    struct sim_graph *graph;
    if (!info)
        return CUDA_ERROR_INVALID_VALUE;
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    TRY(sim_executable_find(handle, &executable));
    TRY(sim_graph_find(graph_handle, &graph));
    *info = update_whole(executable->graph, graph, executable->flags);
    return info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

CUresult sim_executable_update_v1(CUgraphExec handle, CUgraph graph, CUgraphNode *failed_node,
                                  CUgraphExecUpdateResult *reason)
{
    CUgraphExecUpdateResultInfo info;
    CUresult result = sim_executable_update(handle, graph, &info);
    if (failed_node)
        *failed_node = info.errorNode;
    if (reason)
        *reason = info.result;
    return result;
}

static struct sim_node *copy_at_any_depth(const struct sim_graph *graph,
                                          const struct sim_node *source)
{
    struct sim_node *copy = sim_graph_copy_of(graph, source);
    for (size_t i = 0; !copy && i < graph->count; i++)
        for (size_t child = 0; !copy && child < graph->nodes[i]->child_count; child++)
            copy = copy_at_any_depth(graph->nodes[i]->children[child], source);
    return copy;
}

/* A node of an executable goes by the handle of the node that it was instantiated from. */
static CUresult find_node(CUgraphExec handle, CUgraphNode node_handle,
                          struct sim_executable **executable, struct sim_node **node)
{
    TRY(sim_executable_find(handle, executable));
    TRY(sim_node_find(node_handle, node));
    *node = copy_at_any_depth((*executable)->graph, *node);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_node_update(CUgraphExec handle, CUgraphNode node_handle, CUgraphNodeParams *params)
{
    struct sim_executable *executable;
    struct sim_node *node;
    struct sim_graph *child;
    struct sim_work work;
    TRY(find_node(handle, node_handle, &executable, &node));
    TRY(sim_node_describe(node, params, &work));
    if (work.binding != node->work.binding)
        return CUDA_ERROR_INVALID_VALUE;
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        TRY(sim_graph_find(params->graph.graph, &child));
        if (update_whole(node->children[0], child, executable->flags).result)
            return CUDA_ERROR_INVALID_VALUE;
    }
    sim_work_assign(&node->work, &work);
    return CUDA_SUCCESS;
}

static CUresult find_switchable(CUgraphExec handle, CUgraphNode node_handle, struct sim_node **node)
{
    struct sim_executable *executable;
    TRY(find_node(handle, node_handle, &executable, node));
    return SIM_HOLDS_DEVICE_WORK >> (*node)->work.params.type & 1 ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_node_enable(CUgraphExec handle, CUgraphNode node_handle, unsigned enabled)
{
    struct sim_node *node;
    TRY(find_switchable(handle, node_handle, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult sim_node_enabled(CUgraphExec handle, CUgraphNode node_handle, unsigned *enabled)
{
    struct sim_node *node;
    if (!enabled)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_switchable(handle, node_handle, &node));
    *enabled = !node->disabled;
    return CUDA_SUCCESS;
}
