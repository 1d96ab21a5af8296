/* Which processes ended before the others, although each host has a clock of its own. */
#ifndef KT_ANALYZE_HANG_LIVES_H
#define KT_ANALYZE_HANG_LIVES_H

#include "analyze/hang/channels.h"

/* Puts the hosts on one clock, to within seconds, and finds the tapes that stopped early. */
void kt_lives_align(kt_hang *hang);

/* After inference: sets each process's `gone`, and the job's `live` and `first_to_end`. */
void kt_lives_judge(kt_hang *hang);

int64_t kt_shared_ns(const kt_process *process, int64_t own_ns);

/* The next two are for a tape that ends `lag_ns` before others do, by the shared clock. */

/* Whether its process is dead, if that clock is right. */
bool kt_is_overdue(const kt_process *process, int64_t lag_ns);

/* Whether it is seen to have worked just before they end. */
bool kt_is_working(const kt_hang *hang, const kt_witness *witness, int64_t lag_ns);

#endif
