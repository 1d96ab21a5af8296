/* Tries in the output folder what the recorder will do there, and leaves it as it was. */
#include <errno.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "checks.h"
#include "output/units.h"

#define ELSEWHERE "choose another folder with KERNTAPE_DIR or run -o"

enum { USUAL_CAP_BYTES = 1 << 30 };

/* `folder`, or the one that its first missing part would be made in. To free. */
static char *nearest_existing(const char *folder)
{
    char *path = xstrdup(folder);
    for (struct stat status; lstat(path, &status) && errno == ENOENT && strcmp(path, ".") != 0;) {
        char *slash = strrchr(path, '/');
        if (!slash)
            path = reconcat(path, ".", NULL);
        else
            slash[slash == path] = '\0';
    }
    return path;
}

/* Returns the step that failed, with errno, or NULL. The file loses its name before the steps that
 * may stall, so none is left if we are killed. */
static const char *try_a_file(const char *folder)
{
    static const char page[4096];
    char *first = concat(folder, "/.kerntape-doctor-XXXXXX", NULL);
    int file = mkstemp(first);
    char *second = concat(first, ".new", NULL);
    const char *failed = file < 0                ? "create"
                         : rename(first, second) ? "rename"
                         : unlink(second)        ? "remove"
                         : (errno = ENOSPC, write(file, page, sizeof page) != sizeof page) ||
                                 (fsync(file) && errno != EINVAL)
                             ? "write"
                             : NULL;
    int cause = errno;
    if (file >= 0) {
        unlink(first);
        close(file);
    }
    free(first);
    free(second);
    errno = cause;
    return failed;
}

static void judge_room(kt_checkup *checkup, const char *folder, const char *existing)
{
    const char *state = strcmp(folder, existing) == 0 ? "written" : "made";
    struct statfs disk;
    if (statfs(existing, &disk) || !disk.f_blocks) {
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_OK, NULL, "%s can be %s", folder, state);
        return;
    }
    int64_t room = kt_round((double)disk.f_bavail * (double)disk.f_frsize);
    if (room < USUAL_CAP_BYTES && !getenv("KERNTAPE_MAX_SIZE"))
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_WARNING,
                    "lower KERNTAPE_MAX_SIZE, make room, or " ELSEWHERE,
                    "%s has only %s free, less than one long job's tape takes", folder,
                    kt_bytes(room, false).text);
    else
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_OK, NULL, "%s can be %s, with %s free",
                    folder, state, kt_bytes(room, false).text);
    if (disk.f_type == TMPFS_MAGIC)
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_NOTE, ELSEWHERE,
                    "%s is in memory, so tapes take the job's memory and do not outlast a reboot",
                    folder);
}

static void examine(kt_checkup *checkup, const void *argument)
{
    const char *folder = argument;
    KT_SET_TEXT(checkup->doing, "the file system");
    char *existing = nearest_existing(folder);
    const char *failed = try_a_file(existing);
    if (failed)
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_PROBLEM,
                    errno == ENOSPC || errno == EDQUOT ? "make room, or " ELSEWHERE : ELSEWHERE,
                    "cannot %s a file in %s: %s", failed, existing, strerror(errno));
    else
        judge_room(checkup, folder, existing);
    free(existing);
}

void kt_check_folder(kt_checkup *checkup, const char *folder, int64_t limit_ns)
{
    kt_trial trial = kt_try(checkup, limit_ns, examine, folder);
    if (trial.mishap)
        kt_diagnose(checkup, KT_CHECK_FOLDER, KT_GRADE_PROBLEM, ELSEWHERE, "a test of %s %s",
                    folder, trial.mishap);
    kt_trial_free(&trial);
}
