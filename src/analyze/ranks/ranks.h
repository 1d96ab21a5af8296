/* Which rank holds up the others, and why? docs/ranks.md gives the method.
 *
 * It reads each tape twice, on all cores, so it is no kt_analysis and takes no pipe. */
#ifndef KT_ANALYZE_RANKS_RANKS_H
#define KT_ANALYZE_RANKS_RANKS_H

#include "analyze/card_state.h"
#include "analyze/ranks/clocks.h"
#include "analyze/scan.h"

#define KT_RANK_CAUSES(X)               \
    X(NONE, "none")                     \
    X(SLOWER_KERNELS, "slower_kernels") \
    X(MORE_WORK, "more_work")           \
    X(HOST_STALL, "host_stall")         \
    X(SLOW_TRANSFER, "slow_transfer")   \
    X(NO_TAPE, "no_tape")               \
    X(UNEXPLAINED, "unexplained")
#define KT_RANK_CAUSE_CONSTANT(constant, word) KT_RANK_##constant,
typedef enum { KT_RANK_CAUSES(KT_RANK_CAUSE_CONSTANT) } kt_rank_cause;

typedef enum {
    KT_RANKS_CANNOT_TELL,
    KT_RANKS_HEALTHY,
    KT_RANKS_STRAGGLER,
    KT_RANKS_SCATTERED
} kt_ranks_verdict;

/* A communicator, or two of its ranks that send and receive. */
typedef struct kt_meeting_place {
    uint64_t communicator;
    int64_t ranks;
    const char *operation; /* NULL for no place */
    bool across_hosts;
} kt_meeting_place;

/* Ranks that waited in like places, equally many waits away from an origin. */
typedef struct kt_hop {
    int64_t depth;          /* 1 for those that waited for the origin itself */
    kt_meeting_place place; /* its communicator is 0 if there were several */
    int64_t ranks;
    double wait_ns; /* their mean, beyond that of the ranks that they waited for */
} kt_hop;

/* A process's work on one GPU. Times are totals over the judged time, and NAN if unknown. Each
 * "extra" is over the median of like ranks, and may be negative. */
typedef struct kt_rank {
    int64_t rank, pid, device; /* KERNTAPE_UNKNOWN if the tapes do not tell */
    const char *host, *gpu, *uuid, *pci_bus_id;
    int64_t group, like_ranks;
    bool shares_gpu;

    kt_rank_cause cause;
    double delay_ns, delay_margin_ns;                /* 0 without a cause */
    double slower_ns, work_ns, host_ns, transfer_ns; /* extra */
    double late_ns;                                  /* in the place where it was latest */
    double waiting_ns, transferring_ns;

    double slower, slower_margin; /* a share of its kernels' time */
    double extra_launches;
    const char *kernel; /* that adds most, of slower kernels or more work; or NULL */
    double kernel_share;
    double sm_mhz, like_sm_mhz;
    const char *throttle; /* its commonest reason, or NULL */
    double throttled;     /* the share of its readings */

    const char *site;         /* where the stalls that add most ended, or NULL */
    int64_t longest_stall_ns; /* of those, or 0 */
    double off_cpu;           /* a share of those */

    kt_meeting_place place; /* where it was latest, or whose transfers are slow */
    double transfer_ratio;  /* of those to like ones */
    int64_t suspects;       /* the ranks that could equally be the cause of that, itself too */

    const struct kt_rank *waits_for, *origin; /* NULL unless it waited because of a blamed rank */
    int64_t held_up;                          /* ranks that waited for it, directly or not */
    kt_hop *hops;
    size_t hop_count;

    /* By column; NULL for a rank with no tape. */
    float *late_in, *waiting_in, *host_in;
} kt_rank;

/* It is blamed for what is seen only as the time of a whole communicator. */
static inline bool kt_is_by_transfer(const kt_rank *rank)
{
    return rank->cause == KT_RANK_SLOW_TRANSFER || rank->cause == KT_RANK_NO_TAPE;
}

static inline bool kt_is_one_of_suspects(const kt_rank *rank)
{
    return kt_is_by_transfer(rank) && rank->suspects > 1;
}

/* Of which nothing is known. */
extern const kt_rank kt_blank_rank;

/* A stretch of the judged time: some steps, or an equal part if there are none. */
typedef struct kt_column {
    int64_t first_step, steps; /* 0 without steps */
    int64_t start_ns, end_ns;  /* on the aligned clock */
} kt_column;

typedef struct kt_rank_list {
    kt_ranges ranges;
    int64_t count;
} kt_rank_list;

enum { KT_MOST_LATEST = 3 };

/* Of the whole time, or of one of its latest stretches. */
typedef struct kt_ranks {
    kt_ranks_verdict verdict;
    const char *why_not; /* it cannot tell */
    kt_rank **rows;      /* those that --rank leaves, most delay first */
    size_t row_count;
    kt_rank **all; /* in the same order */
    size_t count, blamed, groups;

    int64_t world_size;
    kt_rank_list missing, silent; /* ranks with no tape, and with no collective on theirs */
    int64_t
        quiet_ns; /* above 0, open tapes go on so long after the last collective, as in a hang */
    int64_t communicators, meetings;
    int64_t unmatched; /* calls that cannot be matched, timed or not */
    int64_t judged_ns, steps;
    double waiting, transferring; /* the median rank's shares of the judged time, or NAN */
    double sensitivity;           /* how much slower any rank's kernels would have shown, or NAN */
    /* Stalls of ranks that are not blamed, as when each collects its garbage in another step. */
    struct kt_scattered {
        int64_t ranks; /* 0 unless they matter together */
        double ns;
        const char *site; /* of the longest, or NULL */
    } scattered;
    kt_column *columns;
    size_t column_count;
    kt_clocks clocks;

    const struct kt_ranks *whole;                  /* which may be itself */
    const struct kt_ranks *latest[KT_MOST_LATEST]; /* those that could be judged, longest first */
    size_t latest_count;
    /* A rank that only one of those blames, and which; or NULL. */
    const kt_rank *newcomer;
    const struct kt_ranks *newcomer_in;
} kt_ranks;

/* Of the scan, which it does not run, it takes the paths and the filter's times, steps and ranks,
 * and fills in the counts. The observer hears of each tape on the caller's thread. The answer is of
 * the whole time, unless only one of the latest stretches has a finding. */
kt_ranks *kt_ranks_find(kt_scan *scan, const kt_observer *observer);

/* Words for CSV and JSON. */
const char *kt_rank_cause_name(kt_rank_cause cause);
const char *kt_ranks_verdict_name(kt_ranks_verdict verdict);

void kt_ranks_free(kt_ranks *ranks);

#endif
