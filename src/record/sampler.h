/* Decides which launches get a bracket.
 *
 * While the budget's account is in good credit, all do. As it runs down, the pressure rises, and
 * with it the odds against each launch; so spending settles at what the account earns. The odds
 * are shorter for a stratum (a kernel in one shape) that is new, long or variable. They depend
 * only on the past, and the draw is random, so weighting each timing by its odds is unbiased
 * whatever rhythm the job has. */
#ifndef KT_RECORD_SAMPLER_H
#define KT_RECORD_SAMPLER_H

#include "record/entry.h"

/* Pressure, interest and novelty are in steps, each of which multiplies the odds by sqrt(2). */
enum { KT_STRATA = 1 << 14, KT_MOST_STEPS = 48, KT_NEVER = INT16_MAX };

/* Strata that hash alike share one of these, which costs precision but causes no bias. */
typedef struct {
    _Atomic uint8_t interest;
    _Atomic uint8_t chosen; /* how often; it stops once the novelty has worn off */
} kt_stratum;

enum { KT_NOVEL_CHOICES = 31 };

/* All relaxed: a stale value only makes for other odds, and the weight is what was used. */
typedef struct {
    atomic_int pressure;
    _Atomic uint16_t window; /* the number of the one that is open, or 0 */
    uint8_t novelty[KT_NOVEL_CHOICES + 1];
    uint32_t weights[KT_MOST_STEPS + 1];
    kt_stratum strata[KT_STRATA];
} kt_sampler_state;

extern kt_sampler_state kt_sampler;

typedef struct {
    uint32_t weight; /* it was chosen with odds of 1 in this many; 0 if it was not */
    uint16_t window;
    uint16_t stratum;
} kt_choice;

/* After the budget is opened. */
void kt_sampler_start(void);

/* No launch is chosen from now on. Any thread, and signal handlers. */
void kt_sampler_stop(void);
bool kt_sampler_has_stopped(void);

/* Writer: lets time pass, and opens and closes the windows in which every launch is bracketed. */
void kt_sampler_tick(int64_t now_ns, bool paused);

/* Any thread: pays for a bracket. kt_sampler_review follows any other change to the budget. */
void kt_sampler_pay(kt_choice choice, int64_t cost_ns);
void kt_sampler_review(void);

/* Resolver. */
void kt_sampler_learn(uint16_t stratum, int64_t gpu_ns);

/* SplitMix64; any state will do as a seed. */
static inline uint64_t kt_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* True once in `weight` times. */
static inline bool kt_draw(uint32_t random, uint32_t weight)
{
    return (uint64_t)random * weight <= UINT32_MAX;
}

static inline uint16_t kt_stratum_of(const kt_site *site)
{
    const kt_shape *shape = &site->shape;
    uint64_t hash = site->graph ? site->graph : (uintptr_t)site->kernel;
    hash = hash * 0x9e3779b1 + shape->grid[0] + ((uint64_t)shape->grid[1] << 24) +
           ((uint64_t)shape->grid[2] << 40) + ((uint64_t)shape->block[0] << 52);
    return (uint16_t)((hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 48) % KT_STRATA;
}

/* Job's threads. `favoured` is for collectives and graph launches. */
static inline kt_choice kt_sampler_choose(uint16_t index, bool favoured, uint32_t random)
{
    kt_stratum *stratum = &kt_sampler.strata[index];
    uint8_t chosen = atomic_load_explicit(&stratum->chosen, memory_order_relaxed);
    int steps = atomic_load_explicit(&kt_sampler.pressure, memory_order_relaxed);
    kt_choice choice = {0, 0, index};
    if (steps == KT_NEVER)
        return choice;
    choice.window = atomic_load_explicit(&kt_sampler.window, memory_order_relaxed);
    steps -= atomic_load_explicit(&stratum->interest, memory_order_relaxed) +
             kt_sampler.novelty[chosen] + (favoured ? 4 : 0);
    uint32_t weight = kt_sampler.weights[steps <= 0 || choice.window ? 0
                                         : steps < KT_MOST_STEPS     ? steps
                                                                     : KT_MOST_STEPS];
    if (!kt_draw(random, weight))
        return choice;
    choice.weight = weight;
    if (chosen < KT_NOVEL_CHOICES && !choice.window)
        atomic_store_explicit(&stratum->chosen, (uint8_t)(chosen + 1), memory_order_relaxed);
    return choice;
}

#endif
