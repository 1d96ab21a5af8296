/* How long were one tape's GPUs busy, if not every launch was timed?
 *
 * Scattered timings give the sum of the launches' times, but not how much they overlapped. That
 * comes from the windows, in which every launch was bracketed. */
#ifndef KT_ANALYZE_TIMELINE_H
#define KT_ANALYZE_TIMELINE_H

#include "analyze/busy.h"
#include "analyze/estimate.h"

/* Starts as zeros. */
typedef struct kt_timeline {
    kt_busy timed, window;
    int64_t device, stream; /* of the first launch */
    bool any, many_streams;
    uint32_t window_number;
    int64_t window_launches, window_sum_ns;
    int64_t windows;
    double sum_ns, busy_ns, overlap_squares; /* over the windows that have ended */
} kt_timeline;

/* Each figure is a sum over the devices. */
typedef struct kt_gpu_time {
    int64_t devices;
    int64_t busy_ns, margin_ns;
    int64_t span_ns;
    int64_t windows;
    bool estimated;
    bool at_least; /* it is a lower bound */
} kt_gpu_time;

/* A launch that ran; not a kernel inside a graph. */
void kt_timeline_add(kt_timeline *timeline, const kerntape_record *launch);

/* `sum` is of the same launches. Leaves `timeline` as it started. */
kt_gpu_time kt_timeline_finish(kt_timeline *timeline, const kt_sum *sum);

#endif
