/* The way of a launch on the job's thread; the wrappers call these round the real function.
 * Once a thread, a kernel and a stream have been seen, a launch takes no lock and makes no system
 * call. errno is kept. */
#ifndef KT_RECORD_LAUNCH_H
#define KT_RECORD_LAUNCH_H

#include "record/entry.h"

typedef struct {
    const char *api;
    CUfunction function;
    CUgraphExec graph;
    CUstream stream; /* 0 is the legacy stream: a per-thread variant says CU_STREAM_PER_THREAD */
    kerntape_kind kind;
    kt_shape shape;
} kt_request;

/* A driver call. Call the second only if the first gave true. */
bool kt_launch_begin(const kt_request *request);
void kt_launch_end(const kt_request *request, CUresult result);

/* A runtime call, whose driver call becomes one record with it. Likewise. */
bool kt_runtime_call_begin(const char *api);
void kt_runtime_call_end(kerntape_kind kind, int result);

#endif
