#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "answer.h"
#include "job.h"
#include "messages.h"
#include "output/escape.h"
#include "preload.h"
#include "reading.h"
#include "report_text.h"
#include "summary.h"

#define NO_LAUNCH "no CUDA launch was recorded"

enum { SUMMARY_ROWS = 5, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

typedef struct run {
    char **command;
    const char *given_folder;
    char *folder; /* absolute, since the job may change its directory */
    char id[9];
    int failure_pipe[2]; /* gets a byte if the job could not be started */
} run;

static bool prepare(run *own, const kt_request *request)
{
    own->command = request->operands;
    own->given_folder = request->folder ? request->folder : kt_default_folder();
    bool absolute = *own->given_folder == '/';
    const char *here = absolute ? "" : getpwd();
    if (!here) {
        kt_error("cannot tell the current folder: %s", strerror(errno));
        return false;
    }
    if (!kt_set_preload())
        return false;
    own->folder = concat(here, absolute ? "" : "/", own->given_folder, NULL);

    uint32_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id)
        id = (uint32_t)time(NULL) * 65599 + (uint32_t)getpid();
    snprintf(own->id, sizeof own->id, "%08x", id);
    setenv("KERNTAPE_DIR", own->folder, true);
    setenv("KERNTAPE_RUN_ID", own->id, true);
    if (request->timing)
        setenv("KERNTAPE_TIMING", request->timing, true);
    return true;
}

static void start_job(void *argument)
{
    run *own = argument;
    execvp(own->command[0], own->command);
    int cause = errno;
    kt_error("cannot run %s: %s", own->command[0], strerror(cause));
    (void)!write(own->failure_pipe[1], "", 1);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Makes this run's tapes the operands of `request`. Returns whether the folder has others too. */
static bool find_tapes(const run *own, kt_request *request)
{
    char *pattern = concat("*-", own->id, "[-.]*", NULL);
    struct dirent **entries = NULL;
    int count = scandir(own->given_folder, &entries, NULL, versionsort);
    request->operands = XCNEWVEC(char *, (size_t)(count + 2));
    bool others = false;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool tape = fnmatch("*" KT_TAPE_ENDING, name, 0) == 0;
        if (tape && fnmatch(pattern, name, 0) == 0)
            request->operands[request->operand_count++] =
                concat(own->given_folder, "/", name, NULL);
        else
            others |= tape || (entries[i]->d_type == DT_DIR && *name != '.');
        free(entries[i]);
    }
    free(entries);
    free(pattern);
    return others;
}

/* What names this run's tapes in a shell, after a space. To free. */
static char *tape_words(const run *own, bool other_tapes)
{
    char *words = kt_add_word(xstrdup(""), own->given_folder);
    return other_tapes ? reconcat(words, words, "/*-", own->id, "*" KT_TAPE_ENDING, NULL) : words;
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

/* This runs in a child too, so that neither a failure nor a Ctrl-C can change the job's status. */
static void summarise(void *argument)
{
    const run *own = argument;
    kt_request request = {0};
    char *tapes = tape_words(own, find_tapes(own, &request));
    if (request.operand_count)
        read_tapes(&request, tapes);
    else
        kt_say(NO_LAUNCH);
    free(tapes);
    freeargv(request.operands);
    exit(EXIT_SUCCESS);
}

static void perform(const kt_request *request)
{
    run own = {0};
    if (!request->operand_count) {
        kt_error("run needs a command, as in: kerntape run -- python train.py");
        return;
    }
    if (!prepare(&own, request))
        return;
    int status =
        pipe2(own.failure_pipe, O_CLOEXEC | O_NONBLOCK) ? -1 : kt_supervise(start_job, &own);
    if (status < 0) {
        kt_error("cannot run %s: %s", own.command[0], strerror(errno));
        kt_end_like(W_EXITCODE(EXIT_CANNOT_RUN, 0));
    }
    char failed;
    if (read(own.failure_pipe[0], &failed, 1) != 1)
        kt_supervise(summarise, &own);
    kt_end_like(status);
}

const kt_command kt_command_run = {
    .name = "run",
    .purpose = "record a job, and summarise it",
    .examples = "  kerntape run -- python train.py\n"
                "  kerntape run -o tapes -- torchrun --nproc-per-node 8 train.py\n",
    .operands = "-- COMMAND [ARGUMENT]...",
    .details =
        "Runs COMMAND with the recorder preloaded into it and its children, and prints its "
        "report on stderr.\nThe job gets the signals that are sent to kerntape, and kerntape "
        "ends with the job's status.\n",
    .flag_groups = KT_FLAGS_RUN,
    .perform = perform,
};
