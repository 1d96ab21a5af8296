/* Follows the waits to their ends, and gives the findings and the outcome. It also marks the
 * processes of which more should be read. */
#ifndef KT_ANALYZE_HANG_VERDICTS_H
#define KT_ANALYZE_HANG_VERDICTS_H

#include "analyze/hang/plight.h"

/* What the files that give verdicts share. */
typedef struct kt_bench {
    kt_hang *hang;
    kt_waits waits;
    kt_plight *plights; /* for each witness */
} kt_bench;

/* A rank that goes on working, or a stall with no cause in sight, is given so many times longer. */
enum { KT_PATIENCE = 12 };

void kt_verdicts_give(kt_hang *hang);
void kt_verdicts_free(kt_hang *hang);

/* A finding whose victims are all that lead to these witnesses. With `are_victims`, so are they. */
kt_hang_finding kt_finding_about(const kt_bench *bench, const kt_witness *const *witnesses,
                                 size_t count, bool are_victims);

void kt_finding_add(kt_hang *hang, kt_hang_finding finding);

/* Notes a witness that stalled ranks wait for, and whose tape ends `lag_ns` before theirs. */
void kt_spare(kt_hang *hang, const kt_witness *witness, int64_t lag_ns);

/* Adds findings for the witnesses that wait for one another. */
void kt_judge_cycles(kt_bench *bench);

/* Adds findings for stalls that no single witness explains. */
void kt_judge_groups(kt_bench *bench);

#endif
