/* A piece of work for a stream or a graph node: its description, in the graph API's terms, and the
 * program that does it. It holds no pointer into the caller's memory. Call with the lock held. */
#ifndef SIM_WORK_H
#define SIM_WORK_H

#include "kernels.h"

struct sim_attributes {
    unsigned cluster[3];
    int priority;
    bool cooperative, device_updatable;
};

struct sim_work {
    CUgraphNodeParams params;
    struct sim_program program;
    /* What no update of an executable may change: a kernel's context, or the kinds of memory. */
    unsigned long long binding;
    struct sim_arguments arguments;
    struct sim_attributes attributes;
    struct sim_region *allocation; /* of an allocation or free node */
};

/* Checks a node's description, and makes its work. */
CUresult sim_work_describe(struct sim_work *work, const CUgraphNodeParams *params);

/* Each completes work of one kind, whose `params` are filled in. */
CUresult sim_launch_prepare(struct sim_work *work);
CUresult sim_copy_prepare(struct sim_work *work);
CUresult sim_fill_prepare(struct sim_work *work);
CUresult sim_host_call_prepare(struct sim_work *work);

/* Copies work into a node, which thereby holds its allocation and lets go of the one before. */
void sim_work_assign(struct sim_work *kept, const struct sim_work *work);

/* CUDA_ERROR_NOT_SUPPORTED for an attribute that is not simulated. */
CUresult sim_attribute_write(struct sim_attributes *attributes, CUlaunchAttributeID id,
                             const CUlaunchAttributeValue *value);
CUresult sim_attribute_read(const struct sim_attributes *attributes, CUlaunchAttributeID id,
                            CUlaunchAttributeValue *value);

#endif
