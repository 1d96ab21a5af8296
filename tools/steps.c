#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "analyze/steps/listing.h"
#include "answer.h"
#include "messages.h"
#include "output/escape.h"
#include "output/units.h"
#include "reading.h"

enum { LINES_ROUND_TABLE = 14, SLOW_ROWS = 10, TAPE_ROWS = 8 };
/* Slow steps that cost less of the steady steps' time are not the headline. */
static const double NOTABLE_SHARE = 0.02;

static kt_words duration(int64_t ns)
{
    return kt_duration(ns, false);
}

static double steady_share(const kt_steps *steps, int64_t ns)
{
    return steps->steady_ns > 0 ? (double)ns / (double)steps->steady_ns : 0;
}

static bool has_notable_slow(const kt_steps *steps)
{
    return steady_share(steps, steps->slow_ns) >= NOTABLE_SHARE;
}

static bool has_notable_period(const kt_steps *steps)
{
    return steady_share(steps, steps->period_excess_ns) >= NOTABLE_SHARE;
}

static void print_change(const kt_pace_change *change)
{
    printf("%s each at first, and %s from step %lld on", duration(change->before_ns).text,
           duration(change->after_ns).text, (long long)change->step);
}

static void print_headline(const kt_screen *screen, const kt_steps *steps)
{
    printf("%s%s", screen->bold, kt_count_of(steps->count, "step", "steps").text);
    if (steps->change.step && !has_notable_period(steps)) {
        fputs(": ", stdout);
        print_change(&steps->change);
        printf(".%s\n", screen->plain);
        return;
    }
    if (steps->steady && steps->runs_ahead)
        printf(" of %s on average", duration(steps->steady_ns / steps->steady).text);
    else if (steps->steady)
        printf(" of %s", duration(steps->median_ns).text);
    if (has_notable_period(steps))
        printf("; slow ones recur every %lld steps, %s longer each: %s of the time",
               (long long)steps->period,
               duration(steps->period_excess_ns / steps->period_steps).text,
               kt_percent(steady_share(steps, steps->period_excess_ns)).text);
    else if (has_notable_slow(steps))
        printf("; %s cost %s of the time, and step %lld took %s longer",
               kt_count_of(steps->slow, "slow one", "slow ones").text,
               kt_percent(steady_share(steps, steps->slow_ns)).text,
               (long long)steps->slowest[0].number, duration(steps->slowest[0].excess_ns).text);
    else if (steps->steady > 2)
        fputs(steps->slow ? "; slow ones cost little" : "; none is slow", stdout);
    printf(".%s\n", screen->plain);
}

static void print_source(const kt_request *request, const kt_steps *steps)
{
    fputs("  found by     ", stdout);
    if (steps->source == KT_STEPS_MARKS) {
        puts("the job's calls of kerntape_step");
    } else if (steps->source == KT_STEPS_RANGE) {
        fputs("NVTX ranges such as \"", stdout);
        kt_print_escaped(stdout, steps->range);
        puts(request->filter.step_range ? "\"" : "\" (--step-range names others)");
    } else {
        printf("repetition in the launches; a step ends %s\n",
               !strcmp(steps->closing, "optimizer") ? "after the optimizer"
               : !strcmp(steps->closing, "sync")    ? "with a sync or a copy to the host"
                                                    : "where they repeat");
    }
}

static void print_phases(const kt_steps *steps, int64_t origin_ns, bool has_beginning)
{
    if (has_beginning)
        printf("  set-up       %s from the start of recording to the first step\n",
               duration(kt_greater(kt_minus(steps->start_ns, origin_ns), 0)).text);
    if (steps->warm_up)
        printf("  warm-up      %s, %s\n", kt_count_of(steps->warm_up, "step", "steps").text,
               duration(steps->warm_up_ns).text);
    if (steps->steady)
        printf("  steady       %s, %s: median %s, 10%% to 90%% %s to %s, %s each\n",
               kt_count_of(steps->steady, "step", "steps").text, duration(steps->steady_ns).text,
               duration(steps->median_ns).text, duration(steps->p10_ns).text,
               duration(steps->p90_ns).text,
               kt_count_of((steps->steady_launches + steps->steady / 2) / steps->steady, "launch",
                           "launches")
                   .text);
    if (steps->change.step && has_notable_period(steps)) {
        fputs("  change       ", stdout);
        print_change(&steps->change);
        putchar('\n');
    }
    if (steps->slow) {
        printf("  slow         %s of those, by %s in all", kt_count(steps->slow).text,
               duration(steps->slow_ns).text);
        if (steps->period)
            printf("; %s recur every %lld steps", kt_count(steps->period_steps).text,
                   (long long)steps->period);
        putchar('\n');
    }
    if (steps->others)
        printf("  other        %s between steps, such as an evaluation, %s\n",
               kt_count_of(steps->others, "stretch", "stretches").text,
               duration(steps->other_ns).text);
    if (steps->incomplete)
        printf(
            "  incomplete   %s cut off, or with a pause or a loss; later numbers may be too low\n",
            kt_count_of(steps->incomplete, "step", "steps").text);
    if (steps->runs_ahead)
        puts("  runs ahead   most steps never wait for the GPU, so only their mean is its pace");
}

/* The tape that lost most to slow steps, or else has the most steps. */
static const kt_tape_steps *leading_tape(const kt_step_listing *listing)
{
    const kt_tape_steps *best = NULL;
    int64_t best_ns = 0;
    for (size_t i = 0; i < listing->tape_count; i++) {
        const kt_steps *steps = &listing->tapes[i].steps;
        int64_t lost_ns =
            kt_greater(has_notable_slow(steps) ? steps->slow_ns : 0, kt_slowdown_ns(steps));
        if (lost_ns > best_ns || (!best_ns && steps->count > (best ? best->steps.count : 0))) {
            best = &listing->tapes[i];
            best_ns = lost_ns;
        }
    }
    return best;
}

static void print_tapes(const kt_step_listing *listing, const kt_tape_steps *lead)
{
    int64_t with_steps = 0, fewest = INT64_MAX, most = 0, least_ns = INT64_MAX, most_ns = 0;
    for (size_t i = 0; i < listing->tape_count; i++) {
        const kt_steps *steps = &listing->tapes[i].steps;
        if (!steps->steady)
            continue;
        with_steps++;
        fewest = kt_lesser(fewest, steps->count);
        most = kt_greater(most, steps->count);
        least_ns = kt_lesser(least_ns, steps->median_ns);
        most_ns = kt_greater(most_ns, steps->median_ns);
    }
    printf("  tapes        that is %s %lld", lead->rank >= 0 ? "rank" : "pid",
           (long long)(lead->rank >= 0 ? lead->rank : lead->pid));
    if (with_steps) {
        printf("; %s of %s have %s", kt_count(with_steps).text,
               kt_count((int64_t)listing->tape_count).text, kt_count(fewest).text);
        if (most > fewest)
            printf(" to %s", kt_count(most).text);
        printf(" steps, with medians from %s to %s", duration(least_ns).text,
               duration(most_ns).text);
    }
    putchar('\n');
}

static void print_rows(const kt_screen *screen, const kt_step_listing *listing)
{
    size_t tapes = listing->tape_count, all = (size_t)listing->matching_rows;
    if (listing->slow_only && tapes > 1) {
        kt_table table = kt_step_tapes(listing);
        putchar('\n');
        kt_text_table(screen, &table, tapes < TAPE_ROWS ? tapes : TAPE_ROWS);
        if (tapes > TAPE_ROWS)
            printf("%s… and %s (steps --format json)%s\n", screen->dim,
                   kt_count_of((int64_t)(tapes - TAPE_ROWS), "more tape", "more tapes").text,
                   screen->plain);
    }
    for (size_t i = 0; listing->slow_only && i < tapes; i++)
        all += (size_t)listing->tapes[i].steps.slow - listing->tapes[i].steps.slowest_count;
    if (listing->row_count) {
        kt_table table = kt_step_rows(listing);
        putchar('\n');
        kt_text_table(screen, &table, listing->row_count);
        kt_print_more_rows(screen, all - listing->row_count, "", "steps");
    } else if (!listing->slow_only) {
        puts("No step passes the filters.");
    }
}

/* The timeline of the slowest step, or else where the time goes. */
static char *next_command(const kt_request *request, const kt_step_listing *listing,
                          const kt_tape_steps *lead)
{
    bool slow = lead && has_notable_slow(&lead->steps);
    char *next = kt_on_same_tapes(slow ? "export" : "report", request, false), *more;
    if (lead && request->filter.step_range)
        next = kt_add_word(kt_add_word(next, "--step-range"), request->filter.step_range);
    if (!slow)
        return next;
    long long step = lead->steps.slowest[0].number;
    if (listing->tape_count > 1 && lead->rank >= 0)
        more = xasprintf(" --rank %lld --step %lld", (long long)lead->rank, step);
    else
        more = xasprintf(" --step %lld", step);
    char *whole = xasprintf("%s%s -o step%lld.json.gz", next, more, step);
    free(next);
    free(more);
    return whole;
}

static void print_text(const kt_screen *screen, const kt_request *request,
                       const kt_step_listing *listing, const kt_scan *scan)
{
    const kt_tape_steps *lead = leading_tape(listing);
    if (!lead && !scan->totals.launches) {
        puts(request->filter.ranks.count ? "No steps: those ranks have no launch."
                                         : "No steps: no launch was recorded.");
        kt_print_next(screen, kt_on_same_tapes("info", request, false));
        return;
    }
    if (lead) {
        print_headline(screen, &lead->steps);
        if (listing->tape_count > 1)
            print_tapes(listing, lead);
        print_source(request, &lead->steps);
        print_phases(&lead->steps, listing->origin_ns, !scan->lacks_beginning);
        print_rows(screen, listing);
    } else if (request->filter.step_range) {
        puts("No steps: no NVTX range has that name. kerntape dump lists the ranges.");
    } else {
        puts("No steps: the launches do not repeat, and the job marked none.\n"
             "Call kerntape_step() in the job, or name an NVTX range with --step-range.");
    }
    kt_print_next(screen, next_command(request, listing, lead));
}

static void end_data(kt_writer *writer, const kt_scan *scan, const kt_step_listing *listing)
{
    kt_row summary = {0};
    kt_put(&summary, "tapes", NULL, KT_COUNT, scan->totals.tapes);
    kt_put(&summary, "open_tapes", NULL, KT_COUNT, scan->totals.open_tapes);
    kt_put(&summary, "lost", NULL, KT_COUNT, scan->totals.lost);
    kt_put(&summary, "rows_left_out", NULL, KT_COUNT, listing->rows_left_out);
    kt_put_list(&summary, "processes", NULL, kt_step_tapes(listing));
    kt_writer_end(writer, &summary);
}

static void perform(const kt_request *request)
{
    const kt_filter *filter = &request->filter;
    if (filter->kernel_count || filter->streams.count || filter->devices.count) {
        kt_error("a step takes in all of a process's launches, so --kernel, --stream and --device "
                 "do not apply; try kerntape stats --step");
        return;
    }
    kt_reading reading;
    kt_reading_open_whole(&reading, request);
    kt_row blank;
    kt_writer writer = kt_writer_for(request, &blank);
    bool text = request->format == KT_FORMAT_TEXT;
    kt_step_listing listing = {
        .filter = filter,
        .origin_ns = kt_scan_origin_ns(&reading.scan),
        .most_rows = kt_rows_to_show(request, &writer.screen, LINES_ROUND_TABLE, SIZE_MAX),
        .slow_only = text && !request->top && !kt_filter_splits_tapes(filter),
        .sink = text ? (kt_sink){0} : kt_writer_sink(&writer),
    };
    if (listing.slow_only)
        listing.most_rows = reading.inputs.count > 1 ? SLOW_ROWS / 2 : SLOW_ROWS;
    kt_table rows = kt_step_rows(&listing);
    kt_table_row(&rows, KT_BLANK_ROW, &blank);
    reading.streams_rows = !text;
    if (kt_reading_run(&reading, kt_step_listing_analysis(&listing))) {
        if (text)
            print_text(&writer.screen, request, &listing, &reading.scan);
        else
            end_data(&writer, &reading.scan, &listing);
    }
    if (listing.rows_left_out && (size_t)listing.matching_rows <= listing.most_rows)
        kt_warn("%s rows after a tape's first %s are not listed; --step chooses others",
                kt_count(listing.rows_left_out).text, kt_count(KT_MOST_STEP_ROWS).text);
    kt_step_listing_free(&listing);
    kt_reading_close(&reading);
}

const kt_command kt_command_steps = {
    .name = "steps",
    .purpose = "the job's training or decoding steps, and which were slow",
    .examples = "  kerntape steps kerntape-out\n"
                "  kerntape steps kerntape-out --step-range iteration --format csv\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "Finds steps by the repetition in each process's launches, unless the job marks "
        "them. Text lists\nthe slowest, or with --top or a filter the steps in order; CSV "
        "has a row for each. --kernel,\n--stream and --device do not apply.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP,
    .perform = perform,
};
