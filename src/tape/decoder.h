/* Splits a frame's content into blocks, and gives their rows. Trusts none of its input. */
#ifndef KT_TAPE_DECODER_H
#define KT_TAPE_DECODER_H

#include "tape/bytes.h"
#include "tape/schema.h"

typedef struct {
    kt_span values; /* `at` is NULL if the column was left out */
    uint64_t scale;
    kt_encoding encoding;
} kt_column_cursor;

typedef struct {
    size_t rows; /* that are still to be read */
    const kt_block_schema *schema;
    kt_column_cursor columns[KT_MAX_COLUMNS]; /* in the schema's order */
} kt_block_cursor;

typedef struct {
    kt_block_cursor blocks[KT_BLOCK_END];
} kt_decoder;

/* False if the content breaks the format. After true, every row of every block can be read. */
bool kt_decoder_open(kt_decoder *decoder, kt_span content);

/* Fills up to `most` rows, which are structs of that block type, and returns how many. Texts point
 * into the content, which is rewritten to end them with a 0. */
size_t kt_decoder_take(kt_decoder *decoder, kt_block_type type, void *rows, size_t most);

static inline bool kt_decoder_next(kt_decoder *decoder, kt_block_type type, void *row)
{
    return decoder->blocks[type].rows && kt_decoder_take(decoder, type, row, 1);
}

/* One column of numbers, named by its field's offset, to be read without using up any row. */
kt_column_cursor kt_decoder_peek(const kt_decoder *decoder, kt_block_type type, size_t offset);

static inline uint64_t kt_column_next(kt_column_cursor *column)
{
    uint64_t value = 0;
    kt_span_varint(&column->values, &value);
    return (column->encoding == KT_SIGNED ? kt_unzigzag(value) : value) * column->scale;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define KT_EACH_ROW(decoder, type, row_type, row) \
    for (row_type row; kt_decoder_next(decoder, type, &(row));)

#endif
