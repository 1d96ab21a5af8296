/* The simulated GPU: queues of programs on one timeline, and the lock that guards the whole driver.
 * Taking the lock plays out, in order of time, all that has happened since it was last taken.
 * Except for the clocks and sim_sleep, call with the lock held. */
#ifndef SIM_TIMELINE_H
#define SIM_TIMELINE_H

#include "../program.h"

#include <cuda.h>
#include <pthread.h>

#define SIM_LATENCY_NS 2000 /* from a call, or a store by the host, until the GPU acts on it */

struct sim_context;
struct sim_queue;

/* A place in a queue, which learns the time when it is reached. Counts its references. */
struct sim_mark;

int64_t sim_clock_ns(void);
void sim_sleep(int64_t duration_ns);

/* The GPU's own clock drifts against the host's. */
int64_t sim_to_gpu_ns(int64_t host_ns);
int64_t sim_to_host_ns(int64_t gpu_ns);

void sim_lock(void);
/* Gives up after a while, since exit() may come from a signal handler inside a driver call. */
bool sim_lock_at_exit(void);
void sim_unlock(void);

/* These let go of the lock for a while, so objects looked up before them may be gone after. */
void sim_pause(int64_t duration_ns);
void sim_wait(pthread_cond_t *condition);
void sim_mark_wait(struct sim_mark *mark);
/* Waits for the work queued so far in `owner`, which is a queue or a context. */
void sim_drain(const void *owner);

bool sim_is_busy(const void *owner);
bool sim_has_blocking_work(const struct sim_context *context);

/* A blocking queue takes turns with the legacy queue of its context. */
struct sim_queue *sim_queue_open(struct sim_context *context, unsigned long long stream_id,
                                 bool blocking);
/* The work in it still runs. */
void sim_queue_close(struct sim_queue *queue);
/* A queue that runs beside this one, and closes with it. Nothing waits for it unless told to. */
struct sim_queue *sim_queue_branch(struct sim_queue *queue, size_t index);
bool sim_queue_is_full(const struct sim_queue *queue);
void sim_queue_push(struct sim_queue *queue, const struct sim_program *program);
/* Returns a reference to a new mark at the end of the queue. */
struct sim_mark *sim_queue_mark(struct sim_queue *queue);
void sim_queue_await(struct sim_queue *queue, struct sim_mark *mark);
/* Makes later work in `queue` wait for what is now in `leader`, or in its context's blocking
 * queues. */
void sim_queue_follow(struct sim_queue *queue, struct sim_queue *leader);
void sim_queue_follow_blocking(struct sim_queue *queue);

/* SIM_NEVER until the mark is reached. */
int64_t sim_mark_time_ns(const struct sim_mark *mark);
/* Accepts NULL. */
void sim_mark_release(struct sim_mark *mark);

#endif
