/* The histogram is log-linear. Octave 0 has a bucket for each value below BUCKETS, and every later
 * one splits a doubling into BUCKETS equal parts. Only the octaves in use are allocated. */
#include "analyze/distribution.h"

#include <kerntape/reader.h>

#include "analyze/memory.h"

enum { BUCKET_BITS = 7, BUCKETS = 1 << BUCKET_BITS, OCTAVES = 64 - BUCKET_BITS };

struct kt_sample {
    int64_t value_ns;
    double weight;
};

static void add_to_histogram(double **octaves, int64_t value_ns, double weight)
{
    int octave = value_ns < BUCKETS ? 0 : OCTAVES - __builtin_clzll((uint64_t)value_ns);
    if (!octaves[octave])
        octaves[octave] = XCNEWVEC(double, BUCKETS);
    octaves[octave][(value_ns >> (octave ? octave - 1 : 0)) & (BUCKETS - 1)] += weight;
}

static int64_t middle_ns(int octave, int64_t bucket)
{
    if (octave == 0)
        return bucket;
    int64_t width_ns = INT64_C(1) << (octave - 1);
    return (BUCKETS + bucket) * width_ns + width_ns / 2;
}

/* Samples reach the histogram in batches: one at a time, each would wait for a cache miss. */
static void fold_samples(kt_distribution *distribution)
{
    if (!distribution->octaves)
        distribution->octaves = XCNEWVEC(double *, OCTAVES);
    for (size_t i = 0; i < distribution->sample_count; i++) {
        struct kt_sample sample = distribution->samples[i];
        add_to_histogram(distribution->octaves, sample.value_ns, sample.weight);
    }
    distribution->sample_count = 0;
}

void kt_distribution_add(kt_distribution *distribution, int64_t value_ns, double weight)
{
    if (distribution->sample_count == KT_EXACT_SAMPLES)
        fold_samples(distribution);
    KT_RESERVE(distribution->samples, distribution->sample_capacity,
               distribution->sample_count + 1);
    distribution->samples[distribution->sample_count++] = (struct kt_sample){value_ns, weight};
    if (!distribution->count || value_ns < distribution->min_ns)
        distribution->min_ns = value_ns;
    if (value_ns > distribution->max_ns)
        distribution->max_ns = value_ns;
    distribution->count++;
    distribution->weight += weight;
}

static int by_value(const void *left, const void *right)
{
    const struct kt_sample *a = left, *b = right;
    return (a->value_ns > b->value_ns) - (a->value_ns < b->value_ns);
}

static int64_t search_samples(kt_distribution *distribution, double wanted_weight)
{
    qsort(distribution->samples, distribution->count, sizeof(struct kt_sample), by_value);
    double weight = 0;
    for (size_t i = 0; i < distribution->count; i++)
        if ((weight += distribution->samples[i].weight) >= wanted_weight)
            return distribution->samples[i].value_ns;
    return distribution->max_ns;
}

static int64_t search_histogram(const kt_distribution *distribution, double wanted_weight)
{
    double weight = 0;
    for (int octave = 0; octave < OCTAVES; octave++)
        for (int bucket = 0; distribution->octaves[octave] && bucket < BUCKETS; bucket++)
            if ((weight += distribution->octaves[octave][bucket]) >= wanted_weight)
                return middle_ns(octave, bucket);
    return distribution->max_ns;
}

int64_t kt_distribution_percentile_ns(kt_distribution *distribution, double percent)
{
    if (!distribution->count)
        return KERNTAPE_UNKNOWN;
    /* Dividing last keeps a whole rank, such as 99% of 300, exact. */
    double wanted_weight = percent * distribution->weight / 100;
    if (!distribution->octaves)
        return search_samples(distribution, wanted_weight);
    fold_samples(distribution);
    int64_t value_ns = search_histogram(distribution, wanted_weight);
    if (value_ns < distribution->min_ns)
        return distribution->min_ns;
    return value_ns > distribution->max_ns ? distribution->max_ns : value_ns;
}

void kt_distribution_free(kt_distribution *distribution)
{
    for (int octave = 0; distribution->octaves && octave < OCTAVES; octave++)
        free(distribution->octaves[octave]);
    free(distribution->octaves);
    free(distribution->samples);
}
