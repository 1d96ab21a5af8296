/* What did a group of launches take in all, when only some of them may have been timed? */
#ifndef KT_ANALYZE_ESTIMATE_H
#define KT_ANALYZE_ESTIMATE_H

#include <stdint.h>

/* The timed launches. Starts as zeros. */
typedef struct kt_timings {
    int64_t count;
    int64_t sum_ns;
    int64_t first_ns;
    double squares; /* of the distances from the first, which keeps the variance precise */
} kt_timings;

/* A figure that cannot be given is KERNTAPE_UNKNOWN. */
typedef struct kt_estimate {
    int64_t mean_ns;
    int64_t total_ns;
    int64_t low_ns, high_ns; /* its 95% interval */
} kt_estimate;

void kt_timings_add(kt_timings *timings, int64_t gpu_ns);

/* Takes the timed launches for a simple random sample of all `launches`. */
kt_estimate kt_estimate_total(const kt_timings *timings, int64_t launches);

#endif
