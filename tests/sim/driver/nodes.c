/* Adding nodes to a graph, and reading and changing what they do. */
#include "graph.h"

#include <string.h>

static CUgraphEdgeData data_at(const CUgraphEdgeData *data, size_t place)
{
    return data ? data[place] : (CUgraphEdgeData){0};
}

static CUresult check_dependencies(const struct sim_graph *graph, CUgraphNodeType type,
                                   const CUgraphNode *dependencies, const CUgraphEdgeData *data,
                                   size_t count)
{
    if (count > 0 && !dependencies)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) {
        struct sim_node *node;
        TRY(sim_node_find(dependencies[i], &node));
        if (node->graph != graph || !sim_edge_is_valid(node, type, data_at(data, i)))
            return CUDA_ERROR_INVALID_VALUE;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (dependencies[earlier] == dependencies[i])
                return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

static CUresult check_memory_node(const struct sim_graph *graph, const CUgraphNodeParams *params)
{
    bool frees = params->type == CU_GRAPH_NODE_TYPE_MEM_FREE;
    if (graph->embedded && (frees || params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC))
        return CUDA_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; frees && i < graph->count; i++) {
        const CUgraphNodeParams *other = &graph->nodes[i]->work.params;
        if (other->type == params->type && other->free.dptr == params->free.dptr)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

/* Gives the copy of its graph that a child graph node embeds, and NULL for other nodes. */
static CUresult copy_child(const CUgraphNodeParams *params, struct sim_graph **child)
{
    *child = NULL;
    if (params->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return CUDA_SUCCESS;
#if CUDA_VERSION >= 12090
    if (params->graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE)
        return CUDA_ERROR_NOT_SUPPORTED;
#endif
    TRY(sim_graph_find_copyable(params->graph.graph, child));
    *child = sim_graph_copy(*child);
    return CUDA_SUCCESS;
}

CUresult sim_node_add(CUgraphNode *handle, CUgraph graph_handle, const CUgraphNode *dependencies,
                      const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *params)
{
    struct sim_graph *graph, *child;
    struct sim_work work;
    if (!handle || !params)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find(graph_handle, &graph));
    TRY(check_dependencies(graph, params->type, dependencies, data, count));
    TRY(check_memory_node(graph, params));
    TRY(sim_work_describe(&work, params));
    TRY(copy_child(params, &child));
    struct sim_node *node = sim_graph_add(graph, &work);
    for (size_t i = 0; i < count; i++)
        sim_edge_add((struct sim_node *)dependencies[i], node, data_at(data, i));
    if (child)
        sim_node_embed(node, child);
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = work.params.alloc.dptr;
    if (params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        for (unsigned i = 0; i < params->conditional.size; i++)
            sim_node_embed(node, sim_graph_new());
        params->conditional.phGraph_out = (CUgraph *)node->children;
    }
    *handle = (CUgraphNode)node;
    return CUDA_SUCCESS;
}

CUresult sim_node_add_v1(CUgraphNode *handle, CUgraph graph, const CUgraphNode *dependencies,
                         size_t count, CUgraphNodeParams *params)
{
    return sim_node_add(handle, graph, dependencies, NULL, count, params);
}

CUresult sim_condition_create(CUgraphConditionalHandle *condition, CUgraph graph_handle,
                              CUcontext context_handle, unsigned value, unsigned flags)
{
    static uint64_t count;
    struct sim_graph *graph;
    struct sim_context *context;
    if (!condition || flags > CU_GRAPH_COND_ASSIGN_DEFAULT)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_graph_find(graph_handle, &graph));
    TRY(sim_context_find(context_handle, &context));
    *condition = ++count << SIM_CONDITION_BITS | (flags ? value : 0);
    return CUDA_SUCCESS;
}

CUresult sim_node_describe(const struct sim_node *node, const CUgraphNodeParams *params,
                           struct sim_work *work)
{
    const unsigned fixed = SIM_HOLDS_MEMORY_NODES | SIM_HOLDS(CONDITIONAL) | SIM_HOLDS(EMPTY);
    if (!params || params->type != node->work.params.type || (fixed >> params->type & 1))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_work_describe(work, params));
    work->attributes = node->work.attributes;
    return CUDA_SUCCESS;
}

CUresult sim_node_set(CUgraphNode handle, CUgraphNodeParams *params)
{
    struct sim_node *node;
    struct sim_graph *child;
    struct sim_work work;
    TRY(sim_node_find(handle, &node));
    TRY(sim_node_describe(node, params, &work));
    TRY(copy_child(params, &child));
    sim_work_assign(&node->work, &work);
    if (child) {
        sim_graph_free(node->children[--node->child_count]);
        sim_node_embed(node, child);
    }
    return CUDA_SUCCESS;
}

CUresult sim_node_type(CUgraphNode handle, CUgraphNodeType *type)
{
    struct sim_node *node;
    if (!type)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_node_find(handle, &node));
    *type = node->work.params.type;
    return CUDA_SUCCESS;
}

static CUresult find_of_type(CUgraphNode handle, CUgraphNodeType type, const void *answer,
                             struct sim_node **node)
{
    TRY(sim_node_find(handle, node));
    return answer && (*node)->work.params.type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Each kind's own structure of parameters is the start of its member of CUgraphNodeParams. */
static CUresult read_params(CUgraphNode handle, CUgraphNodeType type, void *answer, size_t size)
{
    struct sim_node *node;
    TRY(find_of_type(handle, type, answer, &node));
    struct sim_work *work = &node->work;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && work->arguments.count > 0) {
        for (size_t i = 0; i < work->arguments.count; i++)
            node->argument_pointers[i] = &work->arguments.words[i];
        work->params.kernel.kernelParams = node->argument_pointers;
    }
    memcpy(answer, work->params.reserved1, size);
    return CUDA_SUCCESS;
}

CUresult sim_kernel_node_get(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_KERNEL, params, sizeof *params);
}

CUresult sim_kernel_node_get_v1(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_KERNEL, params, sizeof *params);
}

CUresult sim_fill_node_get(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_MEMSET, params, sizeof *params);
}

CUresult sim_host_node_get(CUgraphNode node, CUDA_HOST_NODE_PARAMS *params)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_HOST, params, sizeof *params);
}

CUresult sim_record_node_get(CUgraphNode node, CUevent *event)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event, sizeof(CUevent));
}

CUresult sim_wait_node_get(CUgraphNode node, CUevent *event)
{
    return read_params(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event, sizeof(CUevent));
}

CUresult sim_copy_node_get(CUgraphNode handle, CUDA_MEMCPY3D *params)
{
    struct sim_node *node;
    TRY(find_of_type(handle, CU_GRAPH_NODE_TYPE_MEMCPY, params, &node));
    *params = node->work.params.memcpy.copyParams;
    return CUDA_SUCCESS;
}

CUresult sim_child_node_get(CUgraphNode handle, CUgraph *child)
{
    struct sim_node *node;
    TRY(find_of_type(handle, CU_GRAPH_NODE_TYPE_GRAPH, child, &node));
    *child = (CUgraph)node->children[0];
    return CUDA_SUCCESS;
}

CUresult sim_kernel_node_attribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                   CUkernelNodeAttrValue *value)
{
    struct sim_node *node;
    TRY(find_of_type(handle, CU_GRAPH_NODE_TYPE_KERNEL, value, &node));
    return sim_attribute_read(&node->work.attributes, id, value);
}

CUresult sim_kernel_node_set_attribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value)
{
    struct sim_node *node;
    TRY(find_of_type(handle, CU_GRAPH_NODE_TYPE_KERNEL, value, &node));
    return sim_attribute_write(&node->work.attributes, id, value);
}
