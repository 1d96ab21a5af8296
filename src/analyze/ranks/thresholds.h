/* When a rank is blamed. docs/ranks.md lists the same. */
#ifndef KT_ANALYZE_RANKS_THRESHOLDS_H
#define KT_ANALYZE_RANKS_THRESHOLDS_H

/* Shares of a rank's kernel time. Healthy GPUs of one model differ by about the first. */
#define KT_USUAL_DIFFERENCE 0.01
#define KT_LEAST_GPU_EXCESS 0.025
#define KT_LEAST_TRANSFER_EXCESS 0.2 /* of like communicators' time */

/* Shares of the judged time. */
#define KT_LEAST_GPU_DELAY 0.005
#define KT_LEAST_DELAY 0.02
#define KT_LEAST_UNEXPLAINED_DELAY 0.05
#define KT_LEAST_SCATTERED_DELAY 0.05
#define KT_LEAST_LATEST_DELAY 0.04 /* of any cause, in one of the latest stretches */

#define KT_LEAST_SUDDEN_STALL 0.1 /* of a step */
#define KT_LEAST_DELAY_NS 1e6
#define KT_MARGIN_ERRORS 2 /* standard errors in a margin: about 95% */

#define KT_MOST_UNSEEN 0.1 /* of the ranks of a job that is called healthy */
#define KT_LEAST_QUIET_NS 3000000000

enum { KT_FEWEST_TIMINGS = 8, KT_FEWEST_MEETINGS = 3 };

#endif
