#include "answer.h"

#include <inttypes.h>

#include "analyze/memory.h"
#include "output/escape.h"
#include "output/units.h"
#include "output/wrap.h"

enum { MIN_ROWS = 10 };

size_t kt_rows_to_show(const kt_request *request, const kt_screen *screen, size_t other_lines,
                       size_t row_count)
{
    size_t limit = request->top ? request->top : SIZE_MAX;
    if (!request->top && request->format == KT_FORMAT_TEXT)
        limit = screen->height > other_lines + MIN_ROWS ? screen->height - other_lines : MIN_ROWS;
    return row_count < limit ? row_count : limit;
}

kt_writer kt_writer_for(const kt_request *request, const kt_row *blank)
{
    return (kt_writer){.screen = kt_screen_of(stdout), .format = request->format, .blank = blank};
}

void kt_print_data(const kt_request *request, const kt_table *table, const kt_row *summary)
{
    kt_row blank, row;
    kt_table_row(table, KT_BLANK_ROW, &blank);
    kt_writer writer = kt_writer_for(request, &blank);
    kt_sink sink = kt_writer_sink(&writer);
    size_t shown = kt_rows_to_show(request, &writer.screen, 0, table->row_count);
    for (size_t i = 0; i < shown; i++) {
        kt_table_row(table, i, &row);
        sink.put(sink.state, &row);
    }
    kt_writer_end(&writer, summary);
}

void kt_print_more_rows(const kt_screen *screen, size_t count, const char *remark,
                        const char *command)
{
    if (count)
        fprintf(screen->file, "%s… and %s%s (%s --top all)%s\n", screen->dim,
                kt_count_of((int64_t)count, "more row", "more rows").text, remark, command,
                screen->plain);
}

void kt_print_rows(const kt_screen *screen, const kt_table *table, size_t shown,
                   const char *command)
{
    kt_text_table(screen, table, shown);
    kt_print_more_rows(screen, table->row_count - shown, "", command);
}

void kt_print_fact(const kt_screen *screen, const char *label, size_t column, char *text)
{
    if (text && *text)
        kt_print_labelled(screen, label, text, column);
    free(text);
}

char *kt_add_word(char *words, const char *word)
{
    char *quoted = kt_shell_quote(word);
    words = reconcat(words, words, " ", quoted, NULL);
    free(quoted);
    return words;
}

char *kt_add_path(char *words, const char *path)
{
    char *unlike_a_flag = concat(*path == '-' ? "./" : "", path, NULL);
    words = kt_add_word(words, unlike_a_flag);
    free(unlike_a_flag);
    return words;
}

char *kt_add_attempt(char *words, int64_t attempt)
{
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, attempt);
    const char *which = attempt == KT_LAST_ATTEMPT   ? "last"
                        : attempt == KT_ALL_ATTEMPTS ? "all"
                                                     : number;
    return reconcat(words, words, " --attempt ", which, NULL);
}

char *kt_on_same_tapes(const char *command, const kt_request *request, bool with_filters)
{
    char *words = xstrdup(command);
    for (size_t i = 0; i < request->operand_count; i++)
        words = kt_add_path(words, request->operands[i]);
    if (with_filters)
        return reconcat(words, words, request->filter_words, NULL);
    return request->has_attempt ? kt_add_attempt(words, request->attempt) : words;
}

void kt_print_next(const kt_screen *screen, char *arguments)
{
    fprintf(screen->file, "Next: %skerntape ", screen->bold);
    kt_print_escaped(screen->file, arguments);
    fprintf(screen->file, "%s\n", screen->plain);
    free(arguments);
}
