#include "output/csv.h"

#include "analyze/memory.h"
#include "output/escape.h"
#include "output/json.h"

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static void print_text(FILE *file, const char *text)
{
    char *escaped = is_printable_ascii(text) ? NULL : kt_escape(text);
    if (escaped)
        text = escaped;
    /* Some spreadsheets split at semicolons too, which could start a formula inside a name. */
    bool quoted = strpbrk(text, ",;\"");
    char first = text[strspn(text, " ")];
    if (quoted)
        putc_unlocked('"', file);
    if (first && strchr("=+-@", first))
        putc_unlocked('\'', file);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        fwrite_unlocked(text, 1, (size_t)(quote - text), file);
        fputs_unlocked("\"\"", file);
    }
    fputs_unlocked(text, file);
    if (quoted)
        putc_unlocked('"', file);
    free(escaped);
}

/* A list goes into its cell as JSON. */
static void print_list(FILE *file, const kt_cell *cell)
{
    char *json = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&json, &length);
    if (!memory)
        xmalloc_failed(BUFSIZ);
    kt_json_value(memory, cell);
    if (fclose(memory))
        xmalloc_failed(length);
    print_text(file, json);
    free(json);
}

static void print_value(FILE *file, const kt_cell *cell)
{
    if (!cell->known)
        return;
    if (cell->unit == KT_TEXT || cell->unit == KT_KERNEL || cell->unit == KT_REMARK)
        print_text(file, cell->text);
    else if (cell->unit == KT_LIST)
        print_list(file, cell);
    else
        kt_json_value(file, cell);
}

static void print_name(FILE *file, const kt_cell *cell)
{
    fputs(cell->name, file);
}

static void print_line(FILE *file, const kt_row *row, void (*print)(FILE *, const kt_cell *))
{
    bool first = true;
    for (const kt_cell *cell = row->cells; cell < row->cells + row->count; cell++) {
        if (!cell->name)
            continue;
        if (!first)
            putc_unlocked(',', file);
        print(file, cell);
        first = false;
    }
    putc_unlocked('\n', file);
}

void kt_csv_header(FILE *file, const kt_row *blank)
{
    print_line(file, blank, print_name);
}

void kt_csv_row(FILE *file, const kt_row *row)
{
    print_line(file, row, print_value);
}
