/* Tells apart the attempts of a restarted job, and the jobs that share a folder. It reads the end
 * of those tapes whose lifetime matters. docs/hang.md gives the rules. */
#ifndef KT_ANALYZE_ATTEMPTS_H
#define KT_ANALYZE_ATTEMPTS_H

#include <stddef.h>

#include "analyze/outline.h"

typedef struct kt_attempt {
    int64_t start_ns; /* of its middle process, so that one wrong clock does not move it */
    size_t tapes;
} kt_attempt;

typedef struct kt_attempts {
    kt_attempt *items; /* oldest first; attempt 1 is items[0] */
    size_t count, path_count;
    size_t *of_path; /* each path's attempt, from 1; or 0 if it has no outline */
} kt_attempts;

/* The outlines stay the caller's. */
kt_attempts kt_attempts_find(kt_outline *outlines, size_t path_count);

/* Whether the path in this place is read with that attempt. What cannot be placed goes with any. */
bool kt_attempt_has(const kt_attempts *attempts, size_t number, size_t place);

void kt_attempts_free(kt_attempts *attempts);

#endif
