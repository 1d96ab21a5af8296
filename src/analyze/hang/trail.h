/* What the end of one tape shows: its newest launches and NCCL operations, how far each stream is
 * known to have got, and the calls that had not returned. It points into its reader, and must not
 * outlast it. One thread at a time. */
#ifndef KT_ANALYZE_HANG_TRAIL_H
#define KT_ANALYZE_HANG_TRAIL_H

#include <kerntape/reader.h>

#include "analyze/memory.h"

/* A GPU's queue holds about a thousand launches, and at most four times that. */
enum { KT_QUEUE_LAUNCHES = 1 << 12 };
/* More than a GPU's queues hold, so a launch before these has finished, or is known not to have. */
enum { KT_TRAIL_LAUNCHES = 1 << 14, KT_TRAIL_OPERATIONS = 1 << 14 };

/* How far the GPU had got with a launch or an operation. From KT_UNDONE on, it had not finished. */
typedef enum kt_standing { KT_UNSEEN, KT_DONE, KT_UNDONE, KT_BEHIND, KT_REACHED } kt_standing;

typedef struct kt_trail_launch {
    int64_t id, at_ns;
    int64_t reached_ns; /* with KT_REACHED */
    int64_t graph, kernels;
    uint64_t batch;
    const kerntape_kernel *kernel;
    const kerntape_location *stack, *python;
    struct kt_trail_stream *stream; /* NULL in a place that is not in use */
    kt_standing standing;
    bool marked; /* its standing is a progress mark's */
} kt_trail_launch;

typedef struct kt_trail_stream {
    struct kt_stream_key {
        int64_t device, id;
    } key;
    const struct kt_trail_stream *context; /* stands for all of the device's streams */
    size_t index;
    int64_t finished_ns; /* what was launched up to then has finished */
    int64_t progress_ns; /* when something was last seen to finish */
    int64_t newest_ns;
    int64_t finished_mark;
    struct {
        int64_t id, seen_ns;
        kt_standing standing;
    } mark;
    kt_trail_launch held; /* the oldest unfinished one that is no longer among the newest */
    UT_hash_handle hh;
} kt_trail_stream;

typedef enum kt_direction { KT_TO_ALL, KT_SENDS, KT_RECEIVES } kt_direction;

/* The operations of one rank that count their sequence numbers together. */
typedef struct kt_trail_line {
    struct kt_line_key {
        uint64_t communicator;
        int64_t rank, direction, peer;
    } key;
    int64_t size, device, last_sequence;
    size_t index;
    UT_hash_handle hh;
} kt_trail_line;

typedef struct kt_trail_operation {
    const kt_trail_line *line;
    const kerntape_nccl *nccl;
    const char *api;
    kt_trail_stream *stream;
    int64_t sequence, bytes, at_ns;
    uint64_t batch;
} kt_trail_operation;

typedef struct kt_trail_thread {
    int64_t tid;
    int64_t returned_ns, nccl_returned_ns;
    kerntape_record call, nccl_call; /* the last that were seen open, or of kind 0 */
    UT_hash_handle hh;
} kt_trail_thread;

/* Starts as zeros, but for `until_ns`. Times that it has not seen are 0. */
typedef struct kt_trail {
    int64_t until_ns;          /* what happened later is left out */
    kt_trail_launch *launches; /* by id */
    int64_t newest_launch, launch_count;
    kt_trail_operation *operations;
    size_t operation_count, operation_capacity; /* the count goes on as the oldest are replaced */
    kt_trail_stream *streams, *last_stream;
    kt_trail_line *lines;
    kt_trail_thread *threads, *last_thread;
    int64_t active_ns; /* the last return of a call that is no query, or end of work on the GPU */
    int64_t polled_ns, lost_ns;
    int64_t aborted_ns; /* when it began to abort its communicators, unless it went on after that */
    int64_t paused_ns, resumed_ns;
    struct kt_trail_fault {
        int64_t at_ns, error, device;
    } fault;
    int64_t refused_ns; /* the launch of the first timing that the driver has refused ever since */
    int64_t timed_ns;   /* the launch of the newest that it gave */
} kt_trail;

void kt_trail_take(kt_trail *trail, const kerntape_record *record);

kt_trail_stream *kt_trail_stream_of(kt_trail *trail, int64_t device, int64_t id);

/* NULL if it is not at hand. */
kt_trail_launch *kt_trail_launch_of(const kt_trail *trail, kt_trail_stream *stream, int64_t id);

int64_t kt_trail_finished_ns(const kt_trail_stream *stream);

/* Once all is taken: the launches that are not known to have finished, oldest first, as an array to
 * free. It settles the standing of every launch. */
kt_trail_launch **kt_trail_pending(kt_trail *trail, size_t *count);

/* A call of the thread that had not returned, CUDA's rather than the NCCL call round it, or NULL.
 */
const kerntape_record *kt_trail_open_call(const kt_trail_thread *thread);

bool kt_trail_is_of_nccl(const kt_trail_launch *launch);

void kt_trail_free(kt_trail *trail);

#endif
