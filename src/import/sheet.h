/* A row of a CSV table, and what its cells mean. tables.c finds the rows among whatever else a file
 * holds, and gives them to the dialect that knows their header. */
#ifndef KT_IMPORT_SHEET_H
#define KT_IMPORT_SHEET_H

#include "import/session.h"

enum { KT_MOST_CELLS = 1 << 14, KT_MOST_KNOWN_COLUMNS = 32, KT_UNIT_BYTES = 24 };

typedef struct kt_sheet_column {
    const char *heading; /* as the file has it; NULL if it has no such column */
    size_t place;
    char unit[KT_UNIT_BYTES]; /* from the heading's brackets */
} kt_sheet_column;

typedef struct kt_sheet {
    kt_import *import;
    char delimiter;
    char decimal_mark;   /* as the table's first rows show it, or 0 */
    char thousands_mark; /* as whole numbers have shown it since, or 0 */
    const char *cells[KT_MOST_CELLS];
    size_t cell_count, width; /* the row's and the header's */
    bool cut;                 /* the row ends inside quotes */
    kt_sheet_column columns[KT_MOST_KNOWN_COLUMNS];

    /* The dialects'. */
    int64_t tables; /* headers, from the one whose rows were taken first */
    int64_t summed_launches;
    double kernel_ns, rounding_ns;
    /* These are cleared at each header. */
    int64_t last_id, last_pid;
    uint32_t *metric_of_id; /* a hash of the one that gave each launch's duration, or 0 */
} kt_sheet;

typedef struct kt_dialect {
    kt_origin origin;
    /* For each column, its headings: in lower case, without spaces or a unit, each between two |.
     * NULL ends them. */
    const char *const *headings;
    bool (*fits)(const kt_sheet *sheet);      /* whether these columns make its header */
    unsigned (*lacks)(const kt_sheet *sheet); /* kt_lack bits */
    bool (*take_row)(kt_sheet *sheet);        /* false if the table ended before it */
    const char *if_empty;                     /* the error for a table without launches */
} kt_dialect;

/* For a list of X(index, headings). */
#define KT_COLUMN_INDEX(index, headings) index,
#define KT_COLUMN_HEADINGS(index, headings) headings,

extern const kt_dialect kt_nsys_summary, kt_nsys_trace, kt_ncu_launches;

static inline bool kt_sheet_has(const kt_sheet *sheet, size_t column)
{
    return sheet->columns[column].heading;
}

/* Empty if the row or the table has no such cell. */
const char *kt_sheet_text(const kt_sheet *sheet, size_t column);

/* Fails the reading if the row ends inside quotes, or has more cells than the header. */
bool kt_sheet_is_whole(kt_sheet *sheet);

/* Copies the unit out of "(ns)", "[ns]" or "ns", into KT_UNIT_BYTES. */
void kt_sheet_unit(const char *text, char *unit);

/* A whole number that only labels something. Anything else is KERNTAPE_UNKNOWN. */
int64_t kt_sheet_label(const kt_sheet *sheet, size_t column);

/* These fail the reading, with the column and the cause, unless the cell holds what they ask for.
 * A count is whole, and so is a time in nanoseconds. An empty unit is nanoseconds. */
int64_t kt_sheet_count(kt_sheet *sheet, size_t column);
int64_t kt_sheet_time_ns(kt_sheet *sheet, size_t column, const char *unit);
kerntape_kernel *kt_sheet_kernel(kt_sheet *sheet, size_t column);

/* For a figure that the answer can do without, and that may have a fraction. KERNTAPE_UNKNOWN if it
 * is missing or unclear, or `power` is negative. */
int64_t kt_sheet_extra(const kt_sheet *sheet, size_t column, int power);

/* From "(256, 1, 1)" or "256 1 1". An empty cell leaves `xyz` alone. */
void kt_sheet_shape(kt_sheet *sheet, size_t column, uint32_t *xyz);

#endif
