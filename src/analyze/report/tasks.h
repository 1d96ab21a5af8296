/* The different things that one tape gave its GPUs to do, and how long each takes. */
#ifndef KT_ANALYZE_REPORT_TASKS_H
#define KT_ANALYZE_REPORT_TASKS_H

#include "analyze/estimate.h"
#include "analyze/launches/host_call.h"
#include "analyze/memory.h"

/* Times are clamped far below it, so that a few of them can be added without a check. */
#define KT_FOREVER_NS (INT64_C(1) << 57)

/* Where several run at once, the time counts for the first. */
typedef enum {
    KT_COMPUTING,
    KT_COMMUNICATING,
    KT_TRANSFERRING, /* to or from the host */
    KT_COPYING,
    KT_LABOUR_COUNT
} kt_labour;

/* There is no padding, so keys compare as bytes. */
typedef struct kt_task_key {
    const kt_name *name; /* NULL for a copy or a fill */
    int64_t device, bytes;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    uint16_t memory, source;
} kt_task_key;

/* A kernel in one shape, a graph, or a copy of one size. */
typedef struct kt_task {
    kt_timings timings;
    kt_bounded guess; /* for one that was not timed */
    bool unguessed;   /* there is nothing to go by */
    kt_labour labour;
    struct kt_task *kernel; /* whatever the shape; it is given only the timed launches */

    /* In the judged time. */
    int64_t launches, running_ns;
    int64_t alone_launches, alone_ns; /* with no other stream at work */

    double captured_ns, unbalanced_ns; /* of its captures, and what balance would save of that */
    int64_t captures;

    int64_t registers, static_shared_bytes;
    const char *site; /* the first that was seen */
    int64_t guessed_launches;
    kt_task_key key;
    UT_hash_handle hh;
} kt_task;

/* Never NULL: without room, shapes go uncounted. `name` is NULL for a copy or a fill. */
kt_task *kt_task_of(kt_task **tasks, const kerntape_record *record, const kt_name *name);

static inline void kt_task_learn(kt_task *task, const kerntape_record *record)
{
    kt_timings_add(&task->timings, record);
    if (record->timing == KERNTAPE_TIMED && task->kernel)
        kt_timings_add(&task->kernel->timings, record);
}

/* Brings each guess up to date. Without `any_timed`, work may have taken any time. */
void kt_tasks_guess(kt_task *tasks, int64_t bias_error_ns, bool any_timed);

/* `ns` with the interval that the task's mean has. */
kt_bounded kt_task_doubt(const kt_task *task, int64_t ns);

#endif
