/* The recorder's life: it starts at the process's first recorded call, and stops for good at the
 * end of the process, when it fails, and in a forked child. Any thread. */
#ifndef KT_RECORD_RECORDER_H
#define KT_RECORD_RECORDER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { KT_IDLE, KT_STARTING, KT_RECORDING, KT_STOPPED } kt_recorder_state;

extern _Atomic kt_recorder_state kt_state;
extern atomic_bool kt_paused;
extern _Atomic int64_t kt_resumed_ns; /* calls before then may have gone unseen */

/* Whether the hooks have work to do. Relaxed: a thread synchronises in kt_recorder_start. */
static inline bool kt_recorder_is_listening(void)
{
    return atomic_load_explicit(&kt_state, memory_order_relaxed) != KT_STOPPED &&
           !atomic_load_explicit(&kt_paused, memory_order_relaxed);
}

static inline bool kt_recorder_is_running(void)
{
    return kt_state == KT_RECORDING;
}

/* Whether a call that got no lane is missing from a tape. */
static inline bool kt_recorder_misses_calls(void)
{
    kt_recorder_state state = kt_state;
    return state == KT_RECORDING || state == KT_STARTING;
}

static inline bool kt_recorder_has_stopped(void)
{
    return kt_state == KT_STOPPED;
}

/* True if it is recording. It stays idle, with no thread or file, until CUDA is initialised. */
bool kt_recorder_start(void);

void kt_recorder_stop(void);

/* Whether this process may hold driver handles of ours, as it does even after a stop. */
bool kt_recorder_has_run(void);

/* Returns whether that changed anything. */
bool kt_recorder_pause(bool pause);

void kt_recorder_time_all(double seconds);

/* Whether all that has finished is on the tape, within a bounded time. */
bool kt_recorder_flush(void);

/* Flushes. Safe after vfork. */
void kt_recorder_before_exec(void);

/* Before each thread's first launch. A job may set our variables up to the first of these. */
void kt_recorder_meet_launch(void);

/* As recording starts; or for the writer, if the job has changed them. */
void kt_recorder_read_settings(void);

/* Puts every finished launch on the tape and closes it, within a bounded time. It does nothing in
 * a process that is not recording, and is safe in a signal handler and after vfork. */
void kt_recorder_close(void);

#endif
