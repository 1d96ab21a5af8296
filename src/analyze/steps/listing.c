#include "analyze/steps/listing.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

static const kt_tape_steps no_tape;

static void describe_process(const kt_tape_steps *tape, bool shown, kt_row *row)
{
    kt_put_text(row, "host", NULL, KT_TEXT, tape->host);
    kt_put(row, "pid", shown ? "pid" : NULL, KT_ID, tape->pid);
    kt_put(row, "rank", shown ? "rank" : NULL, KT_ID, tape->rank);
}

static int64_t if_any(int64_t count, int64_t value)
{
    return count ? value : KERNTAPE_UNKNOWN;
}

static void describe_step(const kt_step_listing *listing, const kt_tape_steps *tape,
                          const kt_step *step, kt_row *row)
{
    describe_process(tape, listing->tape_count > 1, row);
    kt_put(row, "step", "step", KT_ID, if_any(step->number, step->number));
    kt_put_text(row, "phase", listing->slow_only ? NULL : "phase", KT_TEXT,
                kt_step_phase_name(step->phase));
    kt_put(row, NULL, "time", KT_OFFSET, kt_minus(step->start_ns, listing->origin_ns));
    kt_put(row, "start_ns", NULL, KT_INSTANT, step->start_ns);
    kt_put(row, "duration_ns", "took", KT_DURATION, step->end_ns - step->start_ns);
    kt_put(row, "slow", NULL, KT_FLAG, step->excess_ns > 0);
    kt_put(row, "excess_ns", "excess", KT_DURATION, if_any(step->excess_ns, step->excess_ns));
    kt_put(row, "wait_ns", "waited", KT_DURATION, step->wait_ns);
    kt_put(row, "launches", "launches", KT_COUNT, step->launches);
}

static void describe_row(const void *source, size_t index, kt_row *row)
{
    const kt_step_listing *listing = source;
    if (index == KT_BLANK_ROW)
        describe_step(listing, &no_tape, &(kt_step){0}, row);
    else
        describe_step(listing, &listing->tapes[listing->rows[index].tape],
                      &listing->rows[index].step, row);
}

static void describe_tape(const void *source, size_t index, kt_row *row)
{
    const kt_step_listing *listing = source;
    const kt_tape_steps *tape = index == KT_BLANK_ROW ? &no_tape : &listing->tapes[index];
    const kt_steps *of = &tape->steps;
    describe_process(tape, true, row);
    kt_put_text(row, "found_by", NULL, KT_TEXT, kt_step_source_name(of->source));
    kt_put_text(row, "range", NULL, KT_TEXT, of->range);
    kt_put_text(row, "ends_at", NULL, KT_TEXT, of->closing);
    kt_put(row, "steps", "steps", KT_COUNT, of->count);
    kt_put(row, "warm_up_steps", "warm-up", KT_COUNT, of->warm_up);
    kt_put(row, "warm_up_ns", NULL, KT_DURATION, of->warm_up_ns);
    kt_put(row, "incomplete_steps", NULL, KT_COUNT, of->incomplete);
    kt_put(row, "steady_steps", NULL, KT_COUNT, of->steady);
    kt_put(row, "steady_ns", NULL, KT_DURATION, of->steady_ns);
    kt_put(row, "median_ns", "median", KT_DURATION, if_any(of->steady, of->median_ns));
    kt_put(row, "mean_ns", "mean", KT_DURATION, of->steady ? of->steady_ns / of->steady : -1);
    kt_put(row, "p10_ns", NULL, KT_DURATION, if_any(of->steady, of->p10_ns));
    kt_put(row, "p90_ns", NULL, KT_DURATION, if_any(of->steady, of->p90_ns));
    kt_put(row, "max_ns", "max", KT_DURATION, if_any(of->steady, of->max_ns));
    kt_put(row, "runs_ahead", NULL, KT_FLAG, of->runs_ahead);
    kt_put(row, "other_stretches", NULL, KT_COUNT, of->others);
    kt_put(row, "other_ns", NULL, KT_DURATION, of->other_ns);
    kt_put(row, "slow_steps", "slow", KT_COUNT, of->slow);
    kt_put(row, "excess_ns", "excess", KT_DURATION, of->slow_ns);
    kt_put(row, "period_steps", "period", KT_COUNT, if_any(of->period, of->period));
    kt_put(row, "periodic_excess_ns", NULL, KT_DURATION, if_any(of->period, of->period_excess_ns));
    const kt_pace_change *change = &of->change;
    kt_put(row, "change_step", NULL, KT_ID, if_any(change->step, change->step));
    kt_put(row, "before_change_ns", NULL, KT_DURATION, if_any(change->step, change->before_ns));
    kt_put(row, "after_change_ns", NULL, KT_DURATION, if_any(change->step, change->after_ns));
}

kt_table kt_step_rows(const kt_step_listing *listing)
{
    return (kt_table){listing->row_count, listing, describe_row};
}

kt_table kt_step_tapes(const kt_step_listing *listing)
{
    return (kt_table){listing->tape_count, listing, describe_tape};
}

static bool add_record(void *state, const kt_source *source, const kerntape_record *record,
                       const kt_name *name)
{
    (void)source, (void)name;
    kt_step_listing *listing = state;
    if (!listing->finder)
        listing->finder = kt_step_finder_new(listing->filter);
    kt_step_finder_add(listing->finder, record);
    return true;
}

static void list(kt_step_listing *listing, const kt_step *step)
{
    if (!kt_filter_passes_time(listing->filter, step->start_ns, listing->origin_ns) ||
        ((size_t)listing->matching_rows++ >= listing->most_rows && !listing->slow_only))
        return;
    if (listing->sink.put) {
        kt_row row;
        row.count = 0;
        describe_step(listing, &listing->tapes[listing->tape_count - 1], step, &row);
        listing->sink.put(listing->sink.state, &row);
        return;
    }
    KT_RESERVE(listing->rows, listing->row_capacity, listing->row_count + 1);
    listing->rows[listing->row_count++] = (kt_listed_step){listing->tape_count - 1, *step};
}

static int worst_first(const void *left, const void *right)
{
    const kt_step *a = &((const kt_listed_step *)left)->step;
    const kt_step *b = &((const kt_listed_step *)right)->step;
    return a->excess_ns != b->excess_ns ? kt_rising(b->excess_ns, a->excess_ns)
                                        : kt_rising(a->start_ns, b->start_ns);
}

static void end_tape(void *state, const kt_source *source)
{
    kt_step_listing *listing = state;
    KT_RESERVE(listing->tapes, listing->tape_capacity, listing->tape_count + 1);
    kt_tape_steps *tape = &listing->tapes[listing->tape_count++];
    *tape = (kt_tape_steps){
        .host = xstrdup(source->tape->host), .pid = source->tape->pid, .rank = source->tape->rank};
    kt_steps *steps = &tape->steps;
    if (listing->finder)
        kt_step_finder_finish(listing->finder, steps);
    listing->finder = NULL;
    if (listing->slow_only) {
        for (size_t i = 0; i < steps->slowest_count; i++)
            list(listing, &steps->slowest[i]);
        if (listing->row_count)
            qsort(listing->rows, listing->row_count, sizeof *listing->rows, worst_first);
        if (listing->row_count > listing->most_rows)
            listing->row_count = listing->most_rows;
    } else {
        for (size_t i = 0; i < steps->row_count; i++)
            list(listing, &steps->rows[i]);
        listing->rows_left_out += steps->rows_left_out;
    }
    kt_steps_free_rows(steps);
}

kt_analysis kt_step_listing_analysis(kt_step_listing *listing)
{
    return (kt_analysis){.state = listing, .record = add_record, .tape_end = end_tape};
}

void kt_step_listing_free(kt_step_listing *listing)
{
    for (size_t i = 0; i < listing->tape_count; i++)
        free(listing->tapes[i].host);
    free(listing->tapes);
    free(listing->rows);
}
