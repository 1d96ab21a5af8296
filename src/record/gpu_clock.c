#include "record/gpu_clock.h"

#include "record/clock.h"

/* 20 ppm. Clocks that drift faster are still followed, by the opposite bound. */
#define DRIFT_DIVISOR 50000
/* Bounds older than this tell less than a fresh one, and may come from before a suspend. */
#define FORGET_NS (2 * KT_SECOND)

void kt_gpu_clock_passed(kt_gpu_clock *clock, int64_t gpu_ns, int64_t now_ns)
{
    int64_t bound_ns = now_ns - gpu_ns;
    if (!clock->as_of_ns || now_ns - clock->as_of_ns > FORGET_NS) {
        *clock = (kt_gpu_clock){INT64_MIN / 2, bound_ns, now_ns};
        return;
    }
    int64_t drift_ns = kt_max(0, now_ns - clock->as_of_ns) / DRIFT_DIVISOR;
    clock->as_of_ns += drift_ns * DRIFT_DIVISOR; /* the remainder counts next time */
    clock->ceiling_ns = kt_min(clock->ceiling_ns + drift_ns, bound_ns);
    clock->offset_ns = kt_min(clock->offset_ns - drift_ns, clock->ceiling_ns);
}

void kt_gpu_clock_not_before(kt_gpu_clock *clock, int64_t gpu_ns, int64_t host_ns)
{
    int64_t age_ns = kt_max(0, clock->as_of_ns - host_ns);
    clock->offset_ns = kt_max(clock->offset_ns, host_ns - gpu_ns - age_ns / DRIFT_DIVISOR);
    clock->ceiling_ns = kt_max(clock->ceiling_ns, clock->offset_ns);
}
