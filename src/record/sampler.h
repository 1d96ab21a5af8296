/* Decides which launches get a bracket. */
#ifndef KT_RECORD_SAMPLER_H
#define KT_RECORD_SAMPLER_H

#include <stdatomic.h>

#include "record/options.h"

extern atomic_bool kt_sampler_stopped;

/* No launch is timed from now on. Any thread. */
static inline void kt_sampler_stop(void)
{
    kt_sampler_stopped = true;
}

static inline bool kt_sampler_wants(void)
{
    return kt_option.timing != KT_TIMING_OFF &&
           !atomic_load_explicit(&kt_sampler_stopped, memory_order_relaxed);
}

#endif
