/* The ncclDevKernel_* kernels, which hold their stream until their peers have entered theirs. */
#ifndef SIM_NCCL_KERNEL_H
#define SIM_NCCL_KERNEL_H

#include "communicator.h"

struct work {
    uint64_t collectives;
    uint64_t send_peers, receive_peers; /* bit masks */
    size_t bytes;
};

ncclResult_t sim_launch_work(struct ncclComm *communicator, CUstream stream,
                             const char *kernel_name, const struct work *work);

#endif
