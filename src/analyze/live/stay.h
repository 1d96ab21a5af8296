/* How long a process has lately stayed in some of NCCL's operations. It goes by recent timings
 * alone, since one wait at start-up can outweigh hours of them. */
#ifndef KT_ANALYZE_LIVE_STAY_H
#define KT_ANALYZE_LIVE_STAY_H

#include "analyze/estimate.h"

/* Operations of one class take about as long. Those that graphs replay have one of their own. */
enum { KT_DIRECT_CLASSES = 16, KT_REPLAYED_CLASS = KT_DIRECT_CLASSES, KT_CLASSES };

/* Starts as zeros. It is marked as a trend is. */
typedef struct kt_stay {
    struct kt_stay_class {
        kt_timings newer, older;
        double mean_ns; /* of the last timings that were dropped */
    } classes[KT_CLASSES];
    bool has_time;
} kt_stay;

/* These add up, and start as zeros. */
typedef struct kt_recent_stay {
    double ns, square; /* the second, of its 95% margin */
    double launches, timed;
    bool has_time;
    bool hidden; /* some of it was in graphs that are timed only as a whole */
} kt_recent_stay;

/* A kernel, with its outcome. */
void kt_stay_add(kt_stay *stay, size_t class, const kerntape_record *launch);

void kt_stay_mark(kt_stay *stay);

kt_recent_stay kt_stay_lately(const kt_stay *stay);
void kt_recent_stay_add(kt_recent_stay *sum, kt_recent_stay more);

/* Or KERNTAPE_UNKNOWN. */
int64_t kt_recent_stay_ns(kt_recent_stay sum);

#endif
