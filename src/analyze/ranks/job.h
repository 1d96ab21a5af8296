/* What is known of a job's ranks, and the stages that fill it in. For this folder only: ranks.c
 * runs the stages in the order in which they are declared at the end. */
#ifndef KT_ANALYZE_RANKS_JOB_H
#define KT_ANALYZE_RANKS_JOB_H

#include <pthread.h>

#include "analyze/call_site.h"
#include "analyze/crowd.h"
#include "analyze/mix.h"
#include "analyze/ranks/ranks.h"

/* Times that are averaged are doubles, in nanoseconds like all others. */

/* A weighted sample: sums of 1, the value and its square, by the weight and by its square. */
typedef struct kt_sample {
    double count;
    double weight, sum;
    double weight_squared, sum_squared_weight, squares_squared_weight;
} kt_sample;

static inline void kt_sample_add(kt_sample *sample, double value, double weight)
{
    sample->count++;
    sample->weight += weight;
    sample->sum += weight * value;
    sample->weight_squared += weight * weight;
    sample->sum_squared_weight += weight * weight * value;
    sample->squares_squared_weight += weight * weight * value * value;
}

static inline double kt_sample_mean(const kt_sample *sample)
{
    return sample->weight > 0 ? sample->sum / sample->weight : 0;
}

/* The sum of the squares of the weighted distances from `centre`. */
static inline double kt_sample_scatter(const kt_sample *sample, double centre)
{
    double scatter = sample->squares_squared_weight - 2 * centre * sample->sum_squared_weight +
                     centre * centre * sample->weight_squared;
    return scatter > 0 ? scatter : 0;
}

/* Of the mean. A single value may be off by as much as itself. */
static inline double kt_sample_variance(const kt_sample *sample)
{
    double mean = kt_sample_mean(sample);
    if (sample->count < 2)
        return mean * mean;
    return kt_sample_scatter(sample, mean) / (sample->weight * sample->weight) * sample->count /
           (sample->count - 1);
}

/* What `own`, one of the values, is compared with: the middle one, or of the two in the middle the
 * farther. A mean of those two could take in half of an outlier. */
static inline double kt_usual(kt_crowd *crowd, double own)
{
    return crowd->count % 2 ? kt_crowd_median(crowd) : kt_crowd_median_of_others(crowd, own);
}

static inline uint64_t kt_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * KT_GOLDEN_RATIO;
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

uint64_t kt_hash_of_text(const char *text);

/* Where ranks meet: a communicator's collectives, its all-to-all exchanges, or the sends of one of
 * its ranks to another. Each has its own sequence numbers. */
enum { KT_COLLECTIVES = -1, KT_EXCHANGES = -2 };
typedef struct kt_channel_key {
    uint64_t communicator;
    int64_t from, to; /* ranks in it, or both one of the two above */
} kt_channel_key;

static inline bool kt_is_pair(kt_channel_key key)
{
    return key.from >= 0;
}

/* One rank's part in a meeting that it chose to time. */
typedef struct kt_arrival {
    int64_t sequence;
    int64_t call_ns, start_ns; /* on the host and on the GPU, by its own clock */
    float ns;                  /* negative if the timing was lost */
    uint32_t weight;           /* it was chosen with odds of 1 in this many */
    float meeting_weight;      /* 0 unless it was matched, as the next two need */
    float late_ns, wait_ns;    /* its time under the others' median, and over their least */
    uint32_t shape;            /* stands for the operation and its rough size */
    uint8_t operation;         /* among its seat's */
    uint8_t parts;             /* the channels that its kernel served */
    bool barrier;              /* it cannot end before all members have begun */
    bool blocking;             /* the rank's next kernel waited for it */
    bool one_peer;
} kt_arrival;

enum { KT_MOST_OPERATIONS = 8 };

/* One rank's place in a channel. */
typedef struct kt_seat {
    kt_channel_key key;
    int64_t place, size; /* in the communicator */
    struct kt_gpu *gpu;
    struct kt_channel *channel; /* NULL if another tape has this place */
    char operations[KT_MOST_OPERATIONS][16];
    uint64_t largest_operation; /* the hash of its name */
    int64_t largest_bytes;
    bool one_way; /* some of its kernels only sent, or only received */

    double calls;      /* timed or not; a kernel that served several channels is split among them */
    double unfinished; /* of those, the ones that the tape ends in */
    int64_t batches, first_sequence, last_sequence;
    kt_arrival *arrivals;
    size_t count, capacity;
    unsigned thinning; /* one in two to this power is kept */

    /* Totals over the judged time. */
    kt_sample durations, waits;
    const char *operation;          /* that holds most of its lateness, or else of its waiting */
    uint64_t kind;                  /* equal for like ranks' seats in like channels */
    double excess_ns;               /* its time here, over that of like ranks in such a channel */
    double variance;                /* of that */
    double late_ns, late_margin_ns; /* how much less time than the other members it spent here */
    double lag_ns;                  /* the part of that which overlap did not count twice */
    double own_ns, own_margin_ns;   /* how much less than they in all of its channels */
    double sure_ns;                 /* the lateness that is neither chance nor passed on to it */
} kt_seat;

typedef struct kt_channel {
    kt_channel_key key;
    kt_seat **seats; /* by place */
    size_t count;
    bool of_like_ranks, across_hosts;
    double calls;  /* that its median member finished */
    size_t period; /* its meetings in a step, if each of them was timed in some step; or else 1 */
    size_t meetings;
    struct kt_transfer_time {
        uint32_t shape;
        const char *operation;
        kt_sample shortest;
        double slow_ns; /* beyond like channels' */
    } * transfers;
    size_t transfer_count, transfer_capacity;
    double usual_ns, slow_ns, slow_variance; /* transfers of like channels, and its own beyond */
    bool is_slow;
} kt_channel;

kt_meeting_place kt_place_of(const kt_seat *seat);

/* With the operation that holds most of its transfers' excess. */
kt_meeting_place kt_place_of_slow(const kt_channel *channel);

static inline size_t kt_channel_size(const kt_channel *channel)
{
    return kt_is_pair(channel->key) ? 2 : (size_t)channel->seats[0]->size;
}

/* Launches that are alike. A *kind* is a kernel in one shape, and is counted. A *use* is a kind
 * after two certain others, which tells apart the sizes that one shape serves. */
typedef struct kt_stratum {
    uint64_t key;
    const char *name; /* mangled */
    double launches;
    kt_sample timed;
    kt_sample typical; /* of a use: the same, with each timing held near their median */
    double extra_ns;   /* over like ranks */
} kt_stratum;

typedef struct kt_strata_table {
    kt_stratum *items;
    size_t count, capacity;
    uint32_t *slots; /* indexes +1, while the tape is read */
    size_t slot_count;
} kt_strata_table;

/* Where a process's long gaps between calls ended. */
typedef struct kt_stall {
    uint64_t key;
    double ns;
    int64_t longest_ns;
    int64_t gap_ns, off_cpu_ns; /* as the recorder saw them */
    const char *site;           /* or NULL */
} kt_stall;

enum { KT_MOST_STALLS = 16 };

/* One tape. */
typedef struct kt_process {
    const char *path;
    kerntape_tape tape; /* only its numbers */
    char *host, *error, *damage, *loss;
    kt_totals totals;
    size_t clock; /* its host's */
    struct kt_gpu **gpus;
    size_t gpu_count;

    /* On its own clock. */
    int64_t settled_ns, last_call_ns; /* of collectives: once start-up is over, and the last */
    struct kt_edge {
        int64_t step, at_ns;
    } * edges; /* where some of its steady steps begin, and where the last one ends */
    size_t edge_count;
    int64_t from_ns, to_ns; /* what is judged */

    double *host_ns; /* by column */
    kt_stall stalls[KT_MOST_STALLS];
    size_t stall_count;
} kt_process;

/* One device of a process that has collectives on it. A rank with no tape has no process. */
typedef struct kt_gpu {
    kt_rank answer;
    kt_process *process;
    size_t index; /* among the job's */
    kt_seat *seats;
    size_t seat_count, seat_capacity, arrival_count;
    int64_t collectives, collectives_in_graphs; /* calls; the second, beside other kernels */
    struct kt_likeness *like;
    double scale; /* makes its counts those of as many steps as like ranks were judged over */

    kt_strata_table kinds, uses;
    kt_sample sm_mhz;
    int64_t card_readings, throttled[KT_THROTTLE_REASONS];

    double excess_ns, variance; /* sums over its seats */
    double kernels_ns;          /* the work that it shares with like ranks, at their speed */
    double slower_error, work_error_ns; /* standard errors */
    double slower_by_all, error_by_all; /* by all timings, which show a GPU that is slow at times */
    bool is_slower, works_more, stalls; /* beyond chance and the usual differences */
    double sudden_ns;                   /* of its stalls, what lengthened single steps */
    int64_t slow_channels;
    const kt_channel *slowest_channel; /* of those in which it is a suspect */
    double suspected_ns;               /* their whole excess */
    const kt_seat *latest_in;          /* or NULL, as is the next */
    const kt_seat *home;               /* where it meets like ranks most often */
    bool late_at_home;                 /* it is so late there that it stands out among them */
} kt_gpu;

/* Ranks that do the same job. */
typedef struct kt_likeness {
    kt_gpu **gpus;
    size_t count;
    bool makeshift; /* they are here only because none has its like */
} kt_likeness;

/* The job in one stretch of time. Those of the latest stretches borrow from the whole what the
 * first reading found: texts, edges, clocks and missing ranks. */
typedef struct kt_job {
    kt_ranks answer;
    struct kt_job *whole;   /* which may be itself */
    struct kt_job *shorter; /* the next of the latest stretches, or NULL */
    const kt_filter *filter;
    kt_process *processes;
    size_t process_count;
    kt_gpu **gpus; /* by rank */
    size_t gpu_count;
    kt_gpu **absent; /* ranks with no tape that are suspected */
    size_t absent_count, absent_capacity;
    kt_channel *channels;
    size_t channel_count;
    kt_seat **seats; /* which the channels point into */
    kt_likeness *likenesses;
    size_t likeness_count;
    kt_gpu **by_likeness; /* which those point into */

    pthread_mutex_t lock; /* for these two, while tapes are read; only the whole has them */
    kt_call_sites *sites;
    struct kt_kept_text *texts;
} kt_job;

kt_job *kt_job_new(char *const *paths, size_t path_count, const kt_filter *filter);
void kt_job_free(kt_job *whole);

/* The same ranks in the same seats, with nothing measured. The whole frees those that are among
 * its stretches. */
kt_job *kt_job_copy(kt_job *whole);
void kt_job_free_copy(kt_job *job);

static inline bool kt_is_whole(const kt_job *job)
{
    return job == job->whole;
}

/* Standard errors that chance seldom gives among so many. The latest stretches are several more
 * tries, and so get less of it. */
double kt_limit_among(const kt_job *job, size_t count);

/* The least delay that counts, given its cause's share of the judged time. */
double kt_least_delay_ns(const kt_job *job, double share);

/* Those with tapes, and then the absent. */
static inline kt_gpu *kt_gpu_at(const kt_job *job, size_t index)
{
    return index < job->gpu_count ? job->gpus[index] : job->absent[index - job->gpu_count];
}

/* A total can come out longer: it is scaled up from a sample, streams overlap, and the GPU runs
 * behind the host, whose steps are what is judged. */
static inline double kt_within_judged(const kt_job *job, double ns)
{
    double most_ns = (double)job->answer.judged_ns;
    return ns > most_ns ? most_ns : ns < -most_ns ? -most_ns : ns;
}

/* Any thread. The copy lasts as long as the job. */
const char *kt_job_keep(kt_job *job, const char *text);

/* The column that holds a point in time on a process's own clock, or else the nearest. */
size_t kt_column_at(const kt_job *job, const kt_process *process, int64_t at_ns);

/* Hands on each meeting that all of a channel's members chose to time, if two or more did. */
typedef struct kt_meeting {
    size_t count;
    kt_seat **seats;
    kt_arrival **arrivals;
    double weight; /* the meetings that it stands for */
} kt_meeting;
void kt_each_meeting(const kt_channel *channel,
                     void (*take)(void *state, const kt_meeting *meeting), void *state);

/* Its kernels take longer by this share, with this standard error. */
void kt_set_slower(kt_gpu *gpu, double share, double error);

/* The kernel whose strata add most, and its share. */
const char *kt_worst_kernel(kt_strata_table *table, double *share);

/* The last `share` of the judged time, or a few steps if they are longer. False if that would be
 * too short to judge, or longer than `most_ns`. */
bool kt_find_latest_span(const kt_job *whole, double share, int64_t most_ns,
                         struct kt_time_span *span);

/* Makes what lies in `allowed` the judged time. */
void kt_cut_window(kt_job *job, struct kt_time_span allowed);

/* The first reading: who meets whom, and when the steps were. */
void kt_survey_tapes(kt_job *job, const kt_observer *observer, bool with_steps);
void kt_join_channels(kt_job *job);
void kt_align_clocks(kt_job *job);
void kt_find_missing(kt_job *job);
const char *kt_why_none_meet(const kt_job *job); /* NULL if some do */
void kt_choose_window(kt_job *job, int64_t origin_ns);
void kt_find_quiet_end(kt_job *job);
void kt_add_latest_stretches(kt_job *whole);
void kt_find_like_ranks(kt_job *job);
/* The second: what each rank did in the judged time, for all stretches at once. */
void kt_profile_tapes(kt_job *whole, const kt_observer *observer);
void kt_scale_ranks(kt_job *job);
void kt_weigh_waits(kt_job *job);
void kt_compare_kernels(kt_job *job);
void kt_compare_hosts(kt_job *job);
void kt_compare_transfers(kt_job *job);
void kt_give_verdicts(kt_job *job);
void kt_map_waits(kt_job *job);
void kt_excuse_passing_delays(kt_job *latest);
void kt_find_scattered_stalls(kt_job *job);
const char *kt_why_not_healthy(kt_job *job); /* though no rank stands out; or NULL */
void kt_follow_waits(kt_job *job);           /* once the answer has its ranks in order */
kt_job *kt_choose_stretch(kt_job *whole);

#endif
