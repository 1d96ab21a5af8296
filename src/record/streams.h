/* Which stream and context a launch goes to. Job's threads. */
#ifndef KT_RECORD_STREAMS_H
#define KT_RECORD_STREAMS_H

#include "record/contexts.h"
#include "record/handles.h"

enum { KT_STREAM_SLOTS = 128 };

typedef struct {
    kt_handle_slot slots[KT_STREAM_SLOTS];
} kt_stream_cache;

extern _Atomic uint64_t kt_streams_epoch;

/* Call before a stream or a context is destroyed. */
static inline void kt_streams_forget(void)
{
    kt_streams_epoch++;
}

/* Fills an empty slot with the stream's kt_context and its id, unless the driver will not say. */
void kt_streams_learn(kt_handle_slot *slot, CUstream handle, uint64_t epoch);

/* The stream must not be capturing: asking for the id of one that is invalidates the capture. */
static inline kt_handle_slot *kt_streams_slot(kt_stream_cache *cache, CUstream handle,
                                              uint64_t epoch)
{
    CUcontext scope = NULL;
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        kt_cuda.context_current(&scope);
    return kt_handle_find(cache->slots, KT_STREAM_SLOTS, handle, scope, epoch);
}

#endif
