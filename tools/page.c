#include "page.h"

#include <sys/stat.h>

#include "analyze/deaf.h"
#include "analyze/memory.h"
#include "answer.h"
#include "attempt.h"
#include "messages.h"
#include "output/html.h"

/* A pipe has been used up, and what is missing has been reported. */
static kt_inputs files_among(const kt_scan *read)
{
    kt_inputs inputs = {0};
    for (size_t i = 0; i < read->path_count; i++) {
        struct stat status;
        if (stat(read->paths[i], &status) == 0 && S_ISREG(status.st_mode))
            kt_inputs_add(&inputs, read->paths[i]);
    }
    return inputs;
}

static void warn_of_pipes(const kt_scan *read)
{
    for (size_t i = 0; i < read->path_count; i++) {
        struct stat status;
        if (stat(read->paths[i], &status) == 0 && !S_ISREG(status.st_mode))
            kt_warn("%s can be read only once, so the page lacks its steps and durations",
                    read->paths[i]);
    }
}

static void add_side(kt_html *html, const kt_request *request, const kt_scan *read,
                     const char *label)
{
    const kt_filter *filter = &request->filter;
    warn_of_pipes(read);
    kt_inputs inputs = files_among(read);
    kt_scan scan;
    kt_scan_init(&scan, inputs.paths, inputs.count, filter);
    kt_portrait portrait = {filter, .origin_ns = kt_scan_origin_ns(&scan)};
    kt_analysis analysis = kt_portrait_analysis(&portrait);
    kt_scan_run(&scan, &analysis, &kt_deaf_observer);
    kt_html_add_side(html, label, &scan, &portrait);
    kt_portrait_free(&portrait);
    kt_scan_free(&scan);
    kt_inputs_free(&inputs);
}

static void begin(kt_html *html, const char *kind, const kt_request *request, const kt_table *rows,
                  const kt_row *summary)
{
    kt_screen screen = kt_screen_of(stdout);
    kt_html_begin(html, kind, rows, kt_rows_to_show(request, &screen, 0, rows->row_count), summary);
}

static void add_blocks(kt_html *html, const kt_request *request, const kt_scan *read)
{
    kt_inputs inputs = files_among(read);
    kt_scan scan;
    kt_scan_init(&scan, inputs.paths, inputs.count, &request->filter);
    kt_blocks blocks = {0};
    kt_analysis analysis = kt_blocks_analysis(&blocks);
    kt_scan_run(&scan, &analysis, &kt_deaf_observer);
    kt_blocks_finish(&blocks);
    kt_html_add_blocks(html, &blocks);
    kt_blocks_free(&blocks);
    kt_scan_free(&scan);
    kt_inputs_free(&inputs);
}

/* Ranks of different attempts never meet, so it takes the last of those that were read. */
static void add_ranks(kt_html *html, const kt_request *request, const kt_scan *read)
{
    kt_inputs inputs = files_among(read);
    kt_choose_attempt(&inputs, &(kt_request){.attempt = KT_LAST_ATTEMPT});
    kt_scan scan;
    kt_scan_init(&scan, inputs.paths, inputs.count, &request->filter);
    kt_ranks *ranks = kt_ranks_find(&scan, &kt_deaf_observer);
    if (ranks->column_count && ranks->row_count > 1)
        kt_html_add_ranks(html, ranks);
    kt_ranks_free(ranks);
    kt_scan_free(&scan);
    kt_inputs_free(&inputs);
}

void kt_print_report_page(const kt_request *request, const kt_scan *scan, size_t gpu_count,
                          const kt_table *findings, const kt_row *summary)
{
    kt_html html;
    begin(&html, "report", request, findings, summary);
    if (gpu_count > 1)
        add_ranks(&html, request, scan);
    if (scan->totals.captures)
        add_blocks(&html, request, scan);
    char *label = concat(request->operand_count ? request->operands[0] : kt_default_folder(),
                         request->operand_count > 1 ? " and others" : "", NULL);
    add_side(&html, request, scan, label);
    free(label);
    kt_html_end(&html, stdout);
}

void kt_print_diff_page(const kt_request *request, const kt_scan *const scans[2],
                        const kt_table *kernels, const kt_row *summary)
{
    kt_html html;
    begin(&html, "diff", request, kernels, summary);
    for (size_t side = 0; side < 2; side++)
        add_side(&html, request, scans[side], request->operands[side]);
    kt_html_end(&html, stdout);
}
