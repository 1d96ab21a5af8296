/* The words round a table of kernels, which `stats` and `run` share. */
#ifndef KT_TOOLS_SUMMARY_H
#define KT_TOOLS_SUMMARY_H

#include "command.h"

/* The finding, the first `row_count` rows of finished stats, and how much that leaves out. */
void kt_print_summary(const kt_screen *screen, const kt_scan *scan, const kt_stats *stats,
                      const kt_table *table, size_t row_count);

/* `arguments` is what to type after "kerntape". */
void kt_print_next(const kt_screen *screen, const char *arguments);

#endif
