/* Each thread's open group: calls that wait for the outermost ncclGroupEnd. A call outside a group
 * is a group of one. */
#ifndef SIM_GROUP_H
#define SIM_GROUP_H

#include "communicator.h"

struct call {
    enum { JOIN, COLLECTIVE, SEND, RECEIVE } kind;
    struct ncclComm *communicator;
    CUstream stream;
    const char *kernel_name;
    int peer;
    size_t bytes;
};

ncclResult_t sim_group_add(struct call call);

#endif
