#include "record/worker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "record/clock.h"

static void *run(void *argument)
{
    kt_worker *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    for (;;) {
        unsigned asked = worker->asked;
        int64_t sleep_ns = worker->round(asked != worker->served);
        worker->served = asked;
        if (sleep_ns == KT_WORKER_DONE)
            break;
        struct timespec timeout = {sleep_ns / KT_SECOND, sleep_ns % KT_SECOND};
        if (sleep_ns)
            syscall(SYS_futex, &worker->asked, FUTEX_WAIT_PRIVATE, asked, &timeout, NULL, 0);
    }
    worker->running = false;
    return NULL;
}

int kt_worker_start(kt_worker *worker)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    worker->running = true;
    int error = pthread_create(&thread, NULL, run, worker);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        worker->running = false;
    else
        pthread_detach(thread);
    return error;
}

bool kt_worker_sync(kt_worker *worker, int64_t deadline_ns)
{
    unsigned ticket = ++worker->asked;
    syscall(SYS_futex, &worker->asked, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    while ((int)(worker->served - ticket) < 0)
        if (!worker->running || !kt_nap_before(deadline_ns))
            return false;
    return true;
}

bool kt_nap_before(int64_t deadline_ns)
{
    if (kt_clock_system_ns() >= deadline_ns)
        return false;
    /* The raw call is no cancellation point, so a job's thread cannot be cancelled inside us. */
    syscall(SYS_nanosleep, &(struct timespec){0, 100 * KT_MICROSECOND}, NULL);
    return true;
}
