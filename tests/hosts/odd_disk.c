/* Preloaded beside the library, it changes the disk under the writer.
 *   ODD_DISK_STALL=N:MS   the Nth write takes so long, as on a file server that has gone away
 *   ODD_DISK_KEEP=FOLDER  gets a link to each file before it goes, and in `peaks` the size of the
 *                         tapes' folder before each rename
 *   ODD_DISK_FAIL=N:COUNT:ERRNO   so many steps fail from the Nth on, the first write half done.
 *                         Each write, creation, rename and removal is a step; a cut fails with them
 *                         unless the disk is only full
 *   ODD_DISK_KILL=N       SIGKILL comes before the Nth step, or in the middle of it if it is a
 * write ODD_DISK_NO_RENAME=1  renames fail, and likewise with ODD_DISK_NO_UNLINK
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long steps;

static bool is_writer(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, "kerntape-tape") == 0;
}

/* The errno of that step, or 0. */
static int error_at(long step)
{
    char *rest = getenv("ODD_DISK_FAIL");
    if (!rest)
        return 0;
    long first = strtol(rest, &rest, 10);
    if (step < first || step - first >= strtol(rest + 1, &rest, 10))
        return 0;
    return (int)strtol(rest + 1, NULL, 10);
}

static bool is_fatal(long step)
{
    const char *fatal = getenv("ODD_DISK_KILL");
    return fatal && step == strtol(fatal, NULL, 10);
}

/* Takes a step; false with errno if it fails. */
static bool step(void)
{
    if (!is_writer())
        return true;
    if (is_fatal(++steps))
        kill(getpid(), SIGKILL);
    errno = error_at(steps);
    return !errno;
}

#pragma GCC visibility push(default)

ssize_t write(int fd, const void *buf, size_t n)
{
    static long writes;
    if (!is_writer() || fd == STDERR_FILENO)
        return syscall(SYS_write, fd, buf, n);
    char *rest = getenv("ODD_DISK_STALL");
    if (rest && ++writes == strtol(rest, &rest, 10)) {
        long ms = strtol(rest + 1, NULL, 10);
        nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    }
    if (is_fatal(steps + 1) || (error_at(steps + 1) && !error_at(steps)))
        syscall(SYS_write, fd, buf, n / 2);
    return step() ? syscall(SYS_write, fd, buf, n) : -1;
}

int open(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    mode_t mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return !(oflag & O_EXCL) || step() ? openat(AT_FDCWD, file, oflag, mode) : -1;
}

int ftruncate(int fd, off_t length)
{
    errno = is_writer() ? error_at(steps) : 0;
    return errno && errno != ENOSPC ? -1 : (int)syscall(SYS_ftruncate, fd, length);
}

static void keep(const char *path)
{
    char kept[PATH_MAX];
    const char *folder = getenv("ODD_DISK_KEEP");
    if (folder && snprintf(kept, sizeof kept, "%s/%s", folder, basename(path)) > 0)
        (void)!link(path, kept);
}

static void note_peak(void)
{
    const char *folder = getenv("ODD_DISK_KEEP"), *tapes = getenv("KERNTAPE_DIR");
    DIR *listing = folder && tapes ? opendir(tapes) : NULL;
    if (!listing)
        return;
    long bytes = 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += status.st_size;
    closedir(listing);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/peaks", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(fd, "%ld\n", bytes);
    close(fd);
}

int unlink(const char *name)
{
    keep(name);
    errno = EPERM;
    return getenv("ODD_DISK_NO_UNLINK") || !step() ? -1 : unlinkat(AT_FDCWD, name, 0);
}

int rename(const char *old, const char *new)
{
    keep(new);
    note_peak();
    errno = EPERM;
    return getenv("ODD_DISK_NO_RENAME") || !step() ? -1 : renameat(AT_FDCWD, old, AT_FDCWD, new);
}
