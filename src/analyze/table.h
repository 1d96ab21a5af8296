/* What an analysis hands to src/output: rows of cells that know their column.
 *
 * A table's one column list is the function that describes a row, with a kt_put call for each
 * column. It puts the same columns in every row, and a blank row gives the header. */
#ifndef KT_ANALYZE_TABLE_H
#define KT_ANALYZE_TABLE_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum kt_unit {
    KT_ID,    /* integers... */
    KT_COUNT, /* grouped by thousands in text */
    KT_BYTES,
    KT_DURATION, /* ns */
    KT_OFFSET,   /* ns since the earliest tape began */
    KT_INSTANT,  /* ns since the Unix epoch */
    KT_FLAG,
    KT_REAL,   /* reals... */
    KT_SHARE,  /* 1 is the whole */
    KT_TEXT,   /* any bytes... */
    KT_KERNEL, /* a demangled name, which text shortens and puts last */
    KT_REMARK, /* which text puts after the line */
    KT_SHAPE,  /* x, y and z; for text only */
    KT_LIST,   /* a table in a cell */
} kt_unit;

typedef struct kt_row kt_row;

#define KT_BLANK_ROW SIZE_MAX

/* Rows are described on demand, so a large table is never held twice. */
typedef struct kt_table {
    size_t row_count;
    const void *source;
    void (*describe)(const void *source, size_t index, kt_row *row);
} kt_table;

typedef struct kt_cell {
    const char *name;    /* in CSV and JSON, and never to be changed; NULL for text only */
    const char *heading; /* in text, where a list prints it before the value; NULL leaves it out */
    kt_unit unit;
    bool known;
    const char *mark; /* text puts it before the value: "~" on an estimate, say */
    int spare;        /* above 0, a narrow table drops the column: the highest first */
    union {
        int64_t integer;
        double real;
        const char *text;
        const uint32_t *shape;
        kt_table list;
    };
} kt_cell;

enum { KT_MAX_COLUMNS = 96 };

struct kt_row {
    size_t count;
    kt_cell cells[KT_MAX_COLUMNS];
};

static inline kt_cell *kt_put_cell(kt_row *row, const char *name, const char *heading, kt_unit unit,
                                   bool known)
{
    assert(row->count < KT_MAX_COLUMNS);
    kt_cell *cell = &row->cells[row->count++];
    *cell = (kt_cell){.name = name, .heading = heading, .unit = unit, .known = known};
    return cell;
}

/* A negative value is unknown. */
static inline kt_cell *kt_put(kt_row *row, const char *name, const char *heading, kt_unit unit,
                              int64_t value)
{
    kt_cell *cell = kt_put_cell(row, name, heading, unit, value >= 0);
    cell->integer = value;
    return cell;
}

/* Unknown unless `part` is known and `whole` is above 0. */
static inline kt_cell *kt_put_ratio(kt_row *row, const char *name, const char *heading,
                                    kt_unit unit, int64_t part, int64_t whole)
{
    kt_cell *cell = kt_put_cell(row, name, heading, unit, part >= 0 && whole > 0);
    cell->real = cell->known ? (double)part / (double)whole : 0;
    return cell;
}

/* NULL or empty text is unknown. */
static inline kt_cell *kt_put_text(kt_row *row, const char *name, const char *heading, kt_unit unit,
                                   const char *text)
{
    kt_cell *cell = kt_put_cell(row, name, heading, unit, text && *text);
    cell->text = text;
    return cell;
}

static inline void kt_put_list(kt_row *row, const char *name, const char *heading, kt_table list)
{
    kt_put_cell(row, name, heading, KT_LIST, true)->list = list;
}

/* A launch that was refused for a 0 in its shape still shows that shape. */
static inline bool kt_has_shape(const uint32_t *xyz)
{
    return xyz[0] || xyz[1] || xyz[2];
}

static inline void kt_put_shape(kt_row *row, const char *const names[3], const char *heading,
                                const uint32_t *xyz)
{
    bool known = kt_has_shape(xyz);
    kt_put_cell(row, NULL, heading, KT_SHAPE, known)->shape = xyz;
    for (size_t axis = 0; axis < 3; axis++)
        kt_put_cell(row, names[axis], NULL, KT_ID, known)->integer = xyz[axis];
}

/* One cell in text, and three elsewhere. */
#define KT_PUT_SHAPE(row, name, heading, xyz) \
    kt_put_shape(row, (const char *[]){name "_x", name "_y", name "_z"}, heading, xyz)

static inline void kt_table_row(const kt_table *table, size_t index, kt_row *row)
{
    row->count = 0;
    table->describe(table->source, index, row);
}

/* Takes the rows of an analysis that streams them. `put` returns false when it wants no more. */
typedef struct kt_sink {
    void *state;
    bool (*put)(void *state, const kt_row *row);
} kt_sink;

#endif
