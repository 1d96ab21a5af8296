#include "summary.h"

#include "analyze/memory.h"
#include "answer.h"
#include "output/escape.h"
#include "output/units.h"

static void print_headline(const kt_screen *screen, const kt_scan *scan, const kt_stats *stats)
{
    FILE *file = screen->file;
    int64_t kernels = kt_stats_kernels(stats), graphs = kt_stats_graphs(stats);
    fprintf(file, "%s%s", screen->bold,
            kt_count_of(scan->totals.launches, "launch", "launches").text);
    if (kernels)
        fprintf(file, " of %s", kt_count_of(kernels, "kernel", "kernels").text);
    if (graphs)
        fprintf(file, " %s %s", kernels ? "and" : "of",
                kt_count_of(graphs, "graph", "graphs").text);
    if (scan->totals.tapes > 1)
        fprintf(file, " in %s tapes", kt_count(scan->totals.tapes).text);
    if (scan->gpu_names) {
        fputs(", on ", file);
        kt_print_escaped(file, scan->gpu_names);
    }
    fprintf(file, ".%s\n", screen->plain);
}

static void print_figure(FILE *file, const char *label, int64_t ns, int64_t margin_ns,
                         bool at_least, bool estimated)
{
    fprintf(file, "  %-13s%s%s", label, kt_doubt_mark(at_least, estimated),
            kt_duration(ns, false).text);
    /* Calibration leaves some doubt even when every launch was timed, which matters if they are
     * short. */
    if (ns > 0 && (estimated || margin_ns > ns / 100))
        fprintf(file, " ±%s", kt_percent((double)margin_ns / (double)ns).text);
}

static void print_sum(FILE *file, const char *label, const kt_sum *sum, bool at_least,
                      const char *meaning)
{
    kt_estimate estimate = kt_estimate_of(sum);
    if (estimate.total_ns >= 0) {
        print_figure(file, label, estimate.total_ns, estimate.margin_ns, at_least,
                     kt_sum_is_estimated(sum));
        fprintf(file, ", %s\n", meaning);
    } else if (estimate.high_ns >= 0) {
        fprintf(file, "  %-13sat most about %s: no timing can be trusted\n", label,
                kt_duration(estimate.high_ns, false).text);
    } else {
        fprintf(file, "  %-13sunknown: none was timed\n", label);
    }
}

static void print_gpu_time(FILE *file, const kt_totals *totals)
{
    const kt_sums *sums = &totals->sums;
    const kt_gpu_time *gpu = &totals->gpu;
    /* A filter can keep graphs without their kernels, or the reverse. */
    if (sums->kernels.launches)
        print_sum(file, "kernel time", &sums->kernels, kt_totals_sum_is_partial(totals),
                  "summed over all streams");
    if (totals->graph_launches && (totals->graph_kernels || !sums->kernels.launches))
        print_sum(file, "graph time", &sums->graphs, kt_sum_is_partial(&sums->graphs),
                  "with the gaps between their kernels");
    if (!sums->timeline.timed)
        return;
    print_figure(file, "GPU busy", gpu->busy_ns, gpu->margin_ns, kt_totals_busy_is_partial(totals),
                 gpu->estimated);
    if (gpu->span_ns)
        fprintf(file, ", %s of the %s from first kernel to last",
                kt_percent((double)gpu->busy_ns / (double)gpu->span_ns).text,
                kt_duration(gpu->span_ns, false).text);
    fputs(gpu->devices > 1 ? ", over all tapes and GPUs\n" : "\n", file);
}

static void print_untimed(FILE *file, const kt_totals *totals)
{
    int64_t unsampled = totals->untimed[KT_REASON_KERNTAPE_NOT_SAMPLED];
    int64_t untimed = totals->launches - totals->timed - unsampled;
    if (unsampled)
        fprintf(file, "  sampled      %s of launches were timed; ± gives 95%% intervals\n",
                kt_percent((double)totals->timed / (double)totals->launches).text);
    if (!untimed)
        return;
    fprintf(file, "  untimed      %s", kt_count_of(untimed, "launch", "launches").text);
    const char *separator = ":";
    for (size_t reason = 0; reason < KT_REASON_COUNT; reason++) {
        if (!totals->untimed[reason] || reason == KT_REASON_KERNTAPE_NOT_SAMPLED)
            continue;
        fprintf(file, "%s %s", separator, kt_reason_words(reason));
        if (totals->untimed[reason] < untimed)
            fprintf(file, " (%s)", kt_count(totals->untimed[reason]).text);
        separator = ",";
    }
    putc('\n', file);
}

static void print_missing(FILE *file, const kt_totals *totals)
{
    if (totals->failed)
        fprintf(file, "  failed       %s returned an error\n",
                kt_count_of(totals->failed, "more launch", "more launches").text);
    if (totals->lost)
        fprintf(file, "  lost         %s ran without a record\n",
                kt_count_of(totals->lost, "more launch", "more launches").text);
    if (totals->summarised)
        fprintf(file, "  summarised   %s older launches count in all but the busy time\n",
                kt_count(totals->summarised).text);
    if (totals->pauses)
        fprintf(file, "  paused       %s, and launches then are not counted\n",
                kt_count_of(totals->pauses, "time", "times").text);
    if (totals->damaged_parts)
        fprintf(file, "  damage       %s could not be read\n",
                kt_count_of(totals->damaged_parts, "part of a tape", "parts of tapes").text);
}

void kt_print_summary(const kt_screen *screen, const kt_scan *scan, const kt_stats *stats,
                      const kt_table *table, size_t row_count)
{
    FILE *file = screen->file;
    print_headline(screen, scan, stats);
    if (scan->totals.launches)
        print_gpu_time(file, &scan->totals);
    print_untimed(file, &scan->totals);
    print_missing(file, &scan->totals);
    if (!row_count)
        return;
    putc('\n', file);
    kt_text_table(screen, table, row_count);
    double share = kt_stats_share_from(stats, row_count);
    char *remark =
        share >= 0 ? xasprintf(", with %s of the kernel time", kt_percent(share).text) : NULL;
    kt_print_more_rows(screen, table->row_count - row_count, remark ? remark : "", "stats");
    free(remark);
}
