/* Which attempts are jobs that ran beside the last one, and not runs that it took over from.
 * docs/hang.md gives the rules. */
#ifndef KT_ANALYZE_HANG_BESIDE_H
#define KT_ANALYZE_HANG_BESIDE_H

#include <stdbool.h>

#include "analyze/attempts.h"

/* A flag for each attempt, as an array to free. The last one's is set. */
bool *kt_attempts_beside_last(const kt_attempts *attempts, kt_outline *outlines);

#endif
