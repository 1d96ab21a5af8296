/* The driver's own threads. Each starts when first needed and is never stopped: the library stays
 * loaded and tears nothing down, and a forked child never enters the driver. Call with the lock
 * held. */
#ifndef SIM_THREADS_H
#define SIM_THREADS_H

#include <pthread.h>
#include <stdbool.h>

struct sim_thread {
    const char *name;
    void *(*body)(void *self);
    pthread_cond_t has_work;
    bool started;
};

/* Signals `has_work`, or the first time starts the thread, with all signals blocked. */
void sim_thread_wake(struct sim_thread *thread);

/* Keeps the timeline moving while the program makes no call. Holds are counted. */
void sim_ticker_hold(void);
void sim_ticker_release(void);

#endif
