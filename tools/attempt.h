/* Applies --attempt to a list of tapes. */
#ifndef KT_TOOLS_ATTEMPT_H
#define KT_TOOLS_ATTEMPT_H

#include "command.h"
#include "inputs.h"

/* Both are 0 if every attempt was wanted, since they are not told apart then. */
typedef struct kt_attempt_choice {
    size_t number; /* from 1 */
    size_t count;
} kt_attempt_choice;

/* Takes the tapes of other attempts out of `inputs`, silently. If there is no such attempt, the
 * number is above the count, and nothing is left. */
kt_attempt_choice kt_choose_attempt(kt_inputs *inputs, const kt_request *request);

/* On stderr, a line if a folder holds several runs, which are read as one though nobody asked. */
void kt_tell_mixed_attempts(kt_inputs *inputs, const kt_request *request);

/* On stderr: an error if there is no such attempt, or a line if others were left out unasked. */
void kt_tell_attempt(kt_attempt_choice choice, const kt_request *request);

#endif
