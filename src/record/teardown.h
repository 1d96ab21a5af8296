/* Reads what can still be read before the job destroys a context, and keeps the resolver away from
 * dead handles afterwards. Every wait is bounded. */
#ifndef KT_RECORD_TEARDOWN_H
#define KT_RECORD_TEARDOWN_H

#include "record/contexts.h"

enum { KT_TEARDOWN_CONTEXTS = 256 };

typedef struct {
    size_t count;
    bool unsure; /* which of them the call ends, so that none may be asked about afterwards */
    struct {
        kt_context *context;
        bool doomed; /* if the call fails after all, the context is simply met anew */
    } held[KT_TEARDOWN_CONTEXTS];
} kt_teardown;

/* One of these before the job's call, and kt_teardown_end, which returns its result, after it.
 * Dropping a reference, as cuDevicePrimaryCtxRelease does, is not `certain`. */
void kt_teardown_context(kt_teardown *teardown, CUcontext handle);
void kt_teardown_green_context(kt_teardown *teardown, CUgreenCtx handle);
void kt_teardown_device(kt_teardown *teardown, CUdevice device, bool certain);
CUresult kt_teardown_end(kt_teardown *teardown, CUresult result);

/* For all contexts and for good, as the process ends. Safe in a signal handler. */
void kt_teardown_process(void);

#endif
