#include "record/streams.h"

_Atomic uint64_t kt_streams_epoch = 1;

void kt_streams_learn(kt_handle_slot *slot, CUstream handle, uint64_t epoch)
{
    unsigned long long id;
    CUcontext context;
    if (kt_cuda.stream_id(handle, &id) != CUDA_SUCCESS ||
        kt_cuda.stream_context(handle, &context) != CUDA_SUCCESS)
        return;
    slot->thing = kt_contexts_meet(context);
    slot->number = id;
    slot->epoch = slot->thing ? epoch : 0;
}
