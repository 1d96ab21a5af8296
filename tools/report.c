#include "analyze/memory.h"
#include "answer.h"
#include "messages.h"
#include "page.h"
#include "reading.h"
#include "report_text.h"

static void print_answer(const kt_request *request, const kt_scan *scan, const kt_report *report)
{
    char *tapes = kt_on_same_tapes("", request, false);
    if (request->filter.step_range) /* or a step's number would mean another step there */
        tapes = kt_add_word(kt_add_word(tapes, "--step-range"), request->filter.step_range);
    kt_worded_report worded = kt_word_report(report, tapes);
    kt_table findings = kt_findings_table(&worded);
    kt_row summary = {0};
    kt_report_describe(&worded, &summary);
    kt_put(&summary, "tapes", NULL, KT_COUNT, scan->totals.tapes);
    kt_put_text(&summary, "gpu", NULL, KT_TEXT, scan->gpu_names);
    kt_put(&summary, "launches", NULL, KT_COUNT, scan->totals.launches);
    kt_put(&summary, "timed", NULL, KT_COUNT, scan->totals.timed);
    kt_screen screen = kt_screen_of(stdout);
    if (request->format == KT_FORMAT_TEXT)
        kt_print_report(&screen, &worded, request->top, tapes);
    else if (request->format == KT_FORMAT_HTML)
        kt_print_report_page(request, scan, report->gpu_count, &findings, &summary);
    else
        kt_print_data(request, &findings, &summary);
    kt_worded_report_free(&worded);
    free(tapes);
}

static void perform(const kt_request *request)
{
    if (request->filter.streams.count) {
        kt_error("report judges whole GPUs, and so takes no --stream");
        return;
    }
    kt_reading reading;
    kt_report report;
    kt_report_init(&report, &request->filter, kt_reading_open_whole(&reading, request));
    if (kt_reading_run(&reading, kt_report_analysis(&report))) {
        kt_report_finish(&report);
        print_answer(request, &reading.scan, &report);
    }
    kt_report_free(&report);
    kt_reading_close(&reading);
}

const kt_command kt_command_report = {
    .name = "report",
    .purpose = "what is wrong with a job, and where its time went",
    .examples = "  kerntape report kerntape-out\n"
                "  kerntape report kerntape-out --rank 3 --step 41\n"
                "  kerntape report kerntape-out --format html > report.html\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "Gives the findings, ranked by the time that they cost, and splits the wall time. It "
        "judges the\nsteady steps, unless --step, --from or --to say otherwise. CSV has a "
        "row for each finding. --stream\ndoes not apply.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP | KT_FLAGS_HTML,
    .perform = perform,
};
