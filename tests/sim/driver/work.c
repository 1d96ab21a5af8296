#include "work.h"

#include "event.h"
#include "memory.h"

#include <string.h>

static CUresult check_conditional(const CUDA_CONDITIONAL_NODE_PARAMS *params)
{
    const unsigned most_bodies[] = {
        [CU_GRAPH_COND_TYPE_IF] = 2,
        [CU_GRAPH_COND_TYPE_WHILE] = 1,
        [CU_GRAPH_COND_TYPE_SWITCH] = UINT16_MAX,
    };
    bool valid = params->handle && params->type <= CU_GRAPH_COND_TYPE_SWITCH && params->size > 0 &&
                 params->size <= most_bodies[params->type];
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_work_describe(struct sim_work *work, const CUgraphNodeParams *params)
{
    *work = (struct sim_work){.params = *params};
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return sim_launch_prepare(work);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return sim_copy_prepare(work);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return params->memset.width ? sim_fill_prepare(work) : CUDA_ERROR_INVALID_VALUE;
    case CU_GRAPH_NODE_TYPE_HOST:
        return sim_host_call_prepare(work);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return sim_event_check(params->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return sim_event_check(params->eventWait.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return sim_region_reserve(&work->allocation, &work->params.alloc.dptr,
                                  params->alloc.bytesize);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return sim_region_find(&work->allocation, params->free.dptr);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return check_conditional(&params->conditional);
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

void sim_work_assign(struct sim_work *kept, const struct sim_work *work)
{
    if (work->allocation)
        sim_region_hold(work->allocation);
    if (kept->allocation)
        sim_region_release(kept->allocation);
    *kept = *work;
}

CUresult sim_attribute_write(struct sim_attributes *attributes, CUlaunchAttributeID id,
                             const CUlaunchAttributeValue *value)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(attributes->cluster, &value->clusterDim, sizeof attributes->cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        attributes->priority = value->priority;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        attributes->cooperative = value->cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        if (attributes->device_updatable && !value->deviceUpdatableKernelNode.deviceUpdatable)
            return CUDA_ERROR_INVALID_VALUE; /* there is no opting out */
        attributes->device_updatable = value->deviceUpdatableKernelNode.deviceUpdatable;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult sim_attribute_read(const struct sim_attributes *attributes, CUlaunchAttributeID id,
                            CUlaunchAttributeValue *value)
{
    *value = (CUlaunchAttributeValue){.pad = {0}};
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(&value->clusterDim, attributes->cluster, sizeof attributes->cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        value->priority = attributes->priority;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        value->cooperative = attributes->cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        value->deviceUpdatableKernelNode.deviceUpdatable = attributes->device_updatable;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}
