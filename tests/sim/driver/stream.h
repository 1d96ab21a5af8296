/* Streams: what a handle means to the calling thread, and how work gets from a call to a queue or
 * into a capture. Call with the lock held. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "context.h"
#include "timeline.h"

struct sim_stream {
    struct sim_object object;
    struct sim_context *context;
    struct sim_queue *queue;
    unsigned long long id;
    unsigned flags;
    int priority;
    const void *thread; /* whose per-thread stream it is */
    struct sim_capture *capture;
    /* Steps captured here, and how many of them another stream of the capture has waited for. */
    size_t captured_steps, joined_steps;
};

extern struct sim_pool sim_streams;

/* Looks a handle up, and checks its context. */
CUresult sim_stream_find(CUstream handle, struct sim_stream **stream);

/* Also refuses what a capture forbids, and waits, without the lock, for room in the queue. */
CUresult sim_stream_find_for_work(CUstream handle, struct sim_stream **stream);

/* The stream's queue, once it is made to wait for the work that the legacy stream's rules put
 * first. */
struct sim_queue *sim_stream_ordered_queue(struct sim_stream *stream);

/* Queues a program, or captures it. */
void sim_stream_submit(struct sim_stream *stream, const struct sim_program *program);

/* Waits, without the lock, for the stream's work, and returns the error that it may have raised. */
CUresult sim_stream_finish(struct sim_stream *stream);

/* Does so after a launch if CUDA_LAUNCH_BLOCKING asks for it. */
CUresult sim_stream_finish_launch(struct sim_stream *stream);

#endif
