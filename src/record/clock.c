#include "record/clock.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The slope is measured over this long, and trusted for as long again. */
#define BASELINE_NS (100 * KT_MILLISECOND)
/* A pair of readings that took longer than this was interrupted. */
#define PAIR_NS 300

kt_clock_line kt_clock;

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

static void publish(uint64_t ticks, int64_t ns, uint64_t ns_per_tick, uint64_t reach_ticks)
{
    /* Sequentially consistent, which keeps these in order; it is no hot path. */
    kt_clock.version++;
    kt_clock.ticks = ticks;
    kt_clock.ns = ns;
    kt_clock.ns_per_tick = ns_per_tick;
    kt_clock.reach_ticks = reach_ticks;
    kt_clock.version++;
}

void kt_clock_tune(void)
{
    static enum { UNCHECKED, USABLE, UNUSABLE } counter;
    static uint64_t base_ticks, ns_per_tick, reach_ticks;
    static int64_t base_ns;
    if (counter == UNCHECKED)
        counter = kernel_trusts_counter() ? USABLE : UNUSABLE;
    if (counter == UNUSABLE)
        return;

    kt_clock_system_ns(); /* warms the caches for the pair */
    int64_t before = kt_clock_system_ns();
    uint64_t ticks = kt_clock_ticks();
    int64_t span = kt_clock_system_ns() - before;
    if (span > PAIR_NS)
        return;
    int64_t ns = before + span / 2;
    if (ns - base_ns >= BASELINE_NS) {
        /* After a suspend or a long stall the baseline says nothing of the present slope. */
        bool sound = base_ns && ticks > base_ticks && ns - base_ns < 10 * BASELINE_NS;
        reach_ticks = sound ? ticks - base_ticks : 0;
        ns_per_tick = sound ? ((uint64_t)(ns - base_ns) << KT_CLOCK_SHIFT) / reach_ticks : 0;
        base_ticks = ticks;
        base_ns = ns;
    }
    publish(ticks, ns, ns_per_tick, reach_ticks);
}
