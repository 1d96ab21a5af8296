/* What is kept of a tape once its reader is closed: the process, and a witness for each GPU that it
 * used. They are made by any thread, and then judged by one. */
#ifndef KT_ANALYZE_HANG_WITNESS_H
#define KT_ANALYZE_HANG_WITNESS_H

#include "analyze/hang/stretch.h"
#include "analyze/hang/trail.h"

#define KT_NEVER_NS INT64_MAX

typedef struct kt_op {
    struct kt_line *line; /* NULL for an NCCL kernel whose call or communicator is not known */
    const char *name;     /* such as "AllReduce" */
    const char *type, *reduction;
    int64_t sequence, bytes, peer;
    int64_t at_ns, launch_id;           /* of its kernel, if that is known */
    uint32_t stream;                    /* among the witness's */
    kt_standing standing, own_standing; /* with what other ranks show, and without */
} kt_op;

typedef struct kt_line {
    struct kt_line_key key;
    int64_t size, last_sequence;
    kt_op **ops; /* those that were kept, in order */
    size_t op_count, op_capacity;
    struct kt_channel *channel;
} kt_line;

typedef struct kt_seen_stream {
    int64_t id, progress_ns;
    int64_t finished_ns, own_finished_ns; /* likewise */
    int64_t doubt_ns; /* its newest launch before `held` that is not NCCL's and may be unfinished */
} kt_seen_stream;

typedef enum kt_call_class {
    KT_NO_CALL,
    KT_NCCL_CALL, /* which may wait for other ranks' hosts */
    KT_NCCL_END,  /* of a communicator */
    KT_WAITS_FOR_GPU,
    KT_OTHER_CALL, /* which has no need to */
} kt_call_class;

typedef struct kt_witness {
    struct kt_process *process;
    int64_t device;
    const char *uuid;
    kt_op *ops; /* oldest first */
    size_t op_count;
    kt_line *lines;
    size_t line_count;
    kt_seen_stream *streams;
    size_t stream_count;
    /* The oldest launch that is known not to have finished. Nothing later can hold it up. */
    struct kt_held {
        int64_t at_ns; /* KT_NEVER_NS if there is none */
        int64_t launch_id, reached_ns;
        uint32_t stream;
        kt_standing standing;
        bool marked, of_nccl;
    } held, own_held;
    struct {
        int64_t at_ns, launch_id;
    } done; /* the newest that is known to have finished */
    int64_t newest_launch;
    bool has_stray_mark; /* of an unfinished launch that a forgetful tape no longer has */
    struct kt_stuck_call {
        kt_call_class class;
        const char *api, *thread;
        int64_t tid, start_ns;
        bool old; /* the launches before it are no longer at hand */
    } call;
    int64_t fault_ns, error; /* 0 without a fault; the error may be unknown */

    /* The judges' own. */
    size_t index;
    const kt_op *presumed; /* the newest that is taken as finished since it did on another rank */
    int64_t still_ns;      /* how long it has made no progress */
    bool blocked;          /* there is a sign that it waits for something */
    bool lags;             /* its GPU is behind those of all that it might wait for */
} kt_witness;

typedef struct kt_process {
    const kt_stretch *files;
    uint64_t depth; /* how many launches were asked for */
    char *error, *damage;
    bool intact; /* it has a frame; the rest is known only if so */
    bool whole, from_start;
    int64_t detail_ns; /* since when it has detail, if older detail was wanted and is gone; or 0 */
    bool expired;      /* which is after the moment to judge */
    bool forgetful;    /* or so late that what holds it up may have been launched before */
    bool goes_on;      /* in segments that were not given */
    const char *host, *job;
    int64_t pid, rank, world_size, start_ns;
    int64_t end_ns; /* up to which it is judged */
    int64_t active_ns, heartbeat_ns;
    bool mute; /* without a heartbeat, so it may have lived and waited long after its tape's end */
    bool closed, aborted, has_progress, polls, lossy;
    kt_witness *witnesses;
    size_t witness_count;
    struct kt_kept_text *texts;

    /* The judges' own. */
    int64_t offset_ns, slack_ns; /* to a clock that all share, and how wrong that may be */
    bool aligned;
    bool blind;    /* it is paused or expired, or went on after its tape stopped */
    bool outlived; /* its peers went on for long after work that its tape does not reach */
    bool gone;     /* it ended before anything hung */
    bool wanted;   /* more of its tape might change the verdict */
} kt_process;

/* Reads at least `depth` launches of its files before `until_ns`, in place of what it held. */
void kt_process_read(kt_process *process, int64_t until_ns);

/* The part of that which sums up the trail. */
void kt_witnesses_make(kt_process *process, kt_trail *trail, const kerntape_tape *tape);

/* A copy that lasts as long as the process does, and is the same for equal texts. */
const char *kt_process_keep(kt_process *process, const char *text);

void kt_process_free(kt_process *process);

/* The one with this number, or NULL if it was not kept. */
kt_op *kt_line_op(const kt_line *line, int64_t sequence);

#endif
