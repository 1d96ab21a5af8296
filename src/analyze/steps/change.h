/* Did the steps become slower or faster at one point, and stay so? Slow steps are those above the
 * median, which follows such a change, so they do not show it. */
#ifndef KT_ANALYZE_STEPS_CHANGE_H
#define KT_ANALYZE_STEPS_CHANGE_H

#include "analyze/distribution.h"
#include "analyze/steps/steps.h"

/* Steady steps at even distances, which double whenever it is full. Starts as zeros. */
typedef struct kt_step_sample {
    struct kt_paced_step {
        int64_t number, duration_ns;
    } * items;
    size_t count, capacity;
    int64_t seen;
    unsigned halvings;
} kt_step_sample;

/* How far above the median a step is slow. The spread is that of the faster half, which holds even
 * if every third step is slow. */
int64_t kt_slow_margin_ns(kt_distribution *durations);

void kt_step_sample_add(kt_step_sample *sample, const kt_step *steady);

/* Zeros if there is none. */
kt_pace_change kt_pace_change_of(const kt_step_sample *sample);

#endif
