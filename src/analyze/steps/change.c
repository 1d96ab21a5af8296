#include "analyze/steps/change.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

enum {
    MOST_SAMPLED = 1 << 12,
    LEAST_ON_A_SIDE = 8,
    END_PARTS = 20, /* each end of the run is one of so many */
    PART_OF_STRAYS = 10,
};

typedef struct kt_paced_step paced_step;

typedef struct {
    int64_t median_ns, margin_ns;
} pace;

int64_t kt_slow_margin_ns(kt_distribution *durations)
{
    int64_t median_ns = kt_distribution_percentile_ns(durations, 50);
    int64_t spread_ns = median_ns - kt_distribution_percentile_ns(durations, 25);
    return kt_greater(median_ns / 4, kt_round(6 * (double)spread_ns));
}

void kt_step_sample_add(kt_step_sample *sample, const kt_step *steady)
{
    if (sample->seen++ % (INT64_C(1) << sample->halvings))
        return;
    if (sample->count == MOST_SAMPLED) {
        sample->count /= 2;
        sample->halvings++;
        for (size_t i = 0; i < sample->count; i++)
            sample->items[i] = sample->items[2 * i];
    }
    KT_RESERVE(sample->items, sample->capacity, sample->count + 1);
    sample->items[sample->count++] =
        (paced_step){steady->number, steady->end_ns - steady->start_ns};
}

static pace pace_of(const paced_step *steps, size_t count)
{
    kt_distribution durations = {0};
    for (size_t i = 0; i < count; i++)
        kt_distribution_add(&durations, steps[i].duration_ns, 1);
    pace found = {kt_distribution_percentile_ns(&durations, 50), kt_slow_margin_ns(&durations)};
    kt_distribution_free(&durations);
    return found;
}

/* The place that leaves the fewest steps on the wrong side of halfway between the run's two ends,
 * or 0 if a side would still have many. */
static size_t find_split(const paced_step *steps, size_t count)
{
    size_t end = count / END_PARTS > LEAST_ON_A_SIDE ? count / END_PARTS : LEAST_ON_A_SIDE;
    int64_t first_ns = pace_of(steps, end).median_ns;
    int64_t last_ns = pace_of(steps + count - end, end).median_ns;
    int64_t halfway_ns = first_ns + (last_ns - first_ns) / 2;
    size_t split = 0, late = 0, late_before = 0; /* steps that are like the last ones */
    for (size_t i = 0; i < count; i++) {
        late += (steps[i].duration_ns > halfway_ns) == (last_ns > first_ns);
        if (i + 1 + 2 * late_before > split + 2 * late) {
            split = i + 1;
            late_before = late;
        }
    }
    size_t after = count - split, early_after = after - (late - late_before);
    bool is_clean = PART_OF_STRAYS * late_before <= split && PART_OF_STRAYS * early_after <= after;
    return is_clean && split >= end && after >= end ? split : 0;
}

kt_pace_change kt_pace_change_of(const kt_step_sample *sample)
{
    size_t count = sample->count;
    size_t split = count / 2 >= LEAST_ON_A_SIDE ? find_split(sample->items, count) : 0;
    if (!split)
        return (kt_pace_change){0};
    pace before = pace_of(sample->items, split);
    pace after = pace_of(sample->items + split, count - split);
    /* Steps that grow gradually, as in decoding, have a spread that keeps them inside this. */
    int64_t margin_ns = after.median_ns > before.median_ns ? before.margin_ns : after.margin_ns;
    if (llabs(after.median_ns - before.median_ns) <= margin_ns)
        return (kt_pace_change){0};
    return (kt_pace_change){.step = sample->items[split].number,
                            .steps_after = sample->seen - ((int64_t)split << sample->halvings),
                            .before_ns = before.median_ns,
                            .after_ns = after.median_ns};
}
