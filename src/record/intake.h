/* Empties a lane into the draft. Writer only. */
#ifndef KT_RECORD_INTAKE_H
#define KT_RECORD_INTAKE_H

#include "record/draft.h"
#include "record/lane.h"

typedef struct {
    kt_draft draft;
    bool counting; /* the tape takes no more rows, which are only counted in `left_out` */
    kt_losses left_out;
    void (*write_if_full)(void);
} kt_intake;

/* Returns whether the lane is filling fast enough to be emptied again at once. Polls are left to
 * add up for a while, unless `everything` is wanted. */
bool kt_intake_drain(kt_intake *intake, kt_lane *lane, bool everything);

/* After the last drain. The kernels of a graph's copy come with its outcome, so those that have
 * none yet would be missing. */
void kt_intake_give_up_copies(kt_intake *intake, kt_lane *lane);

/* Before each frame is finished. It repeats what is still stuck, for readers that begin there. */
void kt_intake_end_frame(kt_intake *intake);

/* Moves them into a loss row. */
void kt_intake_losses(kt_intake *intake, kt_losses *losses, const char *reason);

#endif
