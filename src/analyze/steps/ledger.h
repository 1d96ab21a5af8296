/* Numbers a tape's steps as they are cut, tells warm-up and slow ones, and sums them up. */
#ifndef KT_ANALYZE_STEPS_LEDGER_H
#define KT_ANALYZE_STEPS_LEDGER_H

#include "analyze/distribution.h"
#include "analyze/saturate.h"
#include "analyze/steps/change.h"
#include "analyze/steps/events.h"

/* Starts as zeros, but for `filter`. */
typedef struct kt_ledger {
    const kt_filter *filter;
    kt_steps steps;
    size_t row_capacity;
    kt_step *pending; /* rows that are yet to be judged */
    size_t pending_count, pending_capacity;
    kt_distribution durations;
    kt_step_sample sample;
    int64_t waiting; /* steady steps that waited for the GPU */
    kt_step *slow;   /* the first of them, in which a period is looked for */
    size_t slow_count, slow_capacity;
} kt_ledger;

/* Returns whether launches are missing there. */
static inline bool kt_step_count_event(kt_step *step, const kt_event *event)
{
    step->launches += kt_event_is_launch(event);
    if (kt_event_is_wait(event))
        step->wait_ns = kt_plus(step->wait_ns, event->end_ns - event->at_ns);
    return event->symbol == KT_SYMBOL_GAP;
}

static inline bool kt_ledger_has_steps(const kt_ledger *ledger)
{
    return ledger->steps.count > 0;
}

/* In order of time, with the phase steady, incomplete or other. */
void kt_ledger_add(kt_ledger *ledger, kt_step row);

/* Frees the ledger. With `steps`, it hands over what it holds. */
void kt_ledger_close(kt_ledger *ledger, kt_steps *steps);

#endif
