#include "record/streams.h"

_Atomic uint64_t kt_streams_epoch = 1;

/* A green context shares events and kernels with its primary one, so we count it as that. */
static bool context_of(CUstream stream, CUcontext *context)
{
    CUgreenCtx green;
    CUresult result = kt_cuda.stream_contexts(stream, context, &green);
    return (result == CUDA_ERROR_NOT_SUPPORTED ? kt_cuda.stream_context(stream, context)
                                               : result) == CUDA_SUCCESS;
}

void kt_streams_learn(kt_handle_slot *slot, CUstream handle, uint64_t epoch)
{
    unsigned long long id;
    CUcontext context;
    if (kt_cuda.stream_id(handle, &id) != CUDA_SUCCESS || !context_of(handle, &context))
        return;
    slot->thing = kt_contexts_meet(context);
    slot->number = id;
    slot->epoch = slot->thing ? epoch : 0;
}
