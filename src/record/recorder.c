#include "record/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/budget.h"
#include "record/call.h"
#include "record/clock.h"
#include "record/cues.h"
#include "record/fork_guard.h"
#include "record/graphs.h"
#include "record/identity.h"
#include "record/loader.h"
#include "record/monitor.h"
#include "record/options.h"
#include "record/output.h"
#include "record/resolver.h"
#include "record/sampler.h"
#include "record/say.h"
#include "record/streams.h"
#include "record/teardown.h"
#include "record/writer.h"

#define START_WAIT_NS (2 * KT_SECOND)
#define FLUSH_WAIT_NS (2 * KT_SECOND)

KT_HOT_DATA _Atomic kt_recorder_state kt_state;
KT_HOT_DATA atomic_bool kt_paused;
KT_HOT_DATA _Atomic int64_t kt_resumed_ns;
static _Atomic pid_t recording_pid;

void kt_recorder_stop(void)
{
    kt_state = KT_STOPPED;
}

/* CUDA does not work in the child of a process that has used it, so there is nothing to restart. */
static void leave_child(void)
{
    kt_recorder_stop();
    recording_pid = 0;
    kt_fork_guard_abandon();
    kt_graphs_abandon();
    kt_output_close();
}

/* A child of vfork or of a raw clone shares or copies our state, but has none of our threads. */
static bool is_recording_here(void)
{
    return kt_recorder_is_running() && getpid() == recording_pid;
}

bool kt_recorder_has_run(void)
{
    return recording_pid;
}

bool kt_recorder_pause(bool pause)
{
    if (!pause && kt_paused)
        kt_resumed_ns = kt_clock_ns();
    return atomic_exchange(&kt_paused, pause) != pause;
}

void kt_recorder_time_all(double seconds)
{
    kt_budget_waive_until(
        seconds > 0 ? kt_clock_ns() + (int64_t)((seconds < 1e9 ? seconds : 1e9) * KT_SECOND) : 0);
    if (kt_recorder_is_running())
        kt_sampler_review();
}

bool kt_recorder_flush(void)
{
    if (!is_recording_here())
        return false;
    int job_errno = errno;
    kt_worker_sync(&kt_resolver, kt_clock_ns() + FLUSH_WAIT_NS);
    bool written = kt_worker_sync(&kt_writer, kt_clock_ns() + FLUSH_WAIT_NS) &&
                   kt_recorder_is_running() && kt_writer_is_writing();
    errno = job_errno;
    return written;
}

void kt_recorder_before_exec(void)
{
    if (!is_recording_here())
        return;
    kt_remark("the process called exec");
    kt_recorder_flush();
}

/* Later exit handlers may still launch, and those launches are recorded without GPU times. */
static void before_cuda_ends(void)
{
    if (!is_recording_here())
        return;
    kt_teardown_process();
    kt_monitor_stop();
    kt_worker_sync(&kt_writer, kt_clock_ns() + FLUSH_WAIT_NS);
}

void kt_recorder_read_settings(void)
{
    kt_options_read();
    kt_identity_read();
    kt_budget_open();
    kt_sampler_start();
}

static int start_resolver(void)
{
    bool needed = kt_option.timing != KT_TIMING_OFF || kt_option.progress;
    return needed && !kt_resolver.running ? kt_worker_start(&kt_resolver) : 0;
}

void kt_recorder_meet_launch(void)
{
    static atomic_bool met;
    if (!kt_recorder_start() || atomic_exchange(&met, true))
        return;
    /* By now the runtime has registered its own handlers, so this one runs before them. */
    atexit(before_cuda_ends);
    bool changed = kt_options_have_changed() || kt_identity_has_changed();
    kt_writer_confirm(changed);
    if (changed && kt_worker_sync(&kt_writer, kt_clock_ns() + FLUSH_WAIT_NS) &&
        start_resolver() != 0)
        kt_sampler_stop();
    kt_monitor_confirm(changed);
}

void kt_recorder_close(void)
{
    if (!is_recording_here())
        return;
    int job_errno = errno;
    kt_teardown_process();
    kt_recorder_stop();
    kt_writer_close_next();
    kt_worker_sync(&kt_writer, kt_clock_ns() + FLUSH_WAIT_NS);
    errno = job_errno;
}

static kt_recorder_state start(void)
{
    /* The tape begins with the call that started it. */
    int64_t start_ns = kt_this_call.start_ns ? kt_this_call.start_ns : kt_clock_ns();
    if (kt_options_disabled())
        return KT_STOPPED;
    CUcontext current;
    if (!kt_driver_load()) {
        if (!kt_loader_driver_symbol("cuInit"))
            return KT_IDLE;
        kt_warn("the driver is older than CUDA 12; nothing is recorded");
        return KT_STOPPED;
    }
    if (kt_cuda.context_current(&current) != CUDA_SUCCESS)
        return KT_IDLE;

    kt_recorder_read_settings();
    if (kt_identity_process()->cuda_version > KT_NEWEST_CUDA)
        kt_captures_seen = true; /* it may have ways to begin one that we do not hook */
    if (kt_paused)
        kt_cue_give(KERNTAPE_PAUSE);
    recording_pid = getpid();
    int error = kt_writer_prepare(start_ns) ? pthread_atfork(NULL, NULL, leave_child) : ENOMEM;
    if (!error && (atexit(before_cuda_ends) != 0 || at_quick_exit(kt_recorder_close) != 0))
        error = ENOMEM;
    if (!error)
        error = start_resolver();
    if (!error)
        error = kt_worker_start(&kt_writer);
    if (!error && kt_worker_start(&kt_monitor) != 0)
        kt_remark("there are no stacks or card readings: their thread could not be started");
    if (!error)
        return KT_RECORDING;
    char cause[128];
    kt_warn("cannot start: %s; nothing is recorded", strerror_r(error, cause, sizeof cause));
    return KT_STOPPED;
}

bool kt_recorder_start(void)
{
    /* It is the starting thread's, so one that is stuck in the driver holds up the others once, and
     * not at each call. So does one that a fork has left behind. */
    static _Atomic int64_t deadline_ns;
    kt_recorder_state seen;
    do {
        seen = KT_IDLE;
        if (kt_state == KT_IDLE)
            deadline_ns = kt_clock_ns() + START_WAIT_NS;
        if (atomic_compare_exchange_strong(&kt_state, &seen, KT_STARTING)) {
            /* The writer may have failed and stopped us already. */
            kt_recorder_state starting = KT_STARTING;
            atomic_compare_exchange_strong(&kt_state, &starting, start());
        }
    } while (seen == KT_STARTING && kt_nap_before(deadline_ns));
    return kt_recorder_is_running();
}
