/* The way of a launch on the job's thread; the wrappers call these round the real function.
 * Once a thread, a kernel and a stream have been seen, a launch that is not timed takes no lock,
 * allocates nothing and makes no system call; its budget is 100 ns. errno is kept. */
#ifndef KT_RECORD_LAUNCH_H
#define KT_RECORD_LAUNCH_H

#include "record/entry.h"

typedef struct {
    const char *api;
    CUstream stream; /* 0 is the legacy stream: a per-thread variant says CU_STREAM_PER_THREAD */
    CUfunction function;
    kt_shape shape;
    kerntape_kind kind;
    bool programmatic; /* it may start before the kernel ahead of it has ended */

    /* For kt_replay. */
    bool captured, bracketed; /* these two and the context are set by kt_launch_begin */
    uint32_t graph;
    kt_context *context;
    struct kt_listing *listing;
    struct kt_copy *copy; /* at the beginning, one that is to run; at the end, one that did */
} kt_request;

/* A driver call. Call the second only if the first gave true. */
bool kt_launch_begin(kt_request *request);
void kt_launch_end(const kt_request *request, CUresult result);

/* Another interposer may lead one launch through our hooks twice. */
bool kt_launch_is_under_way(void);

/* A runtime call, whose driver call becomes one record with it. Likewise. */
bool kt_runtime_call_begin(const char *api);
void kt_runtime_call_end(kerntape_kind kind, int result);

/* Puts a step, a pause or a resumption on the tape, if there is one. */
void kt_launch_mark(kerntape_kind kind);

#endif
