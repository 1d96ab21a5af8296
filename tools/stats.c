#include "analyze/memory.h"
#include "output/escape.h"
#include "output/short_name.h"
#include "reading.h"
#include "summary.h"

enum { LINES_ROUND_TABLE = 10, MIN_ROWS = 10 };

/* Returns `words`, which it frees, with `word` quoted after them. */
static char *add_word(char *words, const char *word)
{
    char *quoted = kt_shell_quote(word);
    words = reconcat(words, words, " ", quoted, NULL);
    free(quoted);
    return words;
}

/* Leads from all kernels to the first one's shapes, and from there to its launches. */
static char *next_arguments(const kt_request *request, const kt_stats *stats, size_t row_count)
{
    const kt_name *first = row_count ? kt_stats_name(stats, 0) : NULL;
    bool to_shapes = first && first->kind == KERNTAPE_KERNEL && !kt_stats_is_split(stats);
    char *words = xstrdup(!first ? "info" : to_shapes ? "stats" : "dump");
    for (size_t i = 0; i < request->operand_count; i++)
        words = add_word(words, request->operands[i]);
    if (!first)
        return words;
    if (request->filter_words)
        words = reconcat(words, words, request->filter_words, NULL);
    if (!request->filter.kernel_count && *first->text) {
        char *escaped = kt_escape(first->text), *keyword = kt_name_keyword(escaped);
        if (strstr(first->text, keyword)) /* not if it holds an escape */
            words = add_word(add_word(words, "--kernel"), keyword);
        free(keyword);
        free(escaped);
    }
    return to_shapes ? add_word(add_word(words, "--by"), "shape") : words;
}

static size_t rows_to_show(const kt_request *request, const kt_screen *screen, size_t row_count)
{
    size_t limit = request->top ? request->top : SIZE_MAX;
    if (!request->top && request->format == KT_FORMAT_TEXT)
        limit = screen->height > LINES_ROUND_TABLE + MIN_ROWS ? screen->height - LINES_ROUND_TABLE
                                                              : MIN_ROWS;
    return row_count < limit ? row_count : limit;
}

static void print_answer(const kt_request *request, const kt_scan *scan, kt_stats *stats)
{
    kt_screen screen = kt_screen_of(stdout);
    kt_table table = kt_stats_finish(stats);
    size_t shown = rows_to_show(request, &screen, table.row_count);
    if (request->format == KT_FORMAT_TEXT) {
        if (!shown && request->filter_words)
            puts("No launch passes the filters.");
        else
            kt_print_summary(&screen, scan, stats, &table, shown);
        char *next = next_arguments(request, stats, shown);
        kt_print_next(&screen, next);
        free(next);
        return;
    }
    kt_row blank, row, summary = {0};
    kt_table_row(&table, KT_BLANK_ROW, &blank);
    kt_writer writer = {.screen = screen, .format = request->format, .blank = &blank};
    kt_sink sink = kt_writer_sink(&writer);
    for (size_t i = 0; i < shown; i++) {
        kt_table_row(&table, i, &row);
        sink.put(sink.state, &row);
    }
    kt_scan_describe(scan, &summary);
    kt_stats_describe(stats, &summary);
    kt_writer_end(&writer, &summary);
}

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_reading_open(&reading, request);
    kt_stats *stats = kt_stats_new(&request->stats);
    if (kt_reading_run(&reading, kt_stats_analysis(stats)))
        print_answer(request, &reading.scan, stats);
    kt_stats_free(stats);
    kt_reading_close(&reading);
}

const kt_command kt_command_stats = {
    .name = "stats",
    .purpose = "launches and GPU time of each kernel",
    .examples = "  kerntape stats kerntape-out\n"
                "  kerntape stats kerntape-out --kernel gemm --by shape,rank --sort p99\n",
    .operands = KT_READING_OPERANDS,
    .details = "Gives each kernel's launches and GPU time, and how long the GPU was busy. A total "
               "marked ~ is\nestimated from the launches that were timed, and ± is its 95% "
               "interval.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_STATS,
    .perform = perform,
};
