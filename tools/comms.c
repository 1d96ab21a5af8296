#include "analyze/comms/comms.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "answer.h"
#include "output/escape.h"
#include "output/units.h"
#include "reading.h"

enum { LINES_ROUND_TABLE = 14 };

static void print_headline(const kt_screen *screen, const kt_scan *scan,
                           const kt_comms_totals *totals)
{
    FILE *file = screen->file;
    kt_estimate time = kt_estimate_of(&totals->sum);
    int64_t kernels = totals->unhooked_kernels + totals->stray_kernels;
    bool estimated = kt_sum_is_estimated(&totals->sum);
    bool at_least =
        kt_sum_is_partial(&totals->sum) || scan->totals.lost || scan->totals.damaged_parts;
    fputs(screen->bold, file);
    if (totals->calls || !kernels)
        fprintf(file, "%s%s", kt_count_of(totals->calls, "collective", "collectives").text,
                kernels ? " and " : "");
    if (kernels)
        fputs(kt_count_of(kernels, "NCCL kernel", "NCCL kernels").text, file);
    if (time.total_ns >= 0)
        fprintf(file, " took %s%s", kt_doubt_mark(at_least, estimated),
                kt_duration(time.total_ns, false).text);
    else if (time.high_ns >= 0)
        fprintf(file, " took at most about %s", kt_duration(time.high_ns, false).text);
    else
        fputs(" took an unknown time", file);
    if (estimated && time.total_ns > 0)
        fprintf(file, " ±%s", kt_percent((double)time.margin_ns / (double)time.total_ns).text);
    fputs(" on the GPU", file);
    if (scan->totals.tapes > 1)
        fprintf(file, ", summed over %s tapes", kt_count(scan->totals.tapes).text);
    fprintf(file, ".%s\n", screen->plain);
}

static void print_hidden(FILE *file, const kt_comms_totals *totals)
{
    double total_ns = (double)kt_estimate_of(&totals->sum).total_ns;
    if (total_ns <= 0)
        return;
    if (totals->judged_ns <= 0) {
        fputs("  hidden       unknown: too little of what ran beside them was timed\n", file);
        return;
    }
    fprintf(file, "  hidden       %s ran behind compute, and %s%s did not",
            kt_percent(totals->hidden_ns / totals->judged_ns).text,
            kt_doubt_mark(kt_sum_is_partial(&totals->sum), kt_sum_is_estimated(&totals->sum)),
            kt_duration(kt_round(totals->judged_ns - totals->hidden_ns), false).text);
    if (totals->judged_ns < 0.995 * total_ns)
        fprintf(file, ", of the %s that can be told",
                kt_percent(totals->judged_ns / total_ns).text);
    putc('\n', file);
}

static void print_largest(FILE *file, const kt_comms *comms)
{
    kt_comms_row first = kt_comms_row_of(comms, 0);
    if (first.total_ns <= 0)
        return;
    double total_ns = (double)kt_estimate_of(&kt_comms_totals_of(comms)->sum).total_ns;
    fputs("  largest      ", file);
    kt_print_escaped(file, first.label);
    if (first.size_bytes >= 0)
        fprintf(file, " of %s", kt_bytes(first.size_bytes, false).text);
    if (*first.communicator)
        fprintf(file, " on %s", first.communicator);
    fprintf(file, ": %s of the time", kt_percent((double)first.total_ns / total_ns).text);
    if (first.bus_rate >= 0)
        fprintf(file, ", bus %s/s (best %s/s)", kt_bytes(kt_round(first.bus_rate), false).text,
                kt_bytes(kt_round(first.best_bus_rate), false).text);
    putc('\n', file);
}

static void print_creation(FILE *file, const kt_communicators *all)
{
    const kt_communicator *slowest = kt_communicators_slowest(all);
    if (!slowest)
        return;
    fprintf(file, "  created      %s, %s %s (",
            kt_count_of((int64_t)all->count, "communicator", "communicators").text,
            all->count > 1 ? "the slowest in" : "in",
            kt_duration(slowest->creation_ns, false).text);
    kt_print_escaped(file, slowest->api);
    fputs(")\n", file);
}

static void print_count(FILE *file, const char *label, int64_t count, const char *words)
{
    if (count)
        fprintf(file, "  %-13s%s %s\n", label, kt_count(count).text, words);
}

static void print_caveats(FILE *file, const kt_comms_totals *totals)
{
    /* Elsewhere a few rough timings only thin the sample. */
    if (kt_sum_is_partial(&totals->sum))
        print_count(file, "rough", totals->rough,
                    "had only an upper bound; rows marked ≤ are left out of the total");
    print_count(file, "shared (*)", totals->shared,
                "had a kernel in common with other operations; its time is split by size");
    print_count(file, "in graphs", totals->inside_graphs,
                "ran among a graph's other kernels, so their time is unknown");
    print_count(file, "no kernel", totals->without_kernel,
                "had none on the tape, as with one rank, so their time is unknown");
    print_count(file, "failed", totals->failed, "more returned an error");
    print_count(file, "no calls", totals->unhooked_kernels,
                "of the kernels came from an NCCL that was not seen, as when linked statically");
    print_count(file, "calls missing", totals->stray_kernels,
                "of the kernels could not be matched to their calls");
}

static void print_table(const kt_screen *screen, const kt_request *request, const kt_table *table)
{
    size_t shown = kt_rows_to_show(request, screen, LINES_ROUND_TABLE, table->row_count);
    putc('\n', screen->file);
    kt_print_rows(screen, table, shown, "comms");
    fprintf(screen->file,
            "%sBandwidth is in GB/s. Times include waiting for the slowest rank; best is the "
            "fastest call's busbw.%s\n",
            screen->dim, screen->plain);
}

static void print_text(const kt_request *request, const kt_scan *scan, const kt_comms *comms,
                       const kt_table *table)
{
    kt_screen screen = kt_screen_of(stdout);
    const kt_comms_totals *totals = kt_comms_totals_of(comms);
    if (table->row_count) {
        print_headline(&screen, scan, totals);
        print_hidden(stdout, totals);
        print_largest(stdout, comms);
    } else {
        puts(request->filter_words ? "No collective passes the filters."
                                   : "No NCCL collective was recorded.");
    }
    print_creation(stdout, totals->communicators);
    print_caveats(stdout, totals);
    char *next = kt_on_same_tapes(table->row_count ? "stats" : "info", request, false);
    if (table->row_count) {
        print_table(&screen, request, table);
        /* The kernels give NCCL's protocols and the ranks' differences. */
        next = reconcat(next, next, " --kernel nccl --by rank", NULL);
    }
    kt_print_next(&screen, next);
}

static void print_answer(const kt_request *request, const kt_scan *scan, kt_comms *comms)
{
    kt_table table = kt_comms_finish(comms);
    if (request->format == KT_FORMAT_TEXT) {
        print_text(request, scan, comms, &table);
        return;
    }
    kt_row summary = {0};
    kt_comms_describe(comms, scan, &summary);
    kt_print_data(request, &table, &summary);
}

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_comms *comms = kt_comms_new(&request->filter, kt_reading_open_whole(&reading, request));
    if (kt_reading_run(&reading, kt_comms_analysis(comms)))
        print_answer(request, &reading.scan, comms);
    kt_comms_free(comms);
    kt_reading_close(&reading);
}

const kt_command kt_command_comms = {
    .name = "comms",
    .purpose = "time, bandwidth and overlap of NCCL's collectives",
    .examples = "  kerntape comms kerntape-out\n"
                "  kerntape comms kerntape-out --rank 0 --kernel AllReduce --format csv\n",
    .operands = KT_READING_OPERANDS,
    .details = "Gives the GPU time of each communicator, operation and size, its bandwidth as "
               "nccl-tests defines\nit, and how much of it was hidden behind compute. Here "
               "--kernel goes by the name of the call.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP,
    .perform = perform,
};
