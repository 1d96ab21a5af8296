/* One tape's calls, played again against a model of its GPUs, in bounded memory.
 *
 * intake.c turns records into acts. For each batch of them, plan.c fits the untimed work between
 * the anchors, and play.c goes through them in order: blame.c charges the GPU's idle time to what
 * the host was doing, and sweep.c adds up what ran. Times count from the tape's start. */
#ifndef KT_ANALYZE_REPORT_REPLAY_H
#define KT_ANALYZE_REPORT_REPLAY_H

#include "analyze/call_site.h"
#include "analyze/report/clocks.h"
#include "analyze/report/order.h"
#include "analyze/report/parts.h"
#include "analyze/report/tasks.h"
#include "analyze/report/thresholds.h"

/* What the host did that can leave a GPU idle, other than launch. */
typedef enum {
    KT_FOR_SYNC,
    KT_FOR_STALL,
    KT_FOR_ALLOCATION,
    KT_FOR_LOADING,
    KT_FOR_DESCHEDULING,
    KT_FOR_OTHER_THREAD,
    KT_FOR_SLOW_CALL,
} kt_blame;

/* The calls or stalls of one kind and place, in the judged time. */
typedef struct kt_account {
    struct kt_account_key {
        uint64_t blame;
        uint64_t context; /* the work that came before, which tells sites apart without a stack */
        const char *site;
    } key;
    kt_bounded idle;
    int64_t count, host_ns, longest_ns, longest_at_ns;
    int64_t running_ns, asleep_ns; /* of a stall's idle time; before a load, the first is the gap */
    int64_t failures, frees,
        bytes;       /* allocations that failed; the frees after one, and their size */
    const char *api; /* of the longest */
    UT_hash_handle hh;
} kt_account;

/* A stream. */
typedef struct kt_track {
    struct kt_board *board;
    struct kt_track *sibling;
    size_t index, stints;  /* the second counts those that are yet to be swept */
    kt_bounded done, free; /* its work; and that with its waits for other streams */
    const kt_task *latest_kernel;

    /* The plan's: its end as things stand, and as of the latest anchor; the work since then. */
    int64_t planned_ns, anchored_ns;
    int32_t last, held_after; /* places in the order, or -1. It waited for another after that one */

    int64_t key[2]; /* device and stream */
    UT_hash_handle hh;
} kt_track;

/* The tape does not say which event a stream waits for, so it is taken to be the one that was last
 * recorded into another. Of these two, which are of different streams, the first is the later. */
typedef struct kt_events {
    const kt_track *tracks[2];
    kt_bounded done[2];
} kt_events;

/* When one thing ran. */
typedef struct kt_stint {
    int64_t start_ns, end_ns, queued_ns;
    kt_task *task;
    const kt_task *after; /* the kernel before it in its stream */
    kt_track *track;
    const char *site;
    uint32_t weight; /* 0 unless it was timed */
} kt_stint;

typedef struct kt_spread {
    int64_t count;
    double weight, weight_squares, mean_ns, squares;
} kt_spread;

/* A kernel's launches after one same kernel, which makes it likely that their arguments agree. */
typedef struct kt_pairing {
    const kt_task *key[2];
    struct kt_company {
        kt_spread alone, beside;
    } weighted, plain; /* by the launches that each timing was drawn in place of, and by 1 */
    const char *site;  /* the first that was seen beside other work */
    int64_t judged_beside;
    const kt_task *rival; /* by a majority vote */
    int64_t votes;
    UT_hash_handle hh;
} kt_pairing;

/* What befell a GPU in the judged time. */
typedef struct kt_tab {
    kt_bounded parts[KT_TIME_PART_COUNT]; /* the idle ones */
    int64_t covered_ns[KT_LABOUR_COUNT];  /* by this labour, or one before it */
    int64_t between_ns, held_ns;          /* work was queued and none ran: briefly, or for long */
    double doubt_ns[KT_LABOUR_COUNT];
    double stretched_ns; /* what anchors added to untimed compute, less what they took */
    int64_t launches, launch_calls_ns;
} kt_tab;

/* A GPU. */
typedef struct kt_board {
    int64_t device;
    uint64_t bit;
    kt_track *tracks;
    int64_t works;
    kt_bounded busy_until; /* it has work outstanding */
    int64_t busy_since_ns;
    kt_events events, planned_events;
    kt_tab tab;
    kt_account *accounts;
    kt_clocks clocks;

    /* For blame.c. */
    int64_t charged_until_ns;
    bool blind;         /* records are missing, until the next work */
    kt_account *caller; /* whose call is under way */
    int64_t call_end_ns, own_end_ns;
    kt_account *creditor; /* the latest call that used up the host's lead */
    int64_t credit_ns, credit_works;
    kt_bounded stall; /* idle time that is not yet charged, and the gaps that it lay in */
    int64_t stall_ns, stall_at_ns;
    uint64_t context;
    const struct kt_feeder *feeder;
    bool after_failure, waited_in_copy;

    /* For sweep.c. */
    int64_t covered_until_ns[KT_LABOUR_COUNT];
    struct kt_running {
        kt_stint stint;
        int64_t shared_ns, rival_ns;
        const kt_task *rival;
    } running[KT_MOST_AT_ONCE];
    size_t running_count;
} kt_board;

/* A thread. */
typedef struct kt_feeder {
    int64_t tid;
    uint64_t boards; /* that it has given work */
    UT_hash_handle hh;
} kt_feeder;

/* What only a few acts have. */
typedef struct kt_extra {
    const char *site, *api;
    int64_t off_cpu_ns, load_ns, gap_ns, gap_off_cpu_ns, bytes;
    bool preempted, slept, failed;
} kt_extra;

/* A call. */
typedef struct kt_act {
    int64_t at_ns; /* its place in the order: when its work was queued, or else its start */
    int64_t start_ns, host_ns, own_ns;
    int64_t gpu_start_ns, gpu_ns; /* for the timed and the rough */
    kt_task *task;                /* NULL unless it is work */
    kt_track *track;              /* NULL unless it concerns a stream */
    kt_feeder *feeder;            /* NULL where records are missing */
    kt_extra *extra;              /* its own, or NULL */
    uint32_t weight;
    uint16_t roles;
    uint8_t kind, timing;
} kt_act;

/* Of work that was not timed. */
typedef struct kt_plan {
    kt_bounded takes;
    int64_t ready_ns;
    int64_t likely_by_ns, surely_by_ns;
    int32_t before; /* in its stream since the latest anchor, or -1 */
} kt_plan;

typedef struct kt_replay {
    const kerntape_tape *tape;
    kt_call_sites *sites;
    int64_t from_ns, to_ns;    /* the judged time */
    int64_t played_ns;         /* all before it has been played */
    int64_t first_ns, last_ns; /* of all work */
    int64_t slow_ns;
    bool launches_block, any_timed, any_calls, graphs_communicate;

    kt_board *boards[KT_MOST_BOARDS];
    size_t board_count, account_count;
    kt_track *tracks;
    kt_feeder *feeders;
    kt_task *tasks;
    kt_pairing *pairings;
    struct kt_known_site *known;

    kt_act *acts, *spare_acts;
    kt_plan *plans; /* by place in the order */
    kt_stint *stints;
    size_t act_count, act_capacity, plan_capacity, stint_count, stint_capacity;
    kt_run_order order, stint_order;

    /* The latest call that is known to hold the driver's lock. */
    const kt_feeder *holder;
    const char *holder_api;
    int64_t holder_start_ns, holder_end_ns;
} kt_replay;

/* intake.c */
void kt_replay_init(kt_replay *replay, const kerntape_tape *tape, kt_call_sites *sites);
void kt_replay_add(kt_replay *replay, const kerntape_record *record, const kt_name *name);
int64_t kt_replay_time_ns(const kt_replay *replay, int64_t epoch_ns);
void kt_replay_free(kt_replay *replay);

/* play.c. A full replay must be played, which leaves its latest acts for the next batch. */
void kt_replay_play(kt_replay *replay, bool to_the_end);
/* Forgets what has been added up, so that the judged time can start anew. */
void kt_replay_clear(kt_replay *replay);

/* plan.c: fills `plans` for all the acts, which `order` has sorted. */
void kt_replay_plan(kt_replay *replay);

/* blame.c: before the act changes what is outstanding, and after it has. */
void kt_blame_until(kt_replay *replay, kt_board *board, const kt_act *act);
void kt_blame_call(kt_replay *replay, kt_board *board, const kt_act *act);
void kt_blame_rest(kt_replay *replay, kt_board *board);

/* sweep.c: takes the stints that start before `until_ns`. */
void kt_sweep(kt_replay *replay, int64_t until_ns);

static inline bool kt_replay_is_full(const kt_replay *replay)
{
    return replay->act_count == KT_ACTS_HELD;
}

static inline void kt_replay_hold(kt_replay *replay, const kt_act *act)
{
    size_t index = replay->act_count++;
    KT_RESERVE(replay->acts, replay->act_capacity, index + 1);
    KT_RESERVE(replay->order.items, replay->order.capacity, index + 1);
    if (index + KT_PREFETCHED < replay->act_capacity)
        __builtin_prefetch(&replay->acts[index + KT_PREFETCHED], 1);
    replay->acts[index] = *act;
    replay->order.items[index] = (kt_placed){act->at_ns, index};
}

/* For a pass in order. A batch is larger than the caches, so it sends for a later one too. */
static inline kt_act *kt_act_at(const kt_replay *replay, size_t place)
{
    if (place + KT_PREFETCHED < replay->act_count)
        __builtin_prefetch(&replay->acts[replay->order.items[place + KT_PREFETCHED].index]);
    return &replay->acts[replay->order.items[place].index];
}

static inline bool kt_is_judged(const kt_replay *replay, int64_t ns)
{
    return ns >= replay->from_ns && ns < replay->to_ns;
}

static inline int64_t kt_judged_ns(const kt_replay *replay, int64_t from_ns, int64_t to_ns)
{
    return kt_greater(0, kt_lesser(to_ns, replay->to_ns) - kt_greater(from_ns, replay->from_ns));
}

/* Whether a drain shows that the GPU was at work until it returned. */
static inline bool kt_act_waited(const kt_act *act)
{
    return act->host_ns >= KT_BACKLOGGED_NS && !(act->extra && act->extra->preempted);
}

static inline void kt_events_record(kt_events *events, const kt_track *track, kt_bounded done)
{
    if (events->tracks[0] != track) {
        events->tracks[1] = events->tracks[0];
        events->done[1] = events->done[0];
    }
    events->tracks[0] = track;
    events->done[0] = done;
}

/* NULL if there is none. */
static inline const kt_bounded *kt_events_awaited(const kt_events *events, const kt_track *track)
{
    size_t which = events->tracks[0] == track;
    return events->tracks[which] ? &events->done[which] : NULL;
}

#endif
