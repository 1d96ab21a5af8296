#include "analyze/totals.h"

#include "analyze/saturate.h"

#define REASON_ENTRY(state, column, words) {column, words, "  " words},
static const struct {
    const char *column, *words, *heading;
} reasons[KT_REASON_COUNT] = {KT_UNTIMED_REASONS(REASON_ENTRY)
                                  REASON_ENTRY(, "untimed_other", "other reason")};

static size_t reason_of(kerntape_timing timing)
{
#define REASON_CASE(state, column, words) \
    case state:                           \
        return KT_REASON_##state;
    switch (timing) {
        KT_UNTIMED_REASONS(REASON_CASE)
    default:
        return KT_REASON_OTHER;
    }
}

const char *kt_reason_words(size_t reason)
{
    return reasons[reason].words;
}

const kerntape_device *kt_device_of(const kerntape_tape *tape, int64_t ordinal)
{
    for (size_t i = 0; i < tape->device_count; i++)
        if (tape->devices[i]->ordinal == ordinal)
            return tape->devices[i];
    return NULL;
}

static inline void count_launches(kt_totals *totals, const kerntape_record *launch,
                                  kerntape_kind kind, int64_t count)
{
    if (launch->result != 0) {
        totals->failed += count;
        return;
    }
    totals->launches += count;
    totals->graph_launches += kind == KERNTAPE_GRAPH ? count : 0;
    totals->graph_kernels += launch->node >= 0 ? count : 0;
    if (launch->timing == KERNTAPE_TIMED)
        totals->timed += count;
    else
        totals->untimed[reason_of(launch->timing)] += count;
}

void kt_totals_count(kt_totals *totals, const kerntape_record *record)
{
    if (kt_is_launch(record)) {
        count_launches(totals, record, record->kind, kt_launches_in(record));
        return;
    }
    if (record->summary) {
        count_launches(totals, record, record->summary->kind, record->summary->launches);
        totals->summarised += record->result == 0 ? record->summary->launches : 0;
        return;
    }
    int64_t count = record->count > 0 ? record->count : 0;
    if (record->kind == KERNTAPE_LOSS) {
        totals->lost = kt_plus(totals->lost, count);
    } else if (record->kind == KERNTAPE_DAMAGE) {
        totals->damaged_parts++;
        totals->damaged_launches = kt_plus(totals->damaged_launches, count);
    } else if (record->kind == KERNTAPE_CALL_LOSS) {
        totals->lost_calls = kt_plus(totals->lost_calls, count);
    }
    totals->has_calls |= kt_is_call(record);
    totals->open_calls += record->kind == KERNTAPE_OPEN_CALL;
    totals->pauses += record->kind == KERNTAPE_PAUSE;
    totals->steps += record->kind == KERNTAPE_STEP;
    totals->captures += record->kind == KERNTAPE_CAPTURE;
}

void kt_totals_merge(kt_totals *totals, const kt_totals *more)
{
#define MERGE(field) (totals->field = kt_plus(totals->field, more->field))
    MERGE(tapes);
    MERGE(open_tapes);
    MERGE(launches);
    MERGE(graph_launches);
    MERGE(graph_kernels);
    MERGE(summarised);
    MERGE(failed);
    MERGE(timed);
    for (size_t reason = 0; reason < KT_REASON_COUNT; reason++)
        MERGE(untimed[reason]);
    MERGE(lost);
    MERGE(damaged_parts);
    MERGE(damaged_launches);
    MERGE(open_calls);
    MERGE(pauses);
    MERGE(steps);
    MERGE(captures);
    MERGE(lost_calls);
    totals->has_calls |= more->has_calls;
    kt_sum_add(&totals->sums.kernels, &more->sums.kernels);
    kt_sum_add(&totals->sums.graphs, &more->sums.graphs);
    kt_sum_add(&totals->sums.timeline, &more->sums.timeline);
    MERGE(gpu.devices);
    MERGE(gpu.busy_ns);
    MERGE(gpu.span_ns);
    MERGE(gpu.margin_ns);
    MERGE(gpu.windows);
    totals->gpu.estimated |= more->gpu.estimated;
    totals->gpu.at_least |= more->gpu.at_least;
}

bool kt_totals_sum_is_partial(const kt_totals *totals)
{
    return kt_sum_is_partial(&totals->sums.kernels) || totals->lost || totals->damaged_parts;
}

bool kt_totals_busy_is_partial(const kt_totals *totals)
{
    /* Busy time goes by whole graphs, and a filter can keep their kernels without them. */
    bool without_graphs = totals->graph_kernels && !totals->graph_launches;
    return totals->gpu.at_least || without_graphs || totals->lost || totals->damaged_parts;
}

void kt_put_rare(kt_row *row, const char *name, const char *heading, int64_t count)
{
    kt_put(row, name, count ? heading : NULL, KT_COUNT, count);
}

const char *kt_doubt_mark(bool at_least, bool estimated)
{
    return at_least ? (estimated ? "at least ~" : "at least ") : estimated ? "~" : "";
}

static void describe_times(const kt_totals *totals, kt_row *row)
{
    const kt_sum *kernels = &totals->sums.kernels;
    kt_estimate sum = kt_estimate_of(kernels);
    bool sum_partial = kt_totals_sum_is_partial(totals),
         busy_partial = kt_totals_busy_is_partial(totals);
    if (!kernels->launches && !sum_partial)
        sum = (kt_estimate){0};
    kt_put(row, "kernel_sum_ns", "sum of kernel times", KT_DURATION, sum.total_ns)->mark =
        kt_doubt_mark(sum_partial, kt_sum_is_estimated(kernels));
    kt_put(row, "kernel_sum_low_ns", NULL, KT_DURATION, sum.low_ns);
    kt_put(row, "kernel_sum_high_ns", NULL, KT_DURATION,
           totals->lost || totals->damaged_parts ? KERNTAPE_UNKNOWN : sum.high_ns);
    kt_put(row, "kernel_sum_at_least", NULL, KT_FLAG, sum_partial);

    const kt_gpu_time *gpu = &totals->gpu;
    const char *mark = kt_doubt_mark(busy_partial, gpu->estimated);
    bool timed = totals->sums.timeline.timed, known = timed || !busy_partial;
    kt_put(row, "busy_ns", "GPU busy", KT_DURATION, known ? gpu->busy_ns : KERNTAPE_UNKNOWN)->mark =
        mark;
    kt_put(row, "busy_margin_ns", NULL, KT_DURATION, known ? gpu->margin_ns : KERNTAPE_UNKNOWN);
    kt_put(row, "busy_at_least", NULL, KT_FLAG, busy_partial);
    kt_put(row, "span_ns", "GPU span", KT_DURATION, timed ? gpu->span_ns : KERNTAPE_UNKNOWN);
    kt_put_ratio(row, "busy_share", "busy share of span", KT_SHARE, gpu->busy_ns, gpu->span_ns)
        ->mark = mark;
}

void kt_totals_describe(const kt_totals *totals, kt_row *row)
{
    kt_put(row, "launches", "launches", KT_COUNT, totals->launches);
    kt_put_rare(row, "graph_launches", "  of graphs", totals->graph_launches);
    kt_put_rare(row, "graph_kernels", "  inside graphs", totals->graph_kernels);
    kt_put(row, "timed", "timed", KT_COUNT, totals->timed);
    kt_put_rare(row, "untimed", "untimed", totals->launches - totals->timed);
    for (size_t reason = 0; reason < KT_REASON_COUNT; reason++)
        kt_put_rare(row, reasons[reason].column, reasons[reason].heading, totals->untimed[reason]);
    kt_put_rare(row, "failed", "failed", totals->failed);
    kt_put(row, "lost", "lost", KT_COUNT, totals->lost);
    kt_put_rare(row, "damaged_parts", "damaged parts", totals->damaged_parts);
    kt_put_rare(row, "damaged_launches", "  launches in them", totals->damaged_launches);
    kt_put_rare(row, "open_calls", "open calls", totals->open_calls);
    kt_put_rare(row, "steps", "marked steps", totals->steps);
    kt_put_rare(row, "pauses", "pauses", totals->pauses);
    kt_put_rare(row, "windows", "unbroken windows", totals->gpu.windows);
    describe_times(totals, row);
}
