/* --format html: one self-contained page, made from what --format json would print.
 *
 * It reads the tapes again for the ranks, the step times, the kernels' durations and the timeline
 * of the slowest step, so no other scan may be under way. */
#ifndef KT_TOOLS_PAGE_H
#define KT_TOOLS_PAGE_H

#include "command.h"

/* src/output/page/report.js and diff.js name the keys that they use. */
void kt_print_report_page(const kt_request *request, const kt_scan *scan, size_t gpu_count,
                          const kt_table *findings, const kt_row *summary);
void kt_print_diff_page(const kt_request *request, const kt_scan *const scans[2],
                        const kt_table *kernels, const kt_row *summary);

#endif
