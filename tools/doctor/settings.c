/* The recorder is the only judge of its variables: its tape lists their names, and it complains of
 * a bad value. */
#include <ctype.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "analyze/settings.h"
#include "checks.h"
#include "output/duckdb.h"

#define DISABLE "KERNTAPE_DISABLE"

enum { LONGEST_NAME = 64, MOST_SLIPS = 2 };

static bool has_prefix(const char *name)
{
    return strncmp(name, KT_VARIABLE_PREFIX, strlen(KT_VARIABLE_PREFIX)) == 0;
}

/* Levenshtein's distance, whatever the case of `typed`. */
static int64_t slips(const char *typed, const char *meant)
{
    size_t length = strnlen(meant, LONGEST_NAME);
    int64_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = (int64_t)j;
    for (; *typed; typed++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            int64_t replaced = diagonal + (toupper((unsigned char)*typed) != meant[j - 1]);
            diagonal = row[j];
            row[j] = kt_lesser(replaced, kt_lesser(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* The variable that `name` is, or is a slip for; or NULL. */
static const char *meaning_of(const char *name, const kerntape_tape *tape)
{
    const char *best = NULL;
    int64_t fewest = MOST_SLIPS + 1;
    for (size_t i = 0; i <= tape->setting_count; i++) {
        const char *known = i < tape->setting_count ? tape->settings[i]->name : KT_DUCKDB_VARIABLE;
        if (has_prefix(known) && slips(name, known) < fewest) {
            fewest = slips(name, known);
            best = known;
        }
    }
    return best;
}

/* The folder has a check of its own, and so has the library. */
static bool is_judged_elsewhere(const char *name)
{
    return strcmp(name, "KERNTAPE_DIR") == 0 || strcmp(name, KT_DUCKDB_VARIABLE) == 0;
}

/* Returns the variables that the recorder will read, as a list to free, or NULL. Without a tape,
 * that is all that may be ours. */
static char *judge_names(kt_checkup *checkup, const kerntape_tape *tape)
{
    char *list = NULL;
    for (char **entry = environ; *entry; entry++) {
        char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *meant = tape ? meaning_of(name, tape) : has_prefix(name) ? name : NULL;
        if (meant && strcmp(meant, name) == 0) {
            if (!is_judged_elsewhere(name))
                kt_list_add(&list, *entry);
        } else if (meant || has_prefix(name)) {
            char *remedy = meant ? concat("call it ", meant, NULL)
                                 : xstrdup("unset it, or find its name in docs/variables.md");
            kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_WARNING, remedy,
                        "%s is set, but kerntape has no such variable", name);
            free(remedy);
        }
        free(name);
    }
    return list;
}

static void judge_timing(kt_checkup *checkup, const kerntape_tape *tape)
{
    const char *timing = kt_tape_setting(tape, "KERNTAPE_TIMING");
    if (strcasecmp(timing, "all") == 0)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_NOTE, "unset it for a job in production",
                    "KERNTAPE_TIMING=%s times every launch, whatever it costs", timing);
    if (strcasecmp(timing, "off") == 0)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_NOTE, "unset it to get GPU times",
                    "KERNTAPE_TIMING=%s gives a job no GPU times", timing);
}

/* Returns whether the recorder made a tape. */
static bool judge_values(kt_checkup *checkup, kt_rehearsal_kind kind, int64_t limit_ns)
{
    kt_checkup *repeats = kt_checkup_new(); /* of what the full rehearsal found */
    if (!repeats)
        return false;
    kt_rehearsal brief;
    kt_rehearse(&brief, repeats, kind, limit_ns);
    for (size_t i = 0; i < brief.warning_count; i++)
        if (has_prefix(brief.warnings[i]))
            kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_WARNING, "correct it, or unset it",
                        "%s", brief.warnings[i]);
    bool recorded = brief.tape.facts;
    if (brief.trial.mishap)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_PROBLEM, "unset them one by one",
                    "with these settings, the self-test %s", brief.trial.mishap);
    else if (recorded)
        judge_timing(checkup, brief.tape.facts);
    bool disabled = !recorded && repeats->self_test_ran && kind == KT_AS_SET && getenv(DISABLE);
    kt_rehearsal_free(&brief);
    kt_checkup_free(repeats);
    if (disabled)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_PROBLEM, "unset it",
                    DISABLE "=%s: a job will not be recorded", getenv(DISABLE));
    return disabled ? judge_values(checkup, KT_IF_ENABLED, limit_ns) : recorded;
}

void kt_check_settings(kt_checkup *checkup, const kt_rehearsal *full, int64_t limit_ns)
{
    char *list = judge_names(checkup, full->tape.facts);
    bool judged = !list || (full->tape.facts && !full->trial.mishap &&
                            judge_values(checkup, KT_AS_SET, limit_ns));
    if (!judged)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_SKIPPED, NULL,
                    "only a recorder that runs can judge %s", list);
    else if (kt_checkup_worst(checkup, KT_CHECK_SETTINGS) == KT_GRADE_COUNT)
        kt_diagnose(checkup, KT_CHECK_SETTINGS, KT_GRADE_OK, NULL, "%s",
                    list ? list : "all are at their defaults");
    free(list);
}
