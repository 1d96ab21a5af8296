#include "reading.h"

#include <unistd.h>

#include "analyze/memory.h"
#include "analyze/now.h"
#include "copies.h"
#include "messages.h"
#include "output/units.h"

enum { FIRST_PROGRESS_MS = 500, PROGRESS_PERIOD_MS = 100 };

typedef enum {
    DAMAGED,
    LOSSY,
    NOT_CLOSED,
    FRAMELESS,
    RECENT_ONLY,
    LONE_SEGMENT,
    TROUBLE_COUNT
} trouble;

/* What a folded warning counts. */
static const char *const trouble_words[TROUBLE_COUNT] = {
    [DAMAGED] = "damaged parts",
    [LOSSY] = "tapes with lost launches",
    [NOT_CLOSED] = "tapes that are not closed",
    [FRAMELESS] = "tapes with no intact frame",
    [RECENT_ONLY] = "tapes whose older detail is gone",
    [LONE_SEGMENT] = "segments that were read alone",
};

typedef struct watch {
    const kt_inputs *inputs;
    bool shows_progress;
    int64_t next_progress_ms;
    uint64_t bytes_done;
    int64_t troubles[TROUBLE_COUNT];
    char *loss_reason; /* the current tape's first */
    bool other_loss_reasons;
    const char *frameless[KT_WARNINGS_BEFORE_FOLDING];
} watch;

static int64_t now_ms(void)
{
    return kt_now_ns(CLOCK_MONOTONIC) / 1000000;
}

static void show_progress(void *state, const kt_source *source)
{
    watch *own = state;
    if (!own->shows_progress || now_ms() < own->next_progress_ms)
        return;
    own->next_progress_ms = now_ms() + PROGRESS_PERIOD_MS;
    int64_t done = (int64_t)(own->bytes_done + source->tape->bytes_read);
    int64_t all = (int64_t)own->inputs->bytes;
    if (done <= all)
        kt_progress("Reading: %s of %s", kt_bytes(done, false).text, kt_bytes(all, false).text);
    else
        kt_progress("Reading: %s", kt_bytes(done, false).text);
}

/* Counts it, and says whether it gets a line of its own. */
static bool is_among_first(watch *own, trouble kind)
{
    return own->troubles[kind]++ < KT_WARNINGS_BEFORE_FOLDING;
}

static void note_gap(void *state, const kt_source *source, const kerntape_record *gap)
{
    watch *own = state;
    if (gap->kind == KERNTAPE_LOSS) {
        if (!own->loss_reason)
            own->loss_reason = xstrdup(gap->text);
        own->other_loss_reasons |= strcmp(own->loss_reason, gap->text) != 0;
    } else if (is_among_first(own, DAMAGED)) {
        kt_warn("%s: %s", source->path, gap->text);
    }
}

static void end_input(void *state, const kt_source *source, const char *error)
{
    watch *own = state;
    const kerntape_tape *tape = source->tape;
    if (source->totals.lost && is_among_first(own, LOSSY))
        kt_warn("%s: the recorder lost %s: %s%s", source->path,
                kt_count_of(source->totals.lost, "launch", "launches").text, own->loss_reason,
                own->other_loss_reasons ? ", and other reasons" : "");
    free(own->loss_reason);
    own->loss_reason = NULL;
    own->other_loss_reasons = false;

    if (error) {
        kt_error("%s", error);
        return;
    }
    if (source->warning)
        kt_warn("%s: %s", source->path, source->warning);
    if (tape->summarised && !source->with_summaries && is_among_first(own, RECENT_ONLY))
        kt_warn("%s: this covers the time since %s, and counts steps from there; earlier "
                "launches have given way to summaries, which plain kerntape stats counts",
                source->path, kt_date(tape->start_ns > 0 ? tape->start_ns : 0).text);
    own->bytes_done += tape->bytes;
    kt_path head;
    if (!tape->frames) {
        if (is_among_first(own, FRAMELESS))
            own->frameless[own->troubles[FRAMELESS] - 1] = source->path;
    } else if (kt_segment_of(source->path, &head)) {
        if (is_among_first(own, LONE_SEGMENT))
            kt_warn("%s: this is one segment, read alone; %s %s", source->path,
                    access(head.text, F_OK) ? "earlier launches and their summaries were in"
                                            : "the whole tape begins with",
                    head.text);
    } else if (!tape->closed && is_among_first(own, NOT_CLOSED)) {
        kt_warn("%s: not closed (its process is still running, or was killed): anything after %s "
                "is missing",
                source->path, kt_date(tape->end_ns > 0 ? tape->end_ns : 0).text);
    }
}

/* A process that has only just started, or died at once, must not fail the reading of its peers.
 * So a tape without a frame is an error only if there is nothing else. */
void kt_tell_frameless(const char *path, bool read_any)
{
    (read_any ? kt_warn : kt_error)("%s: no intact frame: it is empty, cut short or damaged", path);
}

void kt_tell_folded(const char *troubles, int64_t count)
{
    if (count > KT_WARNINGS_BEFORE_FOLDING)
        kt_warn("%s: %s in all; kerntape info gives each tape's state", troubles,
                kt_count(count).text);
}

static void conclude(const watch *own, bool read_any)
{
    for (int64_t i = 0; i < own->troubles[FRAMELESS] && i < KT_WARNINGS_BEFORE_FOLDING; i++)
        kt_tell_frameless(own->frameless[i], read_any);
    for (trouble kind = 0; kind < TROUBLE_COUNT; kind++)
        kt_tell_folded(trouble_words[kind], own->troubles[kind]);
}

static void open_inputs(kt_reading *reading, const kt_request *request, bool with_copies)
{
    *reading = (kt_reading){0};
    kt_inputs_add_named(&reading->inputs, request->operands, request->operand_count);
    if (!with_copies)
        kt_drop_copies(&reading->inputs);
    reading->attempt = kt_choose_attempt(&reading->inputs, request);
    kt_tell_attempt(reading->attempt, request);
    kt_tell_mixed_attempts(&reading->inputs, request);
    kt_scan_init(&reading->scan, reading->inputs.paths, reading->inputs.count, &request->filter);
}

void kt_reading_open(kt_reading *reading, const kt_request *request)
{
    open_inputs(reading, request, false);
}

void kt_reading_open_each(kt_reading *reading, const kt_request *request)
{
    open_inputs(reading, request, true);
}

int64_t kt_reading_open_whole(kt_reading *reading, const kt_request *request)
{
    const kt_filter *filter = &request->filter;
    kt_reading_open(reading, request);
    reading->uses_calls = true;
    reading->by_rank = (kt_filter){.ranks = filter->ranks, .step_range = filter->step_range};
    kt_scan_init(&reading->scan, reading->inputs.paths, reading->inputs.count, &reading->by_rank);
    return filter->has_from || filter->has_to ? kt_scan_origin_ns(&reading->scan) : 0;
}

bool kt_reading_watch(kt_reading *reading,
                      void (*read)(void *state, kt_scan *scan, const kt_observer *observer),
                      void *state)
{
    watch own = {
        .inputs = &reading->inputs,
        .shows_progress =
            isatty(STDERR_FILENO) && !(reading->streams_rows && isatty(STDOUT_FILENO)),
        .next_progress_ms = now_ms() + FIRST_PROGRESS_MS,
    };
    read(state, &reading->scan, &(kt_observer){&own, show_progress, note_gap, end_input});
    kt_progress_clear();
    free(own.loss_reason);
    bool read_any = reading->scan.intact_tapes > 0;
    conclude(&own, read_any);
    if (read_any && !reading->scan.totals.tapes && reading->scan.filter->ranks.count)
        kt_warn("no tape has one of these ranks");
    if (reading->scan.misses_step_range)
        kt_warn("no NVTX range has the name that --step-range gives, so there are no steps; "
                "kerntape dump lists the ranges");
    if (reading->uses_calls && reading->scan.totals.lost_calls)
        kt_warn("the recorder lost %s other than launches",
                kt_count_of(reading->scan.totals.lost_calls, "call", "calls").text);
    return read_any;
}

static void run_scan(void *analysis, kt_scan *scan, const kt_observer *observer)
{
    kt_scan_run(scan, analysis, observer);
}

bool kt_reading_run(kt_reading *reading, kt_analysis analysis)
{
    return kt_reading_watch(reading, run_scan, &analysis);
}

void kt_reading_stream(kt_reading *reading, kt_analysis analysis, kt_writer *writer)
{
    reading->streams_rows = true;
    if (!kt_reading_run(reading, analysis))
        return;
    kt_row summary = {0};
    kt_scan_describe(&reading->scan, &summary);
    kt_writer_end(writer, &summary);
}

void kt_reading_close(kt_reading *reading)
{
    kt_scan_free(&reading->scan);
    kt_inputs_free(&reading->inputs);
}
