#include "rehearsal.h"

#include <errno.h>
#include <ftw.h>
#include <unistd.h>

#include "../messages.h"
#include "../preload.h"
#include "analyze/memory.h"
#include "self_test.h"

#define RECORDER_SAYS "kerntape: "

typedef struct plan {
    kt_rehearsal_kind kind;
    const char *folder;
} plan;

static void blame_recorder(void *checkup, const char *message)
{
    kt_diagnose(checkup, KT_CHECK_RECORDER, KT_GRADE_PROBLEM,
                "install kerntape again, and keep its bin and lib folders together", "%s", message);
}

static void choose_settings(const plan *own)
{
    static const char *const reset[] = {"KERNTAPE_TIMING", "KERNTAPE_MAX_SIZE", "KERNTAPE_STALL",
                                        "KERNTAPE_STACKS", "KERNTAPE_NVML",     "KERNTAPE_NVTX"};
    setenv("KERNTAPE_DIR", own->folder, true);
    if (own->kind != KT_AS_SET)
        unsetenv("KERNTAPE_DISABLE");
    if (own->kind != KT_IN_FULL)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(reset); i++)
        unsetenv(reset[i]);
    setenv("KERNTAPE_BUDGET", "0.001%", true);
    setenv("KERNTAPE_RUN_ID", "doctor", true); /* without a value, the tape would not name it */
}

/* Without the recorder, it can still try the driver. */
static void start(kt_checkup *checkup, const void *argument)
{
    const plan *own = argument;
    choose_settings(own);
    kt_divert_errors(blame_recorder, checkup);
    kt_set_preload();
    char descriptor[16];
    snprintf(descriptor, sizeof descriptor, "%d", checkup->descriptor);
    execl("/proc/self/exe", "kerntape", KT_SELF_TEST, descriptor,
          own->kind == KT_IN_FULL ? NULL : "brief", NULL);
    perror("/proc/self/exe");
    _exit(EXIT_FAILURE);
}

static void sort_lines(kt_rehearsal *rehearsal)
{
    char *rest = rehearsal->trial.output;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, RECORDER_SAYS, strlen(RECORDER_SAYS)) == 0) {
            KT_RESERVE(rehearsal->warnings, rehearsal->warning_capacity,
                       rehearsal->warning_count + 1);
            rehearsal->warnings[rehearsal->warning_count++] = line + strlen(RECORDER_SAYS);
        } else if (*line) {
            rehearsal->last_words = line;
        }
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void kt_rehearse(kt_rehearsal *rehearsal, kt_checkup *checkup, kt_rehearsal_kind kind,
                 int64_t limit_ns)
{
    *rehearsal = (kt_rehearsal){0};
    char *folder = concat(choose_tmpdir(), "kerntape-doctor-XXXXXX", NULL);
    if (mkdtemp(folder)) {
        rehearsal->trial = kt_try(checkup, limit_ns, start, &(plan){kind, folder});
        sort_lines(rehearsal);
        kt_readback_open(&rehearsal->tape, folder);
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    } else {
        kt_diagnose(
            checkup, KT_CHECK_COUNTS, KT_GRADE_PROBLEM, "set TMPDIR to a folder that you can write",
            "the self-test has no place for its tape in %s: %s", choose_tmpdir(), strerror(errno));
    }
    free(folder);
}

void kt_rehearsal_free(kt_rehearsal *rehearsal)
{
    kt_trial_free(&rehearsal->trial);
    kt_readback_close(&rehearsal->tape);
    free(rehearsal->warnings);
}
