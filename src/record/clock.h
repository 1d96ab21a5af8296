/* The host's clock: CLOCK_MONOTONIC in nanoseconds. Where the kernel itself trusts the processor's
 * counter, each thread reads that, at half the cost, and asks the kernel only every few
 * milliseconds. Any thread, and signal handlers. */
#ifndef KT_RECORD_CLOCK_H
#define KT_RECORD_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>

#include "record/hot.h"

#define KT_MICROSECOND INT64_C(1000)
#define KT_MILLISECOND INT64_C(1000000)
#define KT_SECOND INT64_C(1000000000)

/* A straight line from the counter to the clock. */
typedef struct {
    uint64_t ticks;
    int64_t ns;
    uint32_t ns_per_tick; /* in 2^-24 */
    uint32_t reach_ticks; /* how far past `ticks` it may be used */
} kt_clock_line;

extern KT_THREAD_LOCAL kt_clock_line kt_this_clock;
enum { KT_CLOCK_SHIFT = 24 };

int64_t kt_clock_system_ns(void);

/* The same, and draws the thread's line anew. */
KT_COLD int64_t kt_clock_redraw_ns(void);

/* What to add to our times to get nanoseconds since the Unix epoch, as of now. */
int64_t kt_clock_epoch_ns(void);

/* Measures the counter's rate. One thread calls it, many times a second. */
void kt_clock_tune(void);

KT_INLINE uint64_t kt_clock_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* Two readings can be out of order by some tens of nanoseconds: subtract with kt_clock_since. */
KT_INLINE int64_t kt_clock_ns(void)
{
    uint64_t ticks = kt_clock_ticks() - kt_this_clock.ticks;
    if (KT_UNLIKELY(ticks >= kt_this_clock.reach_ticks))
        return kt_clock_redraw_ns();
    return kt_this_clock.ns + (int64_t)(ticks * kt_this_clock.ns_per_tick >> KT_CLOCK_SHIFT);
}

static inline int64_t kt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t kt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

KT_INLINE int64_t kt_clock_since(int64_t start_ns)
{
    return kt_max(0, kt_clock_ns() - start_ns);
}

#endif
