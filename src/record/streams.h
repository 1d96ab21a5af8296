/* Which stream and context a launch goes to, and whether it is only being captured. Job's threads.
 */
#ifndef KT_RECORD_STREAMS_H
#define KT_RECORD_STREAMS_H

#include "record/contexts.h"
#include "record/handles.h"
#include "record/hot.h"

enum { KT_STREAM_SLOTS = 128 };

typedef struct {
    kt_handle_slot slots[KT_STREAM_SLOTS];
} kt_stream_cache;

extern _Atomic uint64_t kt_streams_epoch;

/* Whether the job has ever begun a capture. Until then, only a launch that is new or may be
 * bracketed asks the driver; so a capture that we missed is counted wrongly, but not harmed. */
extern atomic_bool kt_captures_seen;

/* Call before a stream or a context is destroyed. */
static inline void kt_streams_forget(void)
{
    kt_streams_epoch++;
}

/* The context that gives a default stream its meaning; NULL for any other stream. */
KT_INLINE CUcontext kt_stream_scope(CUstream handle)
{
    CUcontext scope = NULL;
    if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD)
        kt_cuda.context_current(&scope);
    return scope;
}

typedef enum { KT_STREAM_RUNS, KT_STREAM_CAPTURES, KT_STREAM_FAILS } kt_stream_mode;

KT_INLINE kt_stream_mode kt_stream_mode_of(CUstream handle)
{
    CUstreamCaptureStatus capture;
    if (kt_cuda.stream_is_capturing(handle, &capture) != CUDA_SUCCESS)
        return KT_STREAM_FAILS;
    return capture == CU_STREAM_CAPTURE_STATUS_NONE ? KT_STREAM_RUNS : KT_STREAM_CAPTURES;
}

/* Its context and id, or NULL if the driver will not say. The stream must be one that runs: asking
 * for the id of one that captures invalidates the capture. */
kt_context *kt_streams_find(kt_stream_cache *cache, CUstream handle, int64_t *id);

#endif
