/* Percentiles of weighted durations in bounded memory: exact up to KT_EXACT_SAMPLES of them, and
 * within 0.4% beyond. */
#ifndef KT_ANALYZE_DISTRIBUTION_H
#define KT_ANALYZE_DISTRIBUTION_H

#include <stddef.h>
#include <stdint.h>

enum { KT_EXACT_SAMPLES = 256 };

/* Starts as zeros. */
typedef struct kt_distribution {
    size_t count;
    double weight;
    int64_t min_ns, max_ns;
    double **octaves; /* the histogram; NULL while `samples` holds them all */
    struct kt_sample *samples;
    size_t sample_count, sample_capacity;
} kt_distribution;

/* `weight` is the number of launches that the sample stands for. Neither is negative. */
void kt_distribution_add(kt_distribution *distribution, int64_t value_ns, double weight);

/* The least value with `percent` of the weight at or below it; KERNTAPE_UNKNOWN with no sample. */
int64_t kt_distribution_percentile_ns(kt_distribution *distribution, double percent);

void kt_distribution_free(kt_distribution *distribution);

#endif
