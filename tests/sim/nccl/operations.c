/* Collectives, sends and receives. They take time and wait for each other, but move no data. */
#include "group.h"

/* Mangled as the real ones are; `length` is that of the whole unmangled name. */
#define KERNEL_NAME(length, name) \
    "_Z" #length "ncclDevKernel_" name "24ncclDevKernelArgsStorageILm4096EE"

static size_t element_size(ncclDataType_t type)
{
    switch (type) {
    case ncclInt64:
    case ncclUint64:
    case ncclFloat64:
        return 8;
    case ncclInt32:
    case ncclUint32:
    case ncclFloat32:
        return 4;
    case ncclFloat16:
    case ncclBfloat16:
        return 2;
    default:
        return 1;
    }
}

static ncclResult_t add(struct call call, size_t count, ncclDataType_t type)
{
    if (!sim_communicator_is_open(call.communicator) || type >= ncclNumTypes || call.peer < 0 ||
        call.peer >= call.communicator->size)
        return ncclInvalidArgument;
    call.bytes = count * element_size(type);
    return sim_group_add(call);
}

static ncclResult_t collective(const char *kernel_name, size_t count, ncclDataType_t type, int root,
                               ncclComm_t communicator, cudaStream_t stream)
{
    return add((struct call){COLLECTIVE, communicator, stream, kernel_name, root, 0}, count, type);
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t communicator, cudaStream_t stream)
{
    (void)input, (void)output, (void)reduction;
    return collective(KERNEL_NAME(31, "AllReduce_RING_LL"), count, type, 0, communicator, stream);
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t communicator,
                        cudaStream_t stream)
{
    (void)input, (void)output, (void)reduction;
    return collective(KERNEL_NAME(28, "Reduce_RING_LL"), count, type, root, communicator, stream);
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t communicator, cudaStream_t stream)
{
    (void)input, (void)output, (void)reduction;
    return collective(KERNEL_NAME(35, "ReduceScatter_RING_LL"), count, type, 0, communicator,
                      stream);
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream)
{
    (void)input, (void)output;
    return collective(KERNEL_NAME(31, "AllGather_RING_LL"), count, type, 0, communicator, stream);
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream)
{
    (void)input, (void)output;
    return collective(KERNEL_NAME(31, "Broadcast_RING_LL"), count, type, root, communicator,
                      stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root,
                       ncclComm_t communicator, cudaStream_t stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream)
{
    (void)input;
    return add((struct call){SEND, communicator, stream, KERNEL_NAME(22, "SendRecv"), peer, 0},
               count, type);
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream)
{
    (void)output;
    return add((struct call){RECEIVE, communicator, stream, KERNEL_NAME(22, "SendRecv"), peer, 0},
               count, type);
}
