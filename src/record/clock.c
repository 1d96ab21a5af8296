#include "record/clock.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The counter's rate is measured over this long, which makes it good to a few parts in a million.
 */
#define BASELINE_NS (100 * KT_MILLISECOND)
#define REACH_NS (10 * KT_MILLISECOND)
/* A pair of readings that took longer than this was interrupted. */
#define PAIR_NS 500

KT_THREAD_LOCAL kt_clock_line kt_this_clock;
static _Atomic uint32_t ns_per_tick; /* 0 while the counter cannot be used */

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * KT_SECOND + now.tv_nsec;
}

int64_t kt_clock_system_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t kt_clock_epoch_ns(void)
{
    int64_t best_span = INT64_MAX, best = 0;
    for (int attempt = 0; attempt < 4; attempt++) {
        int64_t before = kt_clock_system_ns();
        int64_t wall = read_ns(CLOCK_REALTIME);
        int64_t span = kt_clock_system_ns() - before;
        if (span < best_span) {
            best_span = span;
            best = wall - before - span / 2;
        }
    }
    return best;
}

/* The kernel picks the counter only if it is steady, and equal on all cores. */
static bool kernel_trusts_counter(void)
{
    char source[32] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, source, sizeof source - 1);
    close(fd);
    return length > 0 && (!strcmp(source, "tsc\n") || !strcmp(source, "arch_sys_counter\n"));
}

/* The clock and the counter at one moment; false if the thread was interrupted between them. */
static bool read_pair(int64_t *ns, uint64_t *ticks)
{
    int64_t before_ns = kt_clock_system_ns();
    *ticks = kt_clock_ticks();
    int64_t span_ns = kt_clock_system_ns() - before_ns;
    *ns = before_ns + span_ns / 2;
    return span_ns <= PAIR_NS;
}

int64_t kt_clock_redraw_ns(void)
{
    kt_clock_line line = {.ns_per_tick = ns_per_tick};
    if (!line.ns_per_tick || !read_pair(&line.ns, &line.ticks))
        return kt_clock_system_ns();
    /* A signal handler that comes in between finds a line with no reach. */
    kt_this_clock.reach_ticks = 0;
    atomic_signal_fence(memory_order_seq_cst);
    kt_this_clock = line;
    atomic_signal_fence(memory_order_seq_cst);
    kt_this_clock.reach_ticks =
        (uint32_t)kt_min((REACH_NS << KT_CLOCK_SHIFT) / line.ns_per_tick, UINT32_MAX);
    return line.ns;
}

void kt_clock_tune(void)
{
    static enum { UNCHECKED, USABLE, UNUSABLE } counter;
    static uint64_t base_ticks;
    static int64_t base_ns;
    if (counter == UNCHECKED)
        counter = kernel_trusts_counter() ? USABLE : UNUSABLE;
    int64_t ns;
    uint64_t ticks;
    if (counter == UNUSABLE || kt_clock_system_ns() - base_ns < BASELINE_NS ||
        !read_pair(&ns, &ticks))
        return;
    /* After a suspend or a long stall the baseline says nothing of the present rate. */
    bool sound = base_ns && ticks > base_ticks && ns - base_ns < 10 * BASELINE_NS;
    uint64_t rate = sound ? ((uint64_t)(ns - base_ns) << KT_CLOCK_SHIFT) / (ticks - base_ticks) : 0;
    ns_per_tick = rate <= UINT32_MAX ? (uint32_t)rate : 0;
    base_ticks = ticks;
    base_ns = ns;
}
