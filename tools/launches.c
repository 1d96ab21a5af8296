#include "answer.h"
#include "launches_text.h"
#include "reading.h"

enum { SLOW_CALLS_IN_SUMMARY = 100 };

static kt_table first_rows(const kt_launches *launches, kt_launch_table which, size_t top)
{
    kt_table table = kt_launch_table_of(launches, which);
    if (top && top < table.row_count)
        table.row_count = top;
    return table;
}

static void describe(const kt_request *request, const kt_scan *scan, const kt_launches *launches,
                     kt_row *row)
{
    const kt_cause_sum *top = &launches->slow.causes[0];
    kt_slowness slow = kt_slow_calls_sum(&launches->slow);
    kt_put(row, "tapes", NULL, KT_COUNT, scan->totals.tapes);
    kt_put(row, "open_tapes", NULL, KT_COUNT, scan->totals.open_tapes);
    kt_put(row, "tapes_without_evidence", NULL, KT_COUNT, launches->without_evidence);
    kt_put(row, "lost", NULL, KT_COUNT, scan->totals.lost);
    kt_put(row, "lost_calls", NULL, KT_COUNT, scan->totals.lost_calls);
    kt_put(row, "damaged_parts", NULL, KT_COUNT, scan->totals.damaged_parts);
    kt_put_text(row, "gpu", NULL, KT_TEXT, scan->gpu_names);
    kt_put_text(row, "finding", NULL, KT_TEXT,
                top->verdict != KT_MINOR ? kt_cause_name(top->cause) : NULL);
    kt_put_text(row, "verdict", NULL, KT_TEXT, kt_verdict_name(top->verdict));
    kt_put(row, "host_span_ns", NULL, KT_DURATION, launches->span_ns);
    kt_put(row, "threshold_ns", NULL, KT_DURATION, launches->slow_ns);
    kt_put(row, "slow_calls", NULL, KT_COUNT, slow.calls);
    kt_put(row, "slow_ns", NULL, KT_DURATION, slow.delay_ns);
    kt_idle_describe(&slow.idle, row);
    for (kt_launch_table which = KT_TABLE_CAUSES; !request->has_table && which < KT_TABLE_COUNT;
         which++) {
        size_t rows =
            !request->top && which == KT_TABLE_SLOW ? SLOW_CALLS_IN_SUMMARY : request->top;
        kt_put_list(row, kt_launch_table_name(which), NULL, first_rows(launches, which, rows));
    }
}

static void print_answer(const kt_request *request, const kt_scan *scan,
                         const kt_launches *launches)
{
    kt_screen screen = kt_screen_of(stdout);
    if (request->format == KT_FORMAT_TEXT) {
        kt_print_launches(&screen, request, launches);
        return;
    }
    kt_table table = kt_launch_table_of(launches, request->table);
    kt_row summary = {0};
    describe(request, scan, launches, &summary);
    kt_print_data(request, &table, &summary);
}

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_launches launches;
    kt_launches_init(&launches, &request->filter, kt_reading_open_whole(&reading, request));
    if (kt_reading_run(&reading, kt_launches_analysis(&launches))) {
        kt_launches_finish(&launches);
        print_answer(request, &reading.scan, &launches);
    }
    kt_launches_free(&launches);
    kt_reading_close(&reading);
}

const kt_command kt_command_launches = {
    .name = "launches",
    .purpose = "why calls to CUDA were slow, and whether the GPU waited",
    .examples = "  kerntape launches kerntape-out\n"
                "  kerntape launches kerntape-out --from 30s --table slow --format csv\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "Gives each thread's time in each call, the causes of slow calls with the GPU idle "
        "time that they\ncaused, and where the job waits for the GPU. CSV has a row for each "
        "thread, unless --table says\notherwise.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_LAUNCHES | KT_FLAGS_TOP,
    .perform = perform,
};
