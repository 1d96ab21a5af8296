/* The CUDA contexts that the job launches in, and the handshake that keeps the resolver out of one
 * while the job destroys it. A kt_context is never freed, so a pointer to it is always safe. */
#ifndef KT_RECORD_CONTEXTS_H
#define KT_RECORD_CONTEXTS_H

#include <stdatomic.h>

#include "record/calibration.h"
#include "record/gpu_clock.h"

typedef struct kt_context {
    CUcontext handle;
    unsigned long long id; /* handles are reused, and ids are not */
    CUdevice device;
    atomic_bool gone;
    atomic_int holds;     /* threads that are about to destroy it, or might */
    atomic_bool visited;  /* the resolver is making calls with its handles */
    atomic_int unsettled; /* brackets that the resolver has yet to finish */
    _Atomic(struct kt_context *) next;
    struct kt_context *next_buried;

    /* Set by the first thread that times a launch in it, and ready once `prepared`. */
    _Atomic int64_t preparing_since_ns;
    atomic_bool prepared;
    const struct kt_marks *marks; /* NULL if its launches cannot be timed */
    kt_instruments instruments;
    kt_calibration calibration;
    _Atomic int64_t gateless_until_ns;

    /* The resolver's own. Events give only differences, as floats, so they are measured from a
     * recent one whose place on an unbroken GPU time line is known. */
    CUevent anchor;
    int64_t anchor_ns;
    kt_gpu_clock clock;
    int expiries; /* a running score of gates that expired */
} kt_context;

/* Job's threads: the record of a live context, made on first sight. NULL if that fails. */
kt_context *kt_contexts_meet(CUcontext handle);

/* The contexts that are not gone, by `next`. Any thread, and signal handlers. */
kt_context *kt_contexts_first(void);

/* Marks it gone. Its events and modules died with it. */
void kt_context_bury(kt_context *context);

/* Resolver: while this holds, the context cannot be destroyed. Leave only if it succeeds. */
bool kt_context_visit(kt_context *context);
void kt_context_leave(kt_context *context);

/* Resolver, after each driver call of a visit: a call can block for longer than the job will wait,
 * so from here on the handles and the mapped memory may be dead. */
static inline bool kt_context_is_recalled(const kt_context *context)
{
    return context->holds || context->gone;
}

/* Keeps the resolver out from now on, and waits until it has left or the deadline passes. */
void kt_context_hold(kt_context *context, int64_t deadline_ns);
void kt_context_release(kt_context *context);

#endif
