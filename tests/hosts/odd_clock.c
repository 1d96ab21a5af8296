/* Preloaded, it makes the wall clock jump for this process.
 *   ODD_CLOCK=MS:SECONDS   so long after loading, by so much
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long long jump_at_ms, jump_seconds;

static long long monotonic_ms(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

__attribute__((constructor)) static void plan(void)
{
    char *rest = getenv("ODD_CLOCK");
    jump_at_ms = rest ? monotonic_ms() + strtoll(rest, &rest, 10) : 0;
    jump_seconds = rest ? strtoll(rest + 1, NULL, 10) : 0;
}

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if ((clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE) &&
        monotonic_ms() >= jump_at_ms)
        tp->tv_sec += jump_seconds;
    return result;
}
