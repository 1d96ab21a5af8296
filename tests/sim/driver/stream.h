/* Streams: what a handle means to the calling thread, and how work gets from a call to a queue or
 * into a capture. Call with the lock held. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "context.h"
#include "timeline.h"
#include "work.h"

/* The nodes that the next captured work will depend on: a stretch of a list that the capture owns.
 */
struct sim_frontier {
    size_t first, count;
};

struct sim_stream {
    struct sim_object object;
    struct sim_context *context;
    struct sim_queue *queue;
    unsigned long long id;
    unsigned flags;
    int priority;
    const void *thread; /* whose per-thread stream it is */
    struct sim_capture *capture;
    struct sim_frontier frontier;
};

extern struct sim_pool sim_streams;

/* Looks a handle up, and checks its context. */
CUresult sim_stream_find(CUstream handle, struct sim_stream **stream);

/* Also refuses what a capture forbids, and waits, without the lock, for room in the queue. */
CUresult sim_stream_find_for_work(CUstream handle, struct sim_stream **stream);

/* The stream's queue, once it is made to wait for the work that the legacy stream's rules put
 * first. */
struct sim_queue *sim_stream_ordered_queue(struct sim_stream *stream);

/* Queues work, or captures it. */
void sim_stream_submit(struct sim_stream *stream, const struct sim_work *work);

/* Waits, without the lock, for the stream's work, and returns the error that it may have raised. */
CUresult sim_stream_finish(struct sim_stream *stream);

/* Does so after a launch if CUDA_LAUNCH_BLOCKING asks for it. */
CUresult sim_stream_finish_launch(struct sim_stream *stream);

#endif
