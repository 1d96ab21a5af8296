#include "tape/schema.h"

#define COLUMN(row, id, name, encoding, scale) {id, KT_##encoding, scale, offsetof(row, name)},
#define COUNT(name) (sizeof name##_columns / sizeof name##_columns[0])

#define COLUMNS(id, NAME, name)                        \
    static const kt_column_schema name##_columns[] = { \
        KT_##NAME##_COLUMNS(COLUMN, kt_##name##_row)}; \
    _Static_assert(COUNT(name) <= KT_MAX_COLUMNS, "raise KT_MAX_COLUMNS");
KT_BLOCKS(COLUMNS)

#define BLOCK(id, NAME, name) [id] = {name##_columns, COUNT(name), sizeof(kt_##name##_row)},
const kt_block_schema kt_schema[KT_BLOCK_END] = {KT_BLOCKS(BLOCK)};
