/* All that is gathered of one side of a comparison. */
#ifndef KT_ANALYZE_DIFF_SIDE_H
#define KT_ANALYZE_DIFF_SIDE_H

#include "analyze/diff/setup.h"
#include "analyze/diff/wall.h"
#include "analyze/memory.h"
#include "analyze/scan.h"

/* No padding, so these compare as bytes. */
typedef struct kt_launch_shape {
    uint32_t grid[3], block[3], cluster[3], shared_bytes;
} kt_launch_shape;

/* A kernel's launches in one shape. */
typedef struct kt_shaped {
    struct {
        const kt_name *name;
        kt_launch_shape shape;
        uint32_t in_graph, listed; /* the latter is a graph whose kernels are here too */
    } key;
    bool of_nccl;
    kt_sum sums[2];                 /* by phase, as in kt_wall_times */
    double weight, sum_ns, squares; /* of the timed ones, by the launches that they stand for */
    double rough_ns; /* of a graph, which may only ever be timed roughly: the latest */
    UT_hash_handle hh;
} kt_shaped;

/* Starts as zeros, but for `scan` and `plans`. The figures are sums over the processes. */
typedef struct kt_side {
    const kt_scan *scan;
    kt_step_plans plans;
    int64_t processes; /* that launched */
    int64_t with_steps, steps, steps_in_bin[KT_BINS];
    int64_t launches[2]; /* by phase */
    int64_t with_start;
    double before_cuda_ns;
    kt_wall_times times;
    kt_shaped *shapes;
    kt_setup setup;

    struct kt_gathering *process; /* the one being read */
    size_t sources;
} kt_side;

kt_analysis kt_side_analysis(kt_side *side);

/* Call it after the scan. Graphs whose kernels the filter left out then count for themselves. */
void kt_side_finish(kt_side *side);

/* In its steady steps, or in all of its time. */
kt_sum kt_shaped_sum(const kt_shaped *shaped, bool per_step);

/* What a sum is divided by: the number of steady steps, or of processes. At least 1. */
double kt_side_units(const kt_side *side, bool per_step);

/* The steady steps of a process, on average. */
double kt_side_steps_each(const kt_side *side);

void kt_side_free(kt_side *side);

#endif
