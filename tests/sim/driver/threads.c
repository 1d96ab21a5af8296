#include "threads.h"

#include "entries.h"
#include "timeline.h"

#include <pthread.h>
#include <signal.h>

#define TICK_NS 200000

struct worker {
    const char *name;
    void *(*body)(void *);
    pthread_cond_t has_work;
    bool started;
};

static void wake(struct worker *worker)
{
    pthread_cond_signal(&worker->has_work);
    if (worker->started)
        return;
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, worker->body, worker) != 0)
        sim_abort("cannot start the thread %s", worker->name);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, worker->name);
    pthread_detach(thread);
    worker->started = true;
}

static size_t holds;
static bool ticker_sleeps = true;

static void *tick(void *self)
{
    struct worker *worker = self;
    sim_lock();
    for (;;) {
        ticker_sleeps = holds == 0;
        if (ticker_sleeps)
            sim_wait(&worker->has_work);
        else
            sim_pause(TICK_NS);
    }
    return NULL;
}

void sim_ticker_hold(void)
{
    static struct worker ticker = {"sim-device", tick, PTHREAD_COND_INITIALIZER, false};
    if (holds++ == 0 && ticker_sleeps)
        wake(&ticker);
}

void sim_ticker_release(void)
{
    holds--;
}
