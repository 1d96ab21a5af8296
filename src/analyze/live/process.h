/* Follows one tape as it grows. Between readings it holds no descriptor and no record. */
#ifndef KT_ANALYZE_LIVE_PROCESS_H
#define KT_ANALYZE_LIVE_PROCESS_H

#include <sys/stat.h>

#include "analyze/live/memberships.h"
#include "analyze/live/pace.h"
#include "analyze/live/pulse.h"
#include "analyze/live/usage.h"
#include "analyze/now.h"

typedef struct kt_live_options {
    const kt_filter *filter; /* of which ranks, kernels and the step range count */
    const char *host;        /* only its tapes; may be NULL */
    int64_t stall_ns;
    /* For totals: it reads every tape whole, and a rank's earlier ones too. Otherwise it skips to
     * near the end of those that are long. */
    bool with_past;
    void *state;
    /* Called often while there is much to read. False gives up, for good. May be NULL. */
    bool (*go_on)(void *state, size_t tapes_read, size_t tapes);
} kt_live_options;

/* What the processes of one follower share. */
typedef struct kt_live_commons {
    kt_live_options options;
    kt_names names;
    kt_site_cache cache;
    kt_school school;
    size_t tapes_read, tapes;
    bool stopped;
} kt_live_commons;

/* What a tape's first frame says of its process. It owns the texts. */
typedef struct kt_who {
    char *job, *host, *program;
    int64_t pid, rank, world_size, restart, start_ns;
} kt_who;

static inline bool kt_who_wrote(const kt_who *who, const kerntape_tape *tape)
{
    return tape->pid == who->pid && tape->recording_start_ns == who->start_ns &&
           tape->rank == who->rank;
}

/* How other commands find a tape, when they are given all inputs and no filter. */
typedef struct kt_whereabouts {
    size_t attempt, attempts;
    int64_t origin_ns; /* from which --from counts in that attempt */
} kt_whereabouts;

typedef struct kt_live_card {
    int64_t device;
    char uuid[64];
    kerntape_card reading; /* the latest */
} kt_live_card;

/* Starts as zeros, but for `path`, `who` and the pace's school. */
typedef struct kt_live_process {
    const char *path;
    const kt_who *who;
    size_t attempt;
    kt_whereabouts whereabouts; /* only without `with_past` */
    bool leads; /* it stands for its rank, unlike a child that inherited the number */

    kt_activity activity;
    int64_t end_ns; /* of its latest frame, by its own clock */
    int64_t age_ns; /* of that frame, by ours */
    bool skimmed;   /* so `usage` lacks what came before */
    kt_usage usage;
    kt_memberships memberships;
    int64_t last_nccl_ns; /* when it last launched one of NCCL's kernels */
    kt_pace pace;
    kt_trend time_ns; /* whose growth is how long "lately" is */
    kt_live_card *cards;
    size_t card_count, card_capacity;
    char *error;    /* names the file; NULL if the latest reading went well */
    bool displaced; /* another process's tape was at its path when it last opened that */

    /* Its own. */
    kerntape_reader *reader;
    kt_pulse *pulse;
    struct stat head;
    bool closed, quiet, damaged;
    bool lacks_start; /* it was skipped, or has given way to summaries */
    int64_t heartbeat_ns, read_ns, retry_ns, read_until_ns, next_mark_ns;
    int64_t nccl_launches, next_mark_launches, first_nccl_ns;
    kt_activity at_end;
} kt_live_process;

/* Takes in what has been written since the last call. */
void kt_live_read(kt_live_process *process, kt_live_commons *commons);

/* Whether it still writes frames, as far as can be told. */
static inline bool kt_live_lives(const kt_live_process *process)
{
    return !process->closed && !process->quiet;
}

static inline kt_stage kt_live_stage(const kt_live_process *process)
{
    return kt_stage_at(&process->memberships.stage, process->end_ns);
}

/* Whether "lately" begins after start-up, in which ranks compile and connect in their own time. */
bool kt_live_is_settled(const kt_live_process *process);

/* The share of the recent time that `amount_ns` is, or a negative number if that is unknown. */
double kt_live_share(const kt_live_process *process, int64_t amount_ns);

/* Lately, in NCCL's kernels or in the others. KERNTAPE_UNKNOWN if nothing is timed, or if both are
 * in a graph that is timed only as a whole. */
int64_t kt_live_kernel_ns(const kt_live_process *process, bool of_nccl);

void kt_live_free(kt_live_process *process);

#endif
