/* A background thread that does a round of work now and then, and at once when asked. */
#ifndef KT_RECORD_WORKER_H
#define KT_RECORD_WORKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { KT_WORKER_DONE = -1 };

typedef struct {
    const char *name;
    /* Returns how long to sleep, or KT_WORKER_DONE. `asked` says that somebody waits for it. */
    int64_t (*round)(bool asked);
    atomic_uint asked;
    atomic_uint served;
    atomic_bool running;
} kt_worker;

/* The thread has every signal blocked. Returns 0 or an errno. */
int kt_worker_start(kt_worker *worker);

/* Waits for a whole round that starts after this call; false if the deadline passes first, or if
 * the worker has ended. Safe in a signal handler, as is the next. */
bool kt_worker_sync(kt_worker *worker, int64_t deadline_ns);

/* One step of a bounded wait: sleeps briefly, or returns false if the deadline has passed. */
bool kt_nap_before(int64_t deadline_ns);

#endif
