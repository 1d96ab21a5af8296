/* The rows and the summary of `hang`. */
#ifndef KT_OUTPUT_HANG_TABLE_H
#define KT_OUTPUT_HANG_TABLE_H

#include "analyze/hang/hang.h"
#include "analyze/table.h"

typedef struct kt_hang_table kt_hang_table;

/* `hang` must outlast it. */
kt_hang_table *kt_hang_table_new(const kt_hang *hang);

kt_table kt_hang_rows(const kt_hang_table *table);

/* `attempt` is the number of the one that was judged, or 0 if they were not told apart. */
void kt_hang_describe(const kt_hang_table *table, size_t attempt, kt_row *summary);

void kt_hang_table_free(kt_hang_table *table);

#endif
