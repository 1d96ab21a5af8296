/* A tape's training or decoding steps, found in one pass over its records:
 *
 *     kt_step_finder *finder = kt_step_finder_new(filter);
 *     kt_step_finder_add(finder, record);     for every record, unfiltered, in the reader's order
 *     kt_steps steps;
 *     kt_step_finder_finish(finder, &steps);  at the tape's end
 *     kt_steps_free(&steps);
 *
 * A finder takes about 60 MB at most, however long the tape. Every step counts in the summary, but
 * only the first KT_MOST_STEP_ROWS rows are kept. All times are the host's. */
#ifndef KT_ANALYZE_STEPS_STEPS_H
#define KT_ANALYZE_STEPS_STEPS_H

#include "analyze/filter.h"

enum { KT_MOST_STEP_ROWS = 1 << 18, KT_SLOWEST_STEPS = 32 };

typedef enum kt_step_phase {
    KT_PHASE_SET_UP, /* no step: what comes before the first */
    KT_PHASE_WARM_UP,
    KT_PHASE_STEADY,
    KT_PHASE_INCOMPLETE, /* it holds a pause, a loss or damage, or the tape ends in it */
    KT_PHASE_OTHER,      /* no step: an evaluation, say, or what follows the last */
} kt_step_phase;

typedef enum kt_step_source {
    KT_STEPS_NONE,
    KT_STEPS_SEQUENCE,
    KT_STEPS_MARKS,
    KT_STEPS_RANGE,
} kt_step_source;

/* A step, or a stretch outside the steps. It holds the records that start in it. */
typedef struct kt_step {
    int64_t number;           /* from 1; 0 if it is no step */
    int64_t start_ns, end_ns; /* since the Unix epoch; `end_ns` itself is outside */
    int64_t launches;         /* of kernels and of whole graphs */
    int64_t wait_ns;          /* in syncs and in copies to the host */
    int64_t excess_ns;        /* above 0, it is a slow step, and took so much more than usual */
    kt_step_phase phase;
} kt_step;

/* The steady steps took one time up to a point, and another from there to the end. */
typedef struct kt_pace_change {
    int64_t step; /* the first at the new pace; 0 if there was no change */
    int64_t steps_after;
    int64_t before_ns, after_ns; /* medians */
} kt_pace_change;

/* Zeros are a tape without steps. */
typedef struct kt_steps {
    kt_step_source source;
    char range[64];      /* the name of the first NVTX range that was taken for a step */
    const char *closing; /* of a sequence: "optimizer", "sync" or "repeat", after which steps end */
    bool runs_ahead;     /* most steps never wait for the GPU, so only their mean is its pace */

    int64_t count;   /* of all steps */
    int64_t warm_up; /* the steps from 1 to this */
    int64_t steady, incomplete;
    int64_t start_ns, steady_start_ns, end_ns; /* of the first step, first steady one, and last */
    int64_t warm_up_ns, steady_ns;             /* sums */
    int64_t steady_launches;
    int64_t median_ns, p10_ns, p90_ns, max_ns; /* of the steady ones; 0 without any */
    int64_t others, other_ns;                  /* stretches with launches between two steps */

    int64_t slow, slow_ns;                  /* steady steps, and the sum of their excess */
    int64_t period;                         /* above 0, slow steps recur after so many... */
    int64_t period_steps, period_excess_ns; /* ...and these are the ones that do */
    kt_step slowest[KT_SLOWEST_STEPS];      /* of the slow ones, the worst first */
    size_t slowest_count;
    kt_pace_change change;

    /* In order of time. If the filter names steps, only those are here. */
    kt_step *rows;
    size_t row_count;
    int64_t rows_left_out;
    kt_spans wanted; /* when the steps that the filter names ran; empty if it names none */
} kt_steps;

typedef struct kt_step_finder kt_step_finder;

/* Of `filter`, which must outlast it, it uses `step_range` and `steps`. */
kt_step_finder *kt_step_finder_new(const kt_filter *filter);

void kt_step_finder_add(kt_step_finder *finder, const kerntape_record *record);

/* Either frees the finder. */
void kt_step_finder_finish(kt_step_finder *finder, kt_steps *steps);
void kt_step_finder_discard(kt_step_finder *finder);

/* The row that holds a point in time, or NULL. */
const kt_step *kt_steps_at(const kt_steps *steps, int64_t at_ns);

/* What a change to a slower pace cost, or 0. */
int64_t kt_slowdown_ns(const kt_steps *steps);

/* Leaves the summary, which holds no memory. */
void kt_steps_free_rows(kt_steps *steps);

void kt_steps_free(kt_steps *steps);

/* Words for CSV and JSON, such as "warm_up" and "sequence". */
const char *kt_step_phase_name(kt_step_phase phase);
const char *kt_step_source_name(kt_step_source source);

#endif
