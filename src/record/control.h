/* Takes the requests that `kerntape ctl` leaves beside the tape. Writer only. */
#ifndef KT_RECORD_CONTROL_H
#define KT_RECORD_CONTROL_H

#include "record/draft.h"

/* Looks a few times a second. Returns whether a request was carried out, and noted in the draft. */
bool kt_control_poll(kt_draft *draft, const char *tape_path, int64_t now_ns);

#endif
