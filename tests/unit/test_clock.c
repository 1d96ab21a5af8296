#include "unit.h"

#include <pthread.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/gpu_clock.h"

static atomic_bool finished;

static void *tune(void *unused)
{
    for (int round = 0; round < 40; round++) {
        kt_clock_tune();
        usleep(10000);
    }
    finished = true;
    return unused;
}

TEST(the_fast_clock_agrees_with_the_kernels)
{
    pthread_t tuner;
    pthread_create(&tuner, NULL, tune, NULL);
    while (!finished) {
        int64_t before_ns = kt_clock_system_ns(), ours_ns = kt_clock_ns();
        /* Room for NTP, which may change the kernel's rate under us. */
        assert_in_range(ours_ns, before_ns - 50000, kt_clock_system_ns() + 50000);
        usleep(20);
    }
    pthread_join(tuner, NULL);
}

/* A resolver that looks every 4 ms at a GPU whose kernels end about every 200 us. Returns the
 * worst error after the first seconds. */
static int64_t follow(kt_gpu_clock *clock, int64_t from_ns, int64_t seconds, double drift)
{
    int64_t worst_ns = 0;
    for (int64_t now_ns = from_ns; now_ns < from_ns + seconds * KT_SECOND;
         now_ns += 4 * KT_MILLISECOND) {
        int64_t true_offset_ns = (int64_t)((double)now_ns * drift) - 12345678;
        int64_t ended_ns = now_ns - random_below(200000), next_ns = now_ns + random_below(200000);
        kt_gpu_clock_passed(clock, ended_ns - true_offset_ns, now_ns);
        kt_gpu_clock_not_before(clock, next_ns - true_offset_ns, now_ns);
        if (now_ns - from_ns > 3 * KT_SECOND)
            worst_ns = kt_max(worst_ns, llabs(clock->offset_ns - true_offset_ns));
    }
    return worst_ns;
}

TEST(the_gpus_clock_is_followed_as_closely_after_a_month)
{
    const double drifts[] = {-100e-6, -2e-6, 0, 2e-6, 100e-6};
    for (size_t i = 0; i < sizeof drifts / sizeof *drifts; i++) {
        kt_gpu_clock clock = {0};
        assert_in_range(follow(&clock, KT_SECOND, 600, drifts[i]), 0, 60 * KT_MICROSECOND);
        assert_in_range(follow(&clock, KT_SECOND * 86400 * 30, 600, drifts[i]), 0,
                        60 * KT_MICROSECOND);
    }
}

RUN_TESTS(cmocka_unit_test(the_fast_clock_agrees_with_the_kernels),
          cmocka_unit_test(the_gpus_clock_is_followed_as_closely_after_a_month))
