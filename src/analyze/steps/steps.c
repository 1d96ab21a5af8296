#include "analyze/steps/steps.h"

#include <stdlib.h>

#include "analyze/saturate.h"

static int holds(const void *key, const void *item)
{
    int64_t at_ns = *(const int64_t *)key;
    const kt_step *row = item;
    return at_ns < row->start_ns ? -1 : at_ns >= row->end_ns;
}

const kt_step *kt_steps_at(const kt_steps *steps, int64_t at_ns)
{
    return steps->row_count ? bsearch(&at_ns, steps->rows, steps->row_count, sizeof(kt_step), holds)
                            : NULL;
}

int64_t kt_slowdown_ns(const kt_steps *steps)
{
    const kt_pace_change *change = &steps->change;
    return kt_round((double)kt_greater(0, change->after_ns - change->before_ns) *
                    (double)change->steps_after);
}

void kt_steps_free_rows(kt_steps *steps)
{
    free(steps->rows);
    free(steps->wanted.items);
    steps->rows = NULL;
    steps->row_count = 0;
    steps->wanted = (kt_spans){0};
}

void kt_steps_free(kt_steps *steps)
{
    kt_steps_free_rows(steps);
    *steps = (kt_steps){0};
}

const char *kt_step_phase_name(kt_step_phase phase)
{
    static const char *const names[] = {
        [KT_PHASE_SET_UP] = "set_up",         [KT_PHASE_WARM_UP] = "warm_up",
        [KT_PHASE_STEADY] = "steady",         [KT_PHASE_OTHER] = "other",
        [KT_PHASE_INCOMPLETE] = "incomplete",
    };
    return names[phase];
}

const char *kt_step_source_name(kt_step_source source)
{
    static const char *const names[] = {
        [KT_STEPS_NONE] = "none",
        [KT_STEPS_SEQUENCE] = "sequence",
        [KT_STEPS_MARKS] = "marks",
        [KT_STEPS_RANGE] = "range",
    };
    return names[source];
}
