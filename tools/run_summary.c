#include "run_summary.h"

#include <dirent.h>
#include <fnmatch.h>

#include "analyze/memory.h"
#include "answer.h"
#include "messages.h"
#include "reading.h"
#include "report_text.h"
#include "summary.h"

#define NO_LAUNCH "no CUDA launch was recorded"

enum { SUMMARY_ROWS = 5 };

/* Makes this run's tapes the operands of `request`. Returns whether the folder has others too. */
static bool find_tapes(const char *folder, const char *id, kt_request *request)
{
    char *pattern = concat("*-", id, "[-.]*", NULL);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    request->operands = XCNEWVEC(char *, (size_t)(count + 2));
    bool others = false;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool tape = fnmatch("*" KT_TAPE_ENDING, name, 0) == 0;
        if (tape && fnmatch(pattern, name, 0) == 0)
            request->operands[request->operand_count++] = concat(folder, "/", name, NULL);
        else
            others |= tape || (entries[i]->d_type == DT_DIR && *name != '.');
        free(entries[i]);
    }
    free(entries);
    free(pattern);
    return others;
}

/* What names this run's tapes in a shell, after a space. To free. */
static char *tape_words(const char *folder, const char *id, bool other_tapes)
{
    char *words = kt_add_path(xstrdup(""), folder);
    return other_tapes ? reconcat(words, words, "/*-", id, "*" KT_TAPE_ENDING, NULL) : words;
}

/* One pass over the tapes serves the stats and the report. */
typedef struct {
    kt_analysis stats, report;
} both;

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    const kt_analysis *report = &((both *)state)->report;
    return report->record(report->state, source, record, name);
}

static kt_sum *find_group(void *state, const kt_source *source, const kerntape_record *launch,
                          const kt_name *name)
{
    const kt_analysis *stats = &((both *)state)->stats;
    return stats->group(stats->state, source, launch, name);
}

static void end_tape(void *state, const kt_source *source)
{
    const both *own = state;
    own->stats.tape_end(own->stats.state, source);
    own->report.tape_end(own->report.state, source);
}

static void print_summary(const kt_scan *scan, kt_stats *stats, kt_report *report,
                          const char *tapes)
{
    kt_screen screen = kt_screen_of(stderr);
    if (!scan->totals.launches && !scan->totals.failed) {
        kt_say(NO_LAUNCH "%s", scan->totals.has_calls ? ", only other calls" : "");
        if (scan->totals.has_calls)
            kt_print_next(&screen, concat("launches", tapes, NULL));
        return;
    }
    kt_table table = kt_stats_finish(stats);
    fputs("kerntape: ", stderr);
    kt_print_summary(&screen, scan, stats, &table,
                     table.row_count < SUMMARY_ROWS ? table.row_count : SUMMARY_ROWS);
    putc('\n', stderr);
    kt_report_finish(report);
    kt_worded_report worded = kt_word_report(report, tapes);
    kt_print_report(&screen, &worded, 0, tapes);
    kt_worded_report_free(&worded);
}

static void read_tapes(const kt_request *request, const char *tapes)
{
    kt_reading reading;
    kt_reading_open(&reading, request);
    kt_stats *stats = kt_stats_new(&request->stats);
    kt_report report;
    kt_report_init(&report, &request->filter, 0);
    both analyses = {kt_stats_analysis(stats), kt_report_analysis(&report)};
    kt_reading_run(&reading, (kt_analysis){.state = &analyses,
                                           .record = take_record,
                                           .tape_end = end_tape,
                                           .group = find_group,
                                           .timed = analyses.stats.timed});
    print_summary(&reading.scan, stats, &report, tapes);
    kt_report_free(&report);
    kt_stats_free(stats);
    kt_reading_close(&reading);
}

void kt_summarise_run(const char *folder, const char *id)
{
    kt_request request = {0};
    char *tapes = tape_words(folder, id, find_tapes(folder, id, &request));
    if (request.operand_count)
        read_tapes(&request, tapes);
    else
        kt_say(NO_LAUNCH);
    free(tapes);
    freeargv(request.operands);
}
