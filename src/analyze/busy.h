/* How long were the GPUs of one tape busy? It is the length of the union of the launches' GPU
 * intervals on each device, in bounded memory, from intervals that come only roughly in order. */
#ifndef KT_ANALYZE_BUSY_H
#define KT_ANALYZE_BUSY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
typedef struct kt_busy {
    struct kt_lane *lanes, *latest;
    struct kt_interval *scratch;
    size_t scratch_capacity;
    bool clipped;
} kt_busy;

/* Each figure is a sum over the devices. */
typedef struct kt_busy_time {
    int64_t devices;
    int64_t busy_ns;
    int64_t span_ns; /* from the first start to the last end */
    bool clipped;    /* an interval came too late to count in full: `busy_ns` is a lower bound */
} kt_busy_time;

/* Neither time is negative. */
void kt_busy_add(kt_busy *busy, int64_t device, int64_t start_ns, int64_t duration_ns);

/* Gives the answer, and leaves `busy` as it started. */
kt_busy_time kt_busy_finish(kt_busy *busy);

#endif
