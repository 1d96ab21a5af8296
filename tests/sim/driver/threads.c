#include "threads.h"

#include "entries.h"
#include "timeline.h"

#include <signal.h>

#define TICK_NS 200000

void sim_thread_wake(struct sim_thread *thread)
{
    pthread_cond_signal(&thread->has_work);
    if (thread->started)
        return;
    pthread_t id;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&id, NULL, thread->body, thread) != 0)
        sim_abort("cannot start the thread %s", thread->name);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(id, thread->name);
    pthread_detach(id);
    thread->started = true;
}

static size_t holds;
static bool ticker_sleeps = true;

static void *tick(void *self)
{
    struct sim_thread *thread = self;
    sim_lock();
    for (;;) {
        ticker_sleeps = holds == 0;
        if (ticker_sleeps)
            sim_wait(&thread->has_work);
        else
            sim_pause(TICK_NS);
    }
    return NULL;
}

void sim_ticker_hold(void)
{
    static struct sim_thread ticker = {"sim-device", tick, PTHREAD_COND_INITIALIZER, false};
    if (holds++ == 0 && ticker_sleeps)
        sim_thread_wake(&ticker);
}

void sim_ticker_release(void)
{
    holds--;
}
