/* How the commands that answer with a table print it, and the words round it. */
#ifndef KT_TOOLS_ANSWER_H
#define KT_TOOLS_ANSWER_H

#include "command.h"

/* How many of `row_count` rows --top leaves. Without it, text gets those that fit on the screen
 * beside `other_lines`. */
size_t kt_rows_to_show(const kt_request *request, const kt_screen *screen, size_t other_lines,
                       size_t row_count);

/* For stdout, in the request's format. `blank` must outlast it. */
kt_writer kt_writer_for(const kt_request *request, const kt_row *blank);

/* As CSV or JSON, on stdout. */
void kt_print_data(const kt_request *request, const kt_table *table, const kt_row *summary);

/* Says how many rows were left out, if any. `remark` follows their count, and `command` is what
 * goes before --top. */
void kt_print_more_rows(const kt_screen *screen, size_t count, const char *remark,
                        const char *command);

/* The first `shown` rows, and that line for the others. */
void kt_print_rows(const kt_screen *screen, const kt_table *table, size_t shown,
                   const char *command);

/* A labelled line, unless `text` is NULL or empty. It frees that. */
void kt_print_fact(const kt_screen *screen, const char *label, size_t column, char *text);

/* Returns `words`, which it frees, with `word` quoted after them. */
char *kt_add_word(char *words, const char *word);
char *kt_add_path(char *words, const char *path);
char *kt_add_attempt(char *words, int64_t attempt); /* the flag, with a request's kind of value */

/* Returns the arguments, to free, that run `command` on the request's tapes. --attempt says which
 * tapes those are, so it is kept even without the other filters. */
char *kt_on_same_tapes(const char *command, const kt_request *request, bool with_filters);

/* `arguments` is what to type after "kerntape". It frees them. */
void kt_print_next(const kt_screen *screen, char *arguments);

#endif
