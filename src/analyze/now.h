/* The system's clocks, in nanoseconds. */
#ifndef KT_ANALYZE_NOW_H
#define KT_ANALYZE_NOW_H

#include <stdint.h>
#include <time.h>

static inline int64_t kt_now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* For a call that waits. `ns` is not negative. */
#define KT_WAIT_OF(ns) (&(struct timespec){(ns) / 1000000000, (ns) % 1000000000})

#endif
