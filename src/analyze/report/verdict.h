/* Judges one GPU of a tape that has been replayed. Each family of findings has a file. */
#ifndef KT_ANALYZE_REPORT_VERDICT_H
#define KT_ANALYZE_REPORT_VERDICT_H

#include "analyze/report/replay.h"
#include "analyze/report/report.h"
#include "analyze/steps/steps.h"

typedef struct kt_case {
    kt_report *report;
    const kt_replay *replay;
    const kt_board *board;
    const kt_steps *steps;
    kt_judged_gpu *gpu; /* the report's last, with its periods and steps */
    int64_t first_cost_ns;
} kt_case;

/* Fills the rest of `gpu`, and adds its findings to the report. */
void kt_case_judge(kt_case *of);

/* It counts if it costs `percent` of the judged time. */
bool kt_case_is_costly(const kt_case *of, int64_t cost_ns, int percent);
void kt_case_submit(kt_case *of, kt_finding *found, int percent);

/* Whether it is a kernel of this GPU that the filter wants. */
bool kt_case_has_kernel(const kt_case *of, const kt_task *task);

/* Findings on one kernel's different shapes are one. Starts as zeros. */
typedef struct kt_shapes {
    struct kt_shaped *by_kernel;
} kt_shapes;

void kt_shapes_add(kt_shapes *shapes, const kt_finding *found);
void kt_shapes_submit(kt_shapes *shapes, kt_case *of); /* and frees them */

void kt_find_idling(kt_case *of);     /* idling.c */
void kt_find_exposure(kt_case *of);   /* exposure.c */
void kt_find_throttling(kt_case *of); /* clocks.c */
void kt_find_sharing(kt_case *of);    /* clocks.c */
void kt_find_crowding(kt_case *of);   /* beside.c */
void kt_find_poor_grids(kt_case *of); /* grids.c */
void kt_find_slowdown(kt_case *of);   /* slowdown.c; after the others */

#endif
