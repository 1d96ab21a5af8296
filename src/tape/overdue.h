/* Launches whose outcome did not come with the next frame, held until it does. */
#ifndef KT_TAPE_OVERDUE_H
#define KT_TAPE_OVERDUE_H

#include "tape/frame.h"

typedef struct {
    struct kt_overdue_launch *launches;
} kt_overdue;

/* False if it cannot be held, for lack of memory or because too many are. `listed` is for a graph
 * launch whose kernels are given out without waiting for it. */
bool kt_overdue_hold(kt_overdue *overdue, const kerntape_record *launch, bool listed);

/* Takes out the launch that the outcome belongs to, completed; false if it is not held. */
bool kt_overdue_settle(kt_overdue *overdue, const kt_outcome *outcome, kerntape_record *launch);

/* Takes out the launch that has been held longest; false if there is none. */
bool kt_overdue_give_up(kt_overdue *overdue, kerntape_record *launch);

void kt_overdue_free(kt_overdue *overdue);

#endif
