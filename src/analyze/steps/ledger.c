/* Rows are judged in batches, each against all steady steps up to its end. */
#include "analyze/steps/ledger.h"

#include "analyze/memory.h"
#include "analyze/steps/period.h"

enum { BATCH_ROWS = 1 << 16, MOST_SLOW = 1 << 14, UNEVEN_WARM_UP = 10, STEPS_BEFORE_LAST = 8 };

static int64_t duration_ns(const kt_step *step)
{
    return step->end_ns - step->start_ns;
}

/* Warm-up is the slow steps at the start. Early on, a single usual step does not end it. */
static void mark_warm_up(kt_ledger *ledger)
{
    kt_step *rows = ledger->pending, *end = rows + ledger->pending_count;
    kt_distribution all = {0};
    for (const kt_step *row = rows; row < end; row++)
        if (row->phase == KT_PHASE_STEADY)
            kt_distribution_add(&all, duration_ns(row), 1);
    int64_t limit_ns =
        all.count ? kt_plus(kt_distribution_percentile_ns(&all, 50), kt_slow_margin_ns(&all))
                  : INT64_MAX;
    kt_distribution_free(&all);
    int64_t *last = &ledger->steps.warm_up;
    for (const kt_step *row = rows; row < end; row++)
        if (row->phase == KT_PHASE_STEADY && duration_ns(row) > limit_ns &&
            row->number <= *last + (row->number <= UNEVEN_WARM_UP ? 2 : 1))
            *last = row->number;
    for (kt_step *row = rows; row < end && row->number <= *last; row++)
        if (row->phase == KT_PHASE_STEADY)
            row->phase = KT_PHASE_WARM_UP;
}

static void sum_up(kt_ledger *ledger, const kt_step *row)
{
    kt_steps *steps = &ledger->steps;
    if (row->phase == KT_PHASE_STEADY) {
        if (!steps->steady++)
            steps->steady_start_ns = row->start_ns;
        steps->steady_ns += duration_ns(row);
        steps->steady_launches += row->launches;
        ledger->waiting += row->wait_ns > 0;
        kt_distribution_add(&ledger->durations, duration_ns(row), 1);
        kt_step_sample_add(&ledger->sample, row);
    } else if (row->phase == KT_PHASE_WARM_UP) {
        steps->warm_up_ns += duration_ns(row);
    } else if (row->phase == KT_PHASE_INCOMPLETE) {
        steps->incomplete++;
    } else if (row->phase == KT_PHASE_OTHER && row->start_ns < steps->end_ns) {
        steps->others++;
        steps->other_ns += duration_ns(row);
    }
}

static void note_slow(kt_ledger *ledger, const kt_step *step)
{
    kt_steps *steps = &ledger->steps;
    steps->slow++;
    steps->slow_ns += step->excess_ns;
    if (ledger->slow_count < MOST_SLOW) {
        KT_RESERVE(ledger->slow, ledger->slow_capacity, ledger->slow_count + 1);
        ledger->slow[ledger->slow_count++] = *step;
    }
    size_t at = steps->slowest_count;
    steps->slowest_count += at < KT_SLOWEST_STEPS;
    for (; at && steps->slowest[at - 1].excess_ns < step->excess_ns; at--)
        if (at < KT_SLOWEST_STEPS)
            steps->slowest[at] = steps->slowest[at - 1];
    if (at < KT_SLOWEST_STEPS)
        steps->slowest[at] = *step;
}

static void keep(kt_ledger *ledger, const kt_step *row)
{
    kt_steps *steps = &ledger->steps;
    if (ledger->filter->steps.count) {
        if (!row->number || !kt_ranges_hold(&ledger->filter->steps, row->number))
            return;
        kt_spans_add(&steps->wanted, row->start_ns, row->end_ns);
    }
    if (steps->row_count == KT_MOST_STEP_ROWS) {
        steps->rows_left_out++;
        return;
    }
    KT_RESERVE(steps->rows, ledger->row_capacity, steps->row_count + 1);
    steps->rows[steps->row_count++] = *row;
}

static void judge_pending(kt_ledger *ledger)
{
    kt_steps *steps = &ledger->steps;
    if (!steps->steady)
        mark_warm_up(ledger);
    for (size_t i = 0; i < ledger->pending_count; i++)
        sum_up(ledger, &ledger->pending[i]);
    int64_t usual_ns = 0, least_excess_ns = 0;
    if (steps->steady) {
        usual_ns = steps->median_ns = kt_distribution_percentile_ns(&ledger->durations, 50);
        least_excess_ns = kt_slow_margin_ns(&ledger->durations);
        steps->runs_ahead = 2 * ledger->waiting < steps->steady;
        /* Then its steps are too short, and it makes up for them when it waits. */
        if (steps->runs_ahead)
            usual_ns = kt_greater(usual_ns, steps->steady_ns / steps->steady);
    }
    for (size_t i = 0; i < ledger->pending_count; i++) {
        kt_step *row = &ledger->pending[i];
        int64_t own_ns = kt_minus(duration_ns(row), steps->runs_ahead ? row->wait_ns : 0);
        if (row->phase == KT_PHASE_STEADY && kt_minus(own_ns, usual_ns) > least_excess_ns) {
            row->excess_ns = own_ns - usual_ns;
            note_slow(ledger, row);
        }
        keep(ledger, row);
    }
    ledger->pending_count = 0;
}

void kt_ledger_add(kt_ledger *ledger, kt_step row)
{
    kt_steps *steps = &ledger->steps;
    if (row.phase != KT_PHASE_OTHER) {
        row.number = ++steps->count;
        steps->end_ns = row.end_ns;
        if (row.number == 1)
            steps->start_ns = row.start_ns;
    } else if (!steps->count) {
        row.phase = KT_PHASE_SET_UP;
    }
    if (!row.number && ledger->pending_count &&
        !ledger->pending[ledger->pending_count - 1].number) {
        kt_step *latest = &ledger->pending[ledger->pending_count - 1];
        latest->end_ns = row.end_ns;
        latest->launches += row.launches;
        latest->wait_ns = kt_plus(latest->wait_ns, row.wait_ns);
        return;
    }
    /* Only with a step, so that a stretch before it is known to lie between two. */
    if (ledger->pending_count >= BATCH_ROWS && row.number)
        judge_pending(ledger);
    KT_RESERVE(ledger->pending, ledger->pending_capacity, ledger->pending_count + 1);
    ledger->pending[ledger->pending_count++] = row;
}

/* A tape that ends in a step lacks its last launches, or the wait that takes most of its time. */
static void mark_unfinished(kt_ledger *ledger)
{
    kt_step *last = &ledger->pending[ledger->pending_count - 1];
    int64_t compared = 0;
    for (size_t i = ledger->pending_count - 1; i-- && compared < STEPS_BEFORE_LAST;) {
        const kt_step *row = &ledger->pending[i];
        if (row->phase != KT_PHASE_STEADY)
            continue;
        if (duration_ns(last) >= duration_ns(row) / 2 ||
            (last->wait_ns >= row->wait_ns / 2 && last->launches >= row->launches / 2))
            return;
        compared++;
    }
    if (compared > 1 && last->phase == KT_PHASE_STEADY)
        last->phase = KT_PHASE_INCOMPLETE;
}

void kt_ledger_close(kt_ledger *ledger, kt_steps *steps)
{
    if (steps && ledger->steps.count) {
        mark_unfinished(ledger);
        judge_pending(ledger);
        *steps = ledger->steps;
        if (steps->steady) {
            steps->p10_ns = kt_distribution_percentile_ns(&ledger->durations, 10);
            steps->p90_ns = kt_distribution_percentile_ns(&ledger->durations, 90);
            steps->max_ns = ledger->durations.max_ns;
        }
        /* A host that runs ahead slows down when the queue fills, though the job does not. */
        if (!steps->runs_ahead)
            steps->change = kt_pace_change_of(&ledger->sample);
        bool has_all = steps->slow == (int64_t)ledger->slow_count;
        kt_find_period(steps, ledger->slow, ledger->slow_count,
                       has_all ? steps->count : ledger->slow[MOST_SLOW - 1].number);
    } else {
        kt_steps_free(&ledger->steps);
    }
    kt_distribution_free(&ledger->durations);
    free(ledger->sample.items);
    free(ledger->pending);
    free(ledger->slow);
}
