/* How long a running process's steps take. It goes by the same marks, ranges and patterns as
 * `steps`, but keeps calls only while it learns a pattern, and measures from one step's anchor to
 * the next one's. */
#ifndef KT_ANALYZE_LIVE_PACE_H
#define KT_ANALYZE_LIVE_PACE_H

#include "analyze/steps/pattern.h"
#include "analyze/steps/steps.h"

enum { KT_RECENT_STEPS = 32 };

/* What processes share, since learning takes time and memory. Starts as zeros. */
typedef struct kt_school {
    size_t rooms;       /* how many keep a long stretch of calls from one reading to the next */
    kt_pattern pattern; /* the latest that an optimizer confirmed, which may fit others too */
} kt_school;

/* Starts as zeros, but for `school`. */
typedef struct kt_pace {
    kt_school *school;
    kt_step_source source;
    int64_t steps; /* never goes down, though a new pattern may overrule an old one */
    int64_t counted_ns;
    int64_t recent_ns[KT_RECENT_STEPS];
    size_t strides;      /* how many were put there */
    size_t waits;        /* for the GPU, since the first of those began */
    int64_t boundary_ns; /* the latest; 0 if launches are missing since */
    int64_t first_ns;    /* where the first of the strides began */
    size_t range_depth;

    kt_event *events;
    size_t count, capacity;
    size_t scanned;     /* those are kept only to learn from */
    int64_t horizon_ns; /* of the latest that was scanned */
    kt_pattern pattern;
    kt_trail trail;
    size_t anchors, after_anchor; /* how many are among the events, and where the latest ends */
    size_t since_anchor, excused; /* launches, and how many more than usual there may be */
    bool learnt, has_room, saw_optimizer, knew_optimizer;
    size_t tried;      /* events at the latest try to learn */
    int64_t learnt_ns; /* when the latest lesson ended */
} kt_pace;

/* Any record, in its place. `kernel_symbol` counts for a kernel, and `step_range` may be NULL. */
void kt_pace_add(kt_pace *pace, const kerntape_record *record, uint32_t kernel_symbol,
                 const char *step_range);

/* At the end of what there is to read. */
void kt_pace_rest(kt_pace *pace, int64_t now_ns);

/* When the warm-up ended, or INT64_MAX if it is not known to have. */
int64_t kt_pace_steady_ns(const kt_pace *pace);

/* The mean of the latest steps, or KERNTAPE_UNKNOWN. Warm-up counts only if there is no other. */
int64_t kt_pace_step_ns(const kt_pace *pace);

/* Frees its calls, and keeps its figures. */
void kt_pace_release(kt_pace *pace);

#endif
