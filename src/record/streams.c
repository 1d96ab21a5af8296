#include "record/streams.h"

KT_HOT_DATA _Atomic uint64_t kt_streams_epoch = 1;
KT_HOT_DATA atomic_bool kt_captures_seen;

/* A green context shares events and kernels with its primary one, so we count it as that. */
static bool context_of(CUstream stream, CUcontext *context)
{
    CUgreenCtx green;
    CUresult result = kt_cuda.stream_contexts(stream, context, &green);
    return (result == CUDA_ERROR_NOT_SUPPORTED ? kt_cuda.stream_context(stream, context)
                                               : result) == CUDA_SUCCESS;
}

kt_context *kt_streams_find(kt_stream_cache *cache, CUstream handle, int64_t *id)
{
    uint64_t epoch = kt_streams_epoch;
    kt_handle_slot *slot =
        kt_handle_find(cache->slots, KT_STREAM_SLOTS, handle, kt_stream_scope(handle), epoch);
    unsigned long long number;
    CUcontext context;
    if (!slot->epoch && kt_cuda.stream_id(handle, &number) == CUDA_SUCCESS &&
        context_of(handle, &context)) {
        slot->thing = kt_contexts_meet(context);
        slot->number = number;
        slot->epoch = slot->thing ? epoch : 0;
    }
    if (slot->thing)
        *id = (int64_t)slot->number;
    return slot->thing;
}
