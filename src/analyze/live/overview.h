/* What `top` shows of a view: the processes, the most suspect first, and the busiest kernels. */
#ifndef KT_ANALYZE_LIVE_OVERVIEW_H
#define KT_ANALYZE_LIVE_OVERVIEW_H

#include "analyze/live/follower.h"

/* The worst first. */
typedef enum kt_concern {
    KT_CONCERN_CULPRIT, /* it has faulted or died, or holds up others that are stalled */
    KT_CONCERN_WAITING,
    KT_CONCERN_LATE,
    KT_CONCERN_THROTTLED,
    KT_CONCERN_IDLE,
    KT_CONCERN_NONE,
} kt_concern;

typedef struct kt_standing {
    const kt_live_process *process;
    kt_concern concern;
    int64_t behind;           /* collectives that a stalled peer has issued, and it has not */
    double late;              /* how much more of their time its peers wait; negative if unknown */
    double compute;           /* its share of the recent time; negative if unknown */
    const kt_live_card *card; /* one that is throttled, or else the first; may be NULL */
    const char *throttle;     /* why, or NULL */
    bool in_the_past;         /* nothing of its attempt lives, unlike another's */
    bool ahead;               /* of a peer, so it waits for that one */
    bool surely_late;
} kt_standing;

typedef struct kt_busy_kernel {
    const kt_name *name;
    int64_t launches, total_ns; /* the times are unknown if it was never timed */
    int64_t recent_launches, recent_ns;
    double per_second; /* launches lately, over all processes */
    bool estimated;
    bool hidden; /* the times leave out launches that were timed only with their graph */
} kt_busy_kernel;

/* It points into the view. */
typedef struct kt_overview {
    const kt_live_view *view;
    kt_standing *standings;
    size_t count;
    const kt_standing *worst; /* whatever their order; NULL if there is none */
    kt_busy_kernel *kernels;
    size_t kernel_count;
    int64_t recent_ns; /* of all kernels */
    bool skimmed;      /* so their totals are not whole */

    /* Of the processes that stand for a rank, and are not in the past. */
    int64_t states[KT_STATE_COUNT];
    int64_t ranks, waiting;
    int64_t world_size; /* unknown if they differ in it, as is the job */
    const char *job;
    int64_t step_ns; /* their median */
} kt_overview;

/* NVML's reasons for a lower clock that mean trouble, unlike idling or a setting. */
enum { KT_HARMFUL_THROTTLES = 0xEC };

kt_overview kt_overview_of(const kt_live_view *view, bool by_rank);
void kt_overview_free(kt_overview *overview);

#endif
