/* The host's clock: CLOCK_MONOTONIC in nanoseconds, read from the processor's counter where the
 * kernel does the same, which halves the cost. Any thread, and signal handlers. */
#ifndef KT_RECORD_CLOCK_H
#define KT_RECORD_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>

#define KT_MICROSECOND INT64_C(1000)
#define KT_MILLISECOND INT64_C(1000000)
#define KT_SECOND INT64_C(1000000000)

/* A straight line from the counter to the clock, behind a sequence lock. */
typedef struct {
    _Atomic uint64_t version; /* odd while it changes */
    _Atomic uint64_t ticks;
    _Atomic int64_t ns;
    _Atomic uint64_t ns_per_tick; /* in 2^-24; 0 until known */
    _Atomic uint64_t reach_ticks; /* how far past `ticks` it may be used */
} kt_clock_line;

extern kt_clock_line kt_clock;
enum { KT_CLOCK_SHIFT = 24 };

int64_t kt_clock_system_ns(void);

/* What to add to our times to get nanoseconds since the Unix epoch, as of now. */
int64_t kt_clock_epoch_ns(void);

/* Keeps the line true to the kernel's clock. One thread calls it, many times a second. */
void kt_clock_tune(void);

static inline uint64_t kt_clock_ticks(void)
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
static inline int64_t kt_clock_ns(void)
{
    /* Acquire throughout: each load stays before the second look at the version. */
    uint64_t version = atomic_load_explicit(&kt_clock.version, memory_order_acquire);
    uint64_t ticks = kt_clock_ticks() - atomic_load_explicit(&kt_clock.ticks, memory_order_acquire);
    int64_t ns = atomic_load_explicit(&kt_clock.ns, memory_order_acquire);
    uint64_t slope = atomic_load_explicit(&kt_clock.ns_per_tick, memory_order_acquire);
    uint64_t reach = atomic_load_explicit(&kt_clock.reach_ticks, memory_order_acquire);
    if (__builtin_expect(ticks >= reach || (version & 1) ||
                             version !=
                                 atomic_load_explicit(&kt_clock.version, memory_order_relaxed),
                         0))
        return kt_clock_system_ns();
    return ns + (int64_t)(ticks * slope >> KT_CLOCK_SHIFT);
}

static inline int64_t kt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t kt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t kt_clock_since(int64_t start_ns)
{
    return kt_max(0, kt_clock_ns() - start_ns);
}

#endif
