#include <errno.h>
#include <signal.h>

#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "answer.h"
#include "doctor/checks.h"
#include "inputs.h"
#include "messages.h"
#include "output/units.h"
#include "output/wrap.h"

#define USUAL_LIMIT_NS INT64_C(60000000000)
#define NOT_REACHED "the self-test did not get so far"

enum { CHECK_COLUMN = 9, FINDING_COLUMN = 20 };

#define WORD(constant, word) word,
static const char *const check_words[] = {KT_CHECKS(WORD)};
static const char *const grade_words[] = {KT_GRADES(WORD)};

static void examine(kt_checkup *checkup, const kt_request *request)
{
    int64_t limit_ns = request->limit_ns ? request->limit_ns : USUAL_LIMIT_NS;
    kt_trials_begin();
    if (kt_screen_of(stderr).terminal)
        kt_progress("Running the self-test");
    kt_rehearsal full;
    kt_rehearse(&full, checkup, KT_IN_FULL, limit_ns);
    kt_check_recording(checkup, &full);
    kt_check_settings(checkup, &full, limit_ns);
    kt_check_libraries(checkup, &full, limit_ns);
    kt_rehearsal_free(&full);
    kt_check_preloads(checkup, limit_ns);
    kt_check_folder(checkup, request->folder ? request->folder : kt_default_folder(), limit_ns);
    for (kt_check check = 0; check < KT_CHECK_COUNT; check++)
        if (kt_checkup_worst(checkup, check) == KT_GRADE_COUNT)
            kt_diagnose(checkup, check, KT_GRADE_SKIPPED, NULL, NOT_REACHED);
    kt_progress_clear();
    kt_trials_end();
}

/* The checkup, with its worst first. */
typedef struct chart {
    const kt_diagnosis *rows[KT_MOST_DIAGNOSES];
    size_t count;
    int64_t of_grade[KT_GRADE_COUNT];
} chart;

static int worst_first(const void *a, const void *b)
{
    const kt_diagnosis *one = *(const kt_diagnosis *const *)a;
    const kt_diagnosis *other = *(const kt_diagnosis *const *)b;
    int order = kt_rising(one->grade, other->grade);
    order = order ? order : kt_rising(one->check, other->check);
    return order ? order : kt_rising(one - other, 0);
}

static chart chart_of(const kt_checkup *checkup)
{
    chart own = {.count = checkup->count};
    for (size_t i = 0; i < own.count; i++) {
        own.rows[i] = &checkup->diagnoses[i];
        own.of_grade[own.rows[i]->grade]++;
    }
    qsort(own.rows, own.count, sizeof(void *), worst_first);
    return own;
}

static void print_verdict(const kt_screen *screen, const chart *own)
{
    int64_t problems = own->of_grade[KT_GRADE_PROBLEM], warnings = own->of_grade[KT_GRADE_WARNING];
    char *line = problems ? xasprintf("kerntape is not ready here: %s",
                                      kt_count_of(problems, "problem", "problems").text)
                          : xstrdup("kerntape can record here");
    if (warnings)
        kt_append(&line, "%s %s", problems ? " and" : ", with",
                  kt_count_of(warnings, "warning", "warnings").text);
    kt_append(&line, ".");
    kt_print_headline(screen, line, 0);
    free(line);
}

static void print_line(const kt_screen *screen, const char *colour, const char *grade,
                       const char *label, const char *text)
{
    fprintf(screen->file, "%s%-*s%s%-*s", colour, CHECK_COLUMN, grade, *colour ? screen->plain : "",
            FINDING_COLUMN - CHECK_COLUMN, label);
    kt_print_wrapped(screen, text, FINDING_COLUMN, FINDING_COLUMN);
}

static void print_text(const chart *own)
{
    kt_screen screen = kt_screen_of(stdout);
    print_verdict(&screen, own);
    putchar('\n');
    char *unreached = NULL;
    for (size_t i = 0; i < own->count; i++) {
        const kt_diagnosis *row = own->rows[i];
        if (strcmp(row->finding, NOT_REACHED) == 0) {
            kt_list_add(&unreached, check_words[row->check]);
            continue;
        }
        const char *colour = row->grade == KT_GRADE_PROBLEM   ? screen.red
                             : row->grade == KT_GRADE_WARNING ? screen.yellow
                                                              : "";
        print_line(&screen, colour, grade_words[row->grade], check_words[row->check], row->finding);
        if (*row->remedy)
            print_line(&screen, "", "", "  remedy", row->remedy);
    }
    if (unreached) {
        unreached = reconcat(unreached, "Not reached by the self-test: ", unreached, ".", NULL);
        kt_print_wrapped(&screen, unreached, 0, 0);
    }
    free(unreached);
    if (!own->of_grade[KT_GRADE_PROBLEM])
        kt_print_next(&screen, xstrdup("run -- python train.py"));
}

static void describe(const void *source, size_t index, kt_row *row)
{
    static const kt_diagnosis blank;
    const kt_diagnosis *own = index == KT_BLANK_ROW ? &blank : ((const chart *)source)->rows[index];
    kt_put_text(row, "check", NULL, KT_TEXT, check_words[own->check]);
    kt_put_text(row, "status", NULL, KT_TEXT, grade_words[own->grade]);
    kt_put_text(row, "finding", NULL, KT_TEXT, own->finding);
    kt_put_text(row, "remedy", NULL, KT_TEXT, own->remedy);
}

static void print_data(const kt_request *request, const chart *own, const kt_vitals *vitals)
{
    kt_row summary = {0};
    kt_put(&summary, "problems", NULL, KT_COUNT, own->of_grade[KT_GRADE_PROBLEM]);
    kt_put(&summary, "warnings", NULL, KT_COUNT, own->of_grade[KT_GRADE_WARNING]);
    kt_put_text(&summary, "library", NULL, KT_TEXT, vitals->library);
    kt_put_text(&summary, "device", NULL, KT_TEXT, vitals->device);
    kt_put_text(&summary, "bracket", NULL, KT_TEXT, vitals->bracket);
#define PUT(name, unit) kt_put(&summary, #name, NULL, unit, vitals->name);
    KT_VITAL_NUMBERS(PUT)
    kt_print_data(request, &(kt_table){own->count, own, describe}, &summary);
}

static void perform(const kt_request *request)
{
    if (request->operand_count) {
        kt_error("doctor takes no operand, such as \"%s\"; -o names the folder to check",
                 request->operands[0]);
        return;
    }
    signal(SIGXFSZ, SIG_IGN); /* ulimit -f holds for files in memory too */
    kt_checkup *checkup = kt_checkup_new();
    if (!checkup) {
        kt_error("cannot share memory with the self-test: %s", strerror(errno));
        return;
    }
    examine(checkup, request);
    chart own = chart_of(checkup);
    if (request->format == KT_FORMAT_TEXT)
        print_text(&own);
    else
        print_data(request, &own, &checkup->vitals);
    if (own.rows[0]->grade < request->failing_grades)
        kt_fail_check();
    kt_checkup_free(checkup);
}

const kt_command kt_command_doctor = {
    .name = "doctor",
    .purpose = "check that recording works here, and say how to mend what does not",
    .examples = "  kerntape doctor\n"
                "  kerntape doctor -o /shared/tapes --fail-on problem --format json\n",
    .operands = "",
    .details =
        "Checks the driver, the settings, the output folder, other preloads and the optional "
        "libraries.\nIt records a short job on the first GPU, and measures the bias and the "
        "cost. Run it where the job\nwill run, with the job's variables.\n",
    .flag_groups = KT_FLAGS_DOCTOR | KT_FLAGS_FORMAT,
    .perform = perform,
};
