/* Finds the kernel table among the other lines of a file. Rows are split a line at a time, so that
 * a stray quote in a program's output cannot swallow those after it. */
#include "import/formats.h"

#ifdef KT_HAVE_CSV
#include <csv.h>
#include <ctype.h>

#include "import/number.h"
#include "import/sheet.h"

enum {
    MOST_LINE_BYTES = 1 << 20,
    MOST_BYTES_WITHOUT_TABLE = 256 << 20,
    SURVEYED_BYTES = 1 << 20, /* for the decimal mark */
    MOST_HEADING_BYTES = 64,
    LEAST_CELLS = 3, /* a line with fewer is no row and no header */
};

#define NO_BREAK "\u00a0" /* a space, in text that was copied from a page */

static const kt_dialect *const dialects[] = {&kt_nsys_trace, &kt_nsys_summary, &kt_ncu_launches};

typedef struct {
    kt_sheet sheet;
    kt_text *text;
    struct csv_parser parser;
    char *cell_end;
    char cell_bytes[2 * MOST_LINE_BYTES + 2];
    const kt_dialect *dialect; /* of the first table */
    bool in_table;
    unsigned known_columns; /* of the latest header */
    int64_t next_line;
    int64_t unfit_line; /* of the first header that lacks a column */
    char *remark;       /* the profiler's own, on why there may be no table */
} finder;

static void take_cell(void *bytes, size_t length, void *state)
{
    finder *own = state;
    const char *text = length ? bytes : "";
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    if (own->sheet.cell_count == KT_MOST_CELLS)
        return;
    own->sheet.cells[own->sheet.cell_count++] = own->cell_end;
    for (const char *space; (space = memmem(text, length, NO_BREAK, strlen(NO_BREAK)));) {
        own->cell_end = mempcpy(own->cell_end, text, (size_t)(space - text));
        *own->cell_end++ = ' ';
        length -= (size_t)(space - text) + strlen(NO_BREAK);
        text = space + strlen(NO_BREAK);
    }
    own->cell_end = mempcpy(own->cell_end, text, length);
    *own->cell_end++ = '\0';
}

static int is_padding(unsigned char byte)
{
    return byte == ' ';
}

static void split(finder *own, const char *line, size_t length, char delimiter)
{
    own->sheet.cell_count = 0;
    own->cell_end = own->cell_bytes;
    csv_set_delim(&own->parser, (unsigned char)delimiter);
    if (csv_parse(&own->parser, line, length, take_cell, NULL, own) != length)
        xmalloc_failed(length);
    csv_fini(&own->parser, take_cell, NULL, own);
}

static size_t line_length(const char *line, size_t ahead)
{
    size_t length = strcspn(line, "\r\n");
    while (length < ahead && !line[length])
        length += 1 + strcspn(line + length + 1, "\r\n");
    return length;
}

static bool ends_in_quotes(const char *line, size_t length)
{
    bool inside = false;
    for (const char *at = line; (at = memchr(at, '"', (size_t)(line + length - at))); at++)
        inside = !inside;
    return inside;
}

/* Makes "Total Time (ns)" into "|totaltime|" and "ns". */
static void parse_heading(const char *cell, char *key, char *unit)
{
    size_t length = strcspn(cell, "(["), used = 0;
    /* Output without a line's end, such as a progress bar, may run into ncu's header. */
    const char *id = strstr(cell, "\"ID\"");
    key[used++] = '|';
    for (const char *at = id ? id : cell; at < (id ? id + 4 : cell + length); at++)
        if (isalnum((unsigned char)*at) && used < MOST_HEADING_BYTES - 2)
            key[used++] = (char)tolower((unsigned char)*at);
    memcpy(key + used, "|", 2);
    kt_sheet_unit(cell + length, unit);
}

static bool has_letter(const char *cell)
{
    while (*cell && !isalpha((unsigned char)*cell))
        cell++;
    return *cell;
}

/* Returns a heading that comes twice, or NULL. */
static const char *find_columns(kt_sheet *sheet, const kt_dialect *dialect)
{
    const char *repeated = NULL;
    memset(sheet->columns, 0, sizeof sheet->columns);
    for (size_t place = 0; place < sheet->cell_count; place++) {
        if (!has_letter(sheet->cells[place])) /* or some other table would take minutes to refuse */
            continue;
        char key[MOST_HEADING_BYTES];
        kt_sheet_column found = {.heading = sheet->cells[place], .place = place};
        parse_heading(found.heading, key, found.unit);
        for (size_t column = 0; dialect->headings[column]; column++) {
            if (strstr(dialect->headings[column], key)) {
                repeated = kt_sheet_has(sheet, column) ? found.heading : repeated;
                sheet->columns[column] = found;
            }
        }
    }
    return repeated;
}

/* Numbers such as 0,5 or 1.234.567 show what 1.234 means. Any column will do. */
static char survey_decimal_mark(finder *own)
{
    size_t ahead = kt_text_ahead(own->text, SURVEYED_BYTES), points = 0, commas = 0;
    const char *at = own->text->at, *end = at + (ahead < SURVEYED_BYTES ? ahead : SURVEYED_BYTES);
    for (size_t length; at < end; at += length + 1) {
        length = line_length(at, (size_t)(own->text->end - at));
        if (length > MOST_LINE_BYTES || (at + length == own->text->end && !own->text->ended))
            break;
        split(own, at, length, own->sheet.delimiter);
        for (size_t i = 0; own->sheet.cell_count >= LEAST_CELLS && i < own->sheet.cell_count; i++) {
            char mark = kt_number_mark(own->sheet.cells[i]);
            points += mark == '.';
            commas += mark == ',';
        }
    }
    return (char)(!points == !commas ? 0 : points ? '.' : ',');
}

static unsigned known_columns(const kt_sheet *sheet)
{
    unsigned bits = 0;
    for (size_t column = 0; column < KT_MOST_KNOWN_COLUMNS; column++)
        bits |= (unsigned)kt_sheet_has(sheet, column) << column;
    return bits;
}

static void begin_table(finder *own, const kt_dialect *dialect, char delimiter)
{
    kt_sheet *sheet = &own->sheet;
    kt_import *import = sheet->import;
    for (kt_sheet_column *each = sheet->columns; each < sheet->columns + KT_MOST_KNOWN_COLUMNS;
         each++)
        each->heading = each->heading ? kt_import_name(import, each->heading)->name : NULL;
    sheet->width = sheet->cell_count;
    sheet->last_id = sheet->last_pid = KERNTAPE_UNKNOWN;
    free(sheet->metric_of_id);
    sheet->metric_of_id = NULL;
    /* nsys can print several reports of the same launches, which must not count twice. So a table
     * goes on only where its own header comes again, as in files that were joined. */
    own->in_table = !import->begun || (own->in_table && own->dialect == dialect &&
                                       own->known_columns == known_columns(sheet));
    own->known_columns = known_columns(sheet);
    sheet->tables = import->begun ? sheet->tables + 1 : 1;
    if (!own->in_table && !import->process.warning)
        import->process.warning = "it holds several tables of kernels, and only the first is read";
    if (own->dialect && own->dialect->origin != dialect->origin)
        kt_import_fail(import, "a table of %s follows one of %s; give each a file of its own",
                       kt_origin_name(dialect->origin), kt_origin_name(own->dialect->origin));
    sheet->delimiter = delimiter;
    if (import->begun)
        return;
    bool surveyed = own->dialect;
    own->dialect = dialect;
    import->process.origin = dialect->origin;
    if (!surveyed)
        sheet->decimal_mark = survey_decimal_mark(own);
}

/* The line may have moved by the time that it returns true. */
static bool take_header(finder *own, const char *line, size_t length)
{
    kt_sheet *sheet = &own->sheet;
    kt_sheet_column columns[KT_MOST_KNOWN_COLUMNS];
    memcpy(columns, sheet->columns, sizeof columns);
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (!memchr(line, *delimiter, length))
            continue;
        split(own, line, length, *delimiter);
        for (size_t i = 0; sheet->cell_count >= LEAST_CELLS && i < ARRAY_SIZE(dialects); i++) {
            const char *repeated = find_columns(sheet, dialects[i]);
            if (!dialects[i]->fits(sheet)) {
                if (!own->unfit_line && __builtin_popcount(known_columns(sheet)) >= LEAST_CELLS)
                    own->unfit_line = sheet->import->line;
                continue;
            }
            if (repeated)
                kt_import_fail(sheet->import, "two columns are \"%.40s\"; remove one", repeated);
            begin_table(own, dialects[i], *delimiter);
            return true;
        }
    }
    memcpy(sheet->columns, columns, sizeof columns);
    return false;
}

static size_t count_numbers(const kt_sheet *sheet)
{
    size_t count = 0;
    for (size_t i = 0; i < sheet->cell_count; i++)
        count += isdigit((unsigned char)sheet->cells[i][0]) != 0;
    return count;
}

/* The length of the next line, which is over the limit if it has no end within that. */
static size_t measure_line(kt_text *text, size_t from)
{
    for (size_t wanted = from + 1;;) {
        size_t ahead = kt_text_ahead(text, wanted + 1);
        size_t length = ahead > from ? from + line_length(text->at + from, ahead - from) : ahead;
        if (length + 1 < ahead || ahead <= wanted || length > MOST_LINE_BYTES)
            return length;
        wanted = ahead;
    }
}

static size_t end_length(const kt_text *text, size_t length)
{
    const char *end = text->at + length;
    return end >= text->end ? 0 : end[0] == '\r' && end[1] == '\n' ? 2 : 1;
}

/* A cell in quotes may hold the ends of lines. Returns the length of the whole row. */
static size_t complete_row(finder *own, size_t length)
{
    kt_text *text = own->text;
    bool open = true;
    while (open && length <= MOST_LINE_BYTES && end_length(text, length)) {
        size_t from = length + end_length(text, length);
        length = measure_line(text, from);
        if (length < from)
            break;
        open = !ends_in_quotes(text->at + from, length - from);
        own->next_line++;
    }
    own->sheet.cut = open;
    return length;
}

static void note_remark(finder *own, const char *line, size_t length)
{
    const char *starts[] = {"SKIPPED", "ERROR", "==ERROR==", "==WARNING== No kernels"};
    line += *line == '"';
    for (size_t i = 0; !own->remark && i < ARRAY_SIZE(starts); i++)
        if (strncmp(line, starts[i], strlen(starts[i])) == 0)
            own->remark =
                xasprintf("%.*s", (int)(length < 300 ? strcspn(line, "\r\n") : 300), line);
}

/* Returns false at the end. */
static bool take_line(finder *own)
{
    kt_sheet *sheet = &own->sheet;
    kt_text *text = own->text;
    sheet->import->line = own->next_line++;
    size_t length = measure_line(text, 0);
    if (sheet->import->stopped || text->at == text->end)
        return false;
    bool is_row = own->in_table;
    if (is_row && length <= MOST_LINE_BYTES) {
        split(own, text->at, length, sheet->delimiter);
        sheet->cut = ends_in_quotes(text->at, length);
        if (sheet->cut && sheet->cell_count >= LEAST_CELLS && count_numbers(sheet) > 1 &&
            (length = complete_row(own, length)) <= MOST_LINE_BYTES)
            split(own, text->at, length, sheet->delimiter);
    }
    if (length > MOST_LINE_BYTES && is_row)
        return kt_import_fail(sheet->import, "the row is longer than 1 MiB, or lacks a quote");
    const char *line = text->at;
    text->at += length + end_length(text, length);
    if (length > MOST_LINE_BYTES) {
        own->next_line -= text->at == text->end; /* the rest of it is yet to come */
        return true;
    }
    if (!is_row || !count_numbers(sheet)) {
        note_remark(own, line, length);
        if (take_header(own, line, length) || !is_row)
            return true;
        split(own, line, length, sheet->delimiter);
    }
    if (!sheet->import->begun) /* a row of units may have come since the header */
        sheet->import->process.lacks = own->dialect->lacks(sheet);
    own->in_table = own->dialect->take_row(sheet);
    return true;
}

static void explain_emptiness(const finder *own)
{
    kt_import *import = own->sheet.import;
    bool gave_up = !own->dialect && own->text->bytes >= MOST_BYTES_WITHOUT_TABLE;
    import->line = gave_up || own->remark || own->dialect ? 0 : own->unfit_line;
    if (gave_up)
        kt_import_fail(import, "not a kerntape tape, and its first %d MiB hold no table of kernels",
                       MOST_BYTES_WITHOUT_TABLE >> 20);
    else if (own->remark)
        kt_import_fail(import, "the profiler gave no launches, but said: %s", own->remark);
    else if (own->dialect)
        kt_import_fail(import, "%s", own->dialect->if_empty);
    else if (own->unfit_line)
        kt_import_fail(import,
                       "not a table of kernels, or a column is missing. nsys's cuda_gpu_kern_sum "
                       "has Name, Total Time and Instances; its cuda_gpu_trace has Name, Start, "
                       "Duration and GrdX; ncu's has ID and Kernel Name");
    else
        kt_import_fail(import, KT_NOT_RECOGNISED);
}

void kt_read_tables(kt_import *import, kt_text *text)
{
    finder *own = XCNEW(finder);
    own->sheet.import = import;
    own->text = text;
    own->next_line = 1;
    csv_init(&own->parser, 0);
    csv_set_space_func(&own->parser, is_padding);
    csv_set_blk_size(&own->parser, MOST_LINE_BYTES);
    while (take_line(own) && (own->dialect || text->bytes < MOST_BYTES_WITHOUT_TABLE))
        continue;
    if (!import->begun)
        explain_emptiness(own);
    csv_free(&own->parser);
    free(own->sheet.metric_of_id);
    free(own->remark);
    free(own);
}
#else
void kt_read_tables(kt_import *import, kt_text *text)
{
    (void)text;
    kt_import_lacks_library(import, "CSV", "libcsv-dev");
}
#endif
