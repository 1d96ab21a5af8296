/* Which attempt `hang` answers for: the one that was asked for, or else the worst of the last one
 * and those that ran beside it. */
#ifndef KT_TOOLS_HANG_CHOICE_H
#define KT_TOOLS_HANG_CHOICE_H

#include "analyze/hang/hang.h"
#include "attempt.h"

typedef struct kt_hang_choice {
    kt_hang *hang;
    kt_attempt_choice attempt;
    size_t judged; /* how many attempts were */
    kt_inputs inputs;
} kt_hang_choice;

/* It says on stderr if attempts were left out unasked. */
kt_hang_choice kt_hang_choose(const kt_request *request);

void kt_hang_choice_free(kt_hang_choice *choice);

#endif
