/* Places a GPU's times on the host's clock, without giving the GPU any work of its own.
 *
 * Every bracket bounds the offset between the clocks: it did not start before it was queued, did
 * not end before it was last seen unfinished, and had ended when it was seen finished. The
 * estimate is the highest lower bound, lowered as it ages by as much as clocks drift, so it stays
 * true however long the job runs. Resolver only. */
#ifndef KT_RECORD_GPU_CLOCK_H
#define KT_RECORD_GPU_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t offset_ns;  /* host time less GPU time */
    int64_t ceiling_ns; /* the most that the offset can be */
    int64_t as_of_ns;   /* 0 before the first bound */
} kt_gpu_clock;

/* The GPU's `gpu_ns` had passed by the host's `now_ns`. Call this first for each bracket. */
void kt_gpu_clock_passed(kt_gpu_clock *clock, int64_t gpu_ns, int64_t now_ns);

/* The GPU's `gpu_ns` had not yet come at the host's `host_ns`. */
void kt_gpu_clock_not_before(kt_gpu_clock *clock, int64_t gpu_ns, int64_t host_ns);

static inline int64_t kt_gpu_clock_error_ns(const kt_gpu_clock *clock)
{
    return clock->ceiling_ns - clock->offset_ns;
}

#endif
