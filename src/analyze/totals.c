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

static void count_launch(kt_totals *totals, kt_busy *busy, const kerntape_record *launch)
{
    if (launch->result != 0) {
        totals->failed++;
        return;
    }
    totals->launches++;
    totals->graph_launches += launch->kind == KERNTAPE_GRAPH;
    if (!kt_is_timed(launch)) {
        totals->untimed[reason_of(launch->timing)]++;
        return;
    }
    totals->timed++;
    totals->kernel_sum_ns = kt_plus(totals->kernel_sum_ns, launch->gpu_ns);
    kt_busy_add(busy, launch->device, launch->gpu_start_ns, launch->gpu_ns);
}

void kt_totals_count(kt_totals *totals, kt_busy *busy, const kerntape_record *record)
{
    if (kt_is_launch(record)) {
        count_launch(totals, busy, record);
        return;
    }
    int64_t count = record->count > 0 ? record->count : 0;
    if (record->kind == KERNTAPE_LOSS) {
        totals->lost = kt_plus(totals->lost, count);
    } else if (record->kind == KERNTAPE_DAMAGE) {
        totals->damaged_parts++;
        totals->damaged_launches = kt_plus(totals->damaged_launches, count);
    } else if (record->kind == KERNTAPE_OPEN_CALL) {
        totals->open_calls++;
    }
}

void kt_totals_merge(kt_totals *totals, const kt_totals *more)
{
#define MERGE(field) (totals->field = kt_plus(totals->field, more->field))
    MERGE(tapes);
    MERGE(open_tapes);
    MERGE(launches);
    MERGE(graph_launches);
    MERGE(failed);
    MERGE(timed);
    for (size_t reason = 0; reason < KT_REASON_COUNT; reason++)
        MERGE(untimed[reason]);
    MERGE(lost);
    MERGE(damaged_parts);
    MERGE(damaged_launches);
    MERGE(open_calls);
    MERGE(kernel_sum_ns);
    MERGE(gpu.devices);
    MERGE(gpu.busy_ns);
    MERGE(gpu.span_ns);
    totals->gpu.clipped |= more->gpu.clipped;
}

bool kt_totals_sum_is_partial(const kt_totals *totals)
{
    return totals->timed < totals->launches || totals->lost || totals->damaged_parts;
}

bool kt_totals_busy_is_partial(const kt_totals *totals)
{
    return kt_totals_sum_is_partial(totals) || totals->gpu.clipped;
}

/* Text mentions it only if it happened. */
static void put_rare(kt_row *row, const char *name, const char *heading, int64_t count)
{
    kt_put(row, name, count ? heading : NULL, KT_COUNT, count);
}

void kt_totals_describe(const kt_totals *totals, kt_row *row)
{
    kt_put(row, "launches", "launches", KT_COUNT, totals->launches);
    put_rare(row, "graph_launches", "  of graphs", totals->graph_launches);
    kt_put(row, "timed", "timed", KT_COUNT, totals->timed);
    put_rare(row, "untimed", "untimed", totals->launches - totals->timed);
    for (size_t reason = 0; reason < KT_REASON_COUNT; reason++)
        put_rare(row, reasons[reason].column, reasons[reason].heading, totals->untimed[reason]);
    put_rare(row, "failed", "failed", totals->failed);
    kt_put(row, "lost", "lost", KT_COUNT, totals->lost);
    put_rare(row, "damaged_parts", "damaged parts", totals->damaged_parts);
    put_rare(row, "damaged_launches", "  launches in them", totals->damaged_launches);
    put_rare(row, "open_calls", "open calls", totals->open_calls);

    bool sum_partial = kt_totals_sum_is_partial(totals);
    bool busy_partial = kt_totals_busy_is_partial(totals);
    bool known = totals->timed || !sum_partial;
    kt_put(row, "kernel_sum_ns", "sum of kernel times", KT_DURATION,
           known ? totals->kernel_sum_ns : KERNTAPE_UNKNOWN)
        ->mark = sum_partial ? "at least " : NULL;
    kt_put(row, "kernel_sum_at_least", NULL, KT_FLAG, sum_partial);
    kt_put(row, "busy_ns", "GPU busy", KT_DURATION, known ? totals->gpu.busy_ns : KERNTAPE_UNKNOWN)
        ->mark = busy_partial ? "at least " : NULL;
    kt_put(row, "busy_at_least", NULL, KT_FLAG, busy_partial);
    kt_put(row, "span_ns", "GPU span", KT_DURATION,
           totals->timed ? totals->gpu.span_ns : KERNTAPE_UNKNOWN);
    kt_put_ratio(row, "busy_share", "busy share of span", KT_SHARE, totals->gpu.busy_ns,
                 totals->gpu.span_ns)
        ->mark = busy_partial ? "at least " : NULL;
}
