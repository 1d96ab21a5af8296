#include "record/sampler.h"

#include "record/budget.h"
#include "record/clock.h"
#include "record/options.h"

/* The account's upper two thirds time everything. Below, a step is a quarter-second's budget. */
enum { FREE_STEPS = 40, CREDIT_STEPS = 60, MOST_INTEREST = 16, FIRST_NOVELTY = 20 };
#define LONGEST_WINDOW_NS KT_SECOND

kt_sampler_state kt_sampler = {.pressure = KT_NEVER};
static atomic_bool stopped;

/* The resolver's own: each stratum's recent durations. */
static struct {
    float mean_ns, variance;
} durations[KT_STRATA];

static int floor_log2(uint64_t value)
{
    return 63 - __builtin_clzll(value | 1);
}

void kt_sampler_start(void)
{
    double weight = 1;
    for (size_t steps = 0; steps <= KT_MOST_STEPS; steps++) {
        kt_sampler.weights[steps] = (uint32_t)(weight + 0.5);
        weight *= 1.4142135623730951;
    }
    for (uint64_t n = 1; n <= KT_NOVEL_CHOICES + 1; n++)
        kt_sampler.novelty[n - 1] = (uint8_t)(FIRST_NOVELTY - floor_log2(n * n * n * n));
    if (kt_option.timing == KT_TIMING_OFF)
        stopped = true;
    kt_sampler_review();
}

void kt_sampler_stop(void)
{
    stopped = true;
    kt_sampler.pressure = KT_NEVER;
}

bool kt_sampler_has_stopped(void)
{
    return stopped;
}

void kt_sampler_review(void)
{
    int64_t credit_ns = kt_budget_credit_ns(KT_FOR_SAMPLES);
    int64_t spent_ns = credit_ns - kt_budget_balance_ns(KT_FOR_SAMPLES);
    int pressure =
        (int)kt_max(0, kt_min(spent_ns * CREDIT_STEPS / credit_ns - FREE_STEPS, KT_NEVER - 1));
    if (kt_sampler.pressure != pressure)
        kt_sampler.pressure = pressure;
    /* Looked at last, so that a stop from another thread is never undone. */
    if (stopped)
        kt_sampler.pressure = KT_NEVER;
    if (kt_sampler.window && (kt_budget_balance_ns(KT_FOR_WINDOWS) <= 0 || kt_budget_is_waived()))
        kt_sampler.window = 0;
}

void kt_sampler_pay(kt_choice choice, int64_t cost_ns)
{
    kt_budget_spend(choice.window ? KT_FOR_WINDOWS : KT_FOR_SAMPLES, cost_ns);
    kt_sampler_review();
}

/* Windows come after a random wait, so that they too are out of step with the job. */
static void run_windows(int64_t now_ns, int64_t elapsed_ns)
{
    static int64_t opened_ns;
    static uint64_t random;
    static uint16_t count;
    if (kt_sampler.window) {
        if (now_ns - opened_ns > LONGEST_WINDOW_NS)
            kt_sampler.window = 0;
        return;
    }
    random += (uint64_t)now_ns;
    if (kt_sampler.pressure > 0 &&
        kt_budget_balance_ns(KT_FOR_WINDOWS) >= kt_budget_credit_ns(KT_FOR_WINDOWS) &&
        (int64_t)(kt_random(&random) % (KT_SECOND / 2)) < elapsed_ns) {
        count = (uint16_t)(count % UINT16_MAX + 1);
        opened_ns = now_ns;
        kt_sampler.window = count;
    }
}

void kt_sampler_tick(int64_t now_ns, bool paused)
{
    static int64_t last_ns;
    int64_t elapsed_ns = last_ns ? kt_max(0, now_ns - last_ns) : 0;
    last_ns = now_ns;
    if (paused)
        return;
    kt_budget_earn(elapsed_ns);
    kt_sampler_review();
    run_windows(now_ns, elapsed_ns);
}

void kt_sampler_learn(uint16_t stratum, int64_t gpu_ns)
{
    float *mean_ns = &durations[stratum].mean_ns, *variance = &durations[stratum].variance;
    float miss_ns = *mean_ns > 0 ? (float)gpu_ns - *mean_ns : 0;
    *mean_ns = *mean_ns > 0 ? *mean_ns + miss_ns / 16 : (float)gpu_ns;
    *variance += (miss_ns * miss_ns - *variance) / 32;
    /* A total is most precise when each stratum is sampled in proportion to its spread. One that
     * has shown none may yet do so, in proportion to its length. 2^22 is about (2 us)^2. */
    float squared_ns = *variance + *mean_ns * *mean_ns / 64;
    int interest = squared_ns < 1e18F ? floor_log2((uint64_t)squared_ns >> 22) : MOST_INTEREST;
    atomic_store_explicit(&kt_sampler.strata[stratum].interest,
                          (uint8_t)kt_min(interest, MOST_INTEREST), memory_order_relaxed);
}
