/* The entry points that add or set one kind of node. Each restates its arguments as the
 * CUgraphNodeParams of the general entry point, which refuses the NULL that stands for none. */
#include "entries.h"

#include <string.h>

/* Room for a conversion's result, until the end of the calling function. */
#define ROOM (&(CUgraphNodeParams){0})

/* A kind's own structure of parameters is the start of its member of CUgraphNodeParams. */
static CUgraphNodeParams *widen(CUgraphNodeParams *room, CUgraphNodeType type, const void *params,
                                size_t size)
{
    if (!params)
        return NULL;
    room->type = type;
    memcpy(room->reserved1, params, size);
    return room;
}

#define WIDEN(type, params) widen(ROOM, CU_GRAPH_NODE_TYPE_##type, params, sizeof *(params))
#define HANDLE(type, handle) widen(ROOM, CU_GRAPH_NODE_TYPE_##type, &(handle), sizeof(void *))

static CUgraphNodeParams *fill(CUgraphNodeParams *room, const CUDA_MEMSET_NODE_PARAMS *params,
                               CUcontext context)
{
    room->memset.ctx = context;
    return widen(room, CU_GRAPH_NODE_TYPE_MEMSET, params, sizeof *params);
}

static CUgraphNodeParams *copy(CUgraphNodeParams *room, const CUDA_MEMCPY3D *params,
                               CUcontext context)
{
    if (!params)
        return NULL;
    room->type = CU_GRAPH_NODE_TYPE_MEMCPY;
    room->memcpy.copyCtx = context;
    room->memcpy.copyParams = *params;
    return room;
}

CUresult sim_kernel_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    return sim_node_add_v1(node, graph, dependencies, count, WIDEN(KERNEL, params));
}

CUresult sim_kernel_node_set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    return sim_node_set(node, WIDEN(KERNEL, params));
}

CUresult sim_kernel_node_update(CUgraphExec executable, CUgraphNode node,
                                const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    return sim_node_update(executable, node, WIDEN(KERNEL, params));
}

CUresult sim_kernel_node_add_v1(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return sim_node_add_v1(node, graph, dependencies, count, WIDEN(KERNEL, params));
}

CUresult sim_kernel_node_set_v1(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return sim_node_set(node, WIDEN(KERNEL, params));
}

CUresult sim_kernel_node_update_v1(CUgraphExec executable, CUgraphNode node,
                                   const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return sim_node_update(executable, node, WIDEN(KERNEL, params));
}

CUresult sim_fill_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context)
{
    return sim_node_add_v1(node, graph, dependencies, count, fill(ROOM, params, context));
}

CUresult sim_fill_node_set(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params)
{
    return sim_node_set(node, fill(ROOM, params, NULL));
}

CUresult sim_fill_node_update(CUgraphExec executable, CUgraphNode node,
                              const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context)
{
    return sim_node_update(executable, node, fill(ROOM, params, context));
}

CUresult sim_copy_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
    return sim_node_add_v1(node, graph, dependencies, count, copy(ROOM, params, context));
}

CUresult sim_copy_node_set(CUgraphNode node, const CUDA_MEMCPY3D *params)
{
    return sim_node_set(node, copy(ROOM, params, NULL));
}

CUresult sim_copy_node_update(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *params,
                              CUcontext context)
{
    return sim_node_update(executable, node, copy(ROOM, params, context));
}

CUresult sim_host_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, const CUDA_HOST_NODE_PARAMS *params)
{
    return sim_node_add_v1(node, graph, dependencies, count, WIDEN(HOST, params));
}

CUresult sim_host_node_set(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params)
{
    return sim_node_set(node, WIDEN(HOST, params));
}

CUresult sim_host_node_update(CUgraphExec executable, CUgraphNode node,
                              const CUDA_HOST_NODE_PARAMS *params)
{
    return sim_node_update(executable, node, WIDEN(HOST, params));
}

CUresult sim_record_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count, CUevent event)
{
    return sim_node_add_v1(node, graph, dependencies, count, HANDLE(EVENT_RECORD, event));
}

CUresult sim_record_node_set(CUgraphNode node, CUevent event)
{
    return sim_node_set(node, HANDLE(EVENT_RECORD, event));
}

CUresult sim_record_node_update(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    return sim_node_update(executable, node, HANDLE(EVENT_RECORD, event));
}

CUresult sim_wait_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, CUevent event)
{
    return sim_node_add_v1(node, graph, dependencies, count, HANDLE(WAIT_EVENT, event));
}

CUresult sim_wait_node_set(CUgraphNode node, CUevent event)
{
    return sim_node_set(node, HANDLE(WAIT_EVENT, event));
}

CUresult sim_wait_node_update(CUgraphExec executable, CUgraphNode node, CUevent event)
{
    return sim_node_update(executable, node, HANDLE(WAIT_EVENT, event));
}

CUresult sim_child_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, CUgraph child)
{
    return sim_node_add_v1(node, graph, dependencies, count, HANDLE(GRAPH, child));
}

CUresult sim_child_node_update(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    return sim_node_update(executable, node, HANDLE(GRAPH, child));
}

CUresult sim_empty_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count)
{
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_EMPTY};
    return sim_node_add_v1(node, graph, dependencies, count, &params);
}

CUresult sim_allocation_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    CUgraphNodeParams *general = WIDEN(MEM_ALLOC, params);
    if (!general)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_node_add_v1(node, graph, dependencies, count, general));
    params->dptr = general->alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult sim_free_node_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, CUdeviceptr pointer)
{
    return sim_node_add_v1(node, graph, dependencies, count, WIDEN(MEM_FREE, &pointer));
}
