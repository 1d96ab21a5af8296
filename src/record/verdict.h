/* Turns what a bracket read into a launch's GPU time, and says whether to trust it. Resolver only.
 */
#ifndef KT_RECORD_VERDICT_H
#define KT_RECORD_VERDICT_H

#include "record/bracket.h"

/* What is known from the brackets before, of the same thread and stream. Starts as zeros. */
typedef struct {
    int64_t unfinished_ns; /* when the next bracket was last seen unfinished */
    int64_t end_ns;        /* of the last launch, on the host's clock */
    int64_t
        probe_start_ns; /* of the last bracket on the GPU's time line, if it was a gated probe */
} kt_history;

/* First, for each bracket of a round that was read: what it tells of the clock and the bias. */
void kt_verdict_observe(kt_bracket *bracket, kt_history *history);

/* Then, for each of them: its final outcome. */
void kt_verdict_give(kt_bracket *bracket, kt_history *history);

#endif
