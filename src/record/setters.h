/* Follows the job's changes to single nodes of an executable graph, so that its listing stays true
 * and no copy of it ever runs stale work. Call each after the job's call has succeeded. */
#ifndef KT_RECORD_SETTERS_H
#define KT_RECORD_SETTERS_H

#include "record/driver.h"

typedef struct {
    CUgraphExec graph;
    CUgraphNode node;
    CUcontext context; /* that a copy or a fill was given, if any */
    /* One of these is set. */
    const CUDA_KERNEL_NODE_PARAMS_v2 *kernel;
    const CUDA_MEMCPY3D *copy;
    const CUDA_MEMSET_NODE_PARAMS *fill;
    const CUgraphNodeParams *other;
    CUgraph child;
    const unsigned *enabled;
} kt_setting;

void kt_setters_follow(const kt_setting *setting);

#endif
