#include "record/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/identity.h"
#include "record/options.h"
#include "record/say.h"

enum { MOST_NAME_TRIES = 1000 };

static char path[PATH_MAX + 256];
static atomic_int descriptor = -1;
static struct stat identity;
static uint64_t written_bytes;

static bool give_up(const char *action, const char *what)
{
    char cause[128];
    kt_warn("cannot %s %s: %s; recording stops, and the job goes on", action, what,
            strerror_r(errno, cause, sizeof cause));
    return false;
}

static bool make_folders(const char *folder)
{
    char partial[PATH_MAX];
    snprintf(partial, sizeof partial, "%s", folder);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        struct stat status;
        if (stat(partial, &status) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return mkdir(folder, 0777) == 0 || errno == EEXIST;
}

static bool open_path(int flags)
{
    int fd = open(path, flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    if (fd >= 0 && fd <= STDERR_FILENO) {
        /* The job has closed a standard stream, and what it prints must not land in the tape. */
        int low = fd;
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    if (fd < 0 || fstat(fd, &identity) != 0)
        return false;
    descriptor = fd;
    return true;
}

/* HOST-PID-RUN[-N].ktape. Containers share host names and pids, so the last part differs. */
static void name_file(unsigned attempt)
{
    const kt_process_row *process = kt_identity_process();
    char host[HOST_NAME_MAX + 1], run[sizeof kt_option.run_id], again[16] = "";
    snprintf(host, sizeof host, "%s", process->host[0] ? process->host : "host");
    for (char *at = host; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || (at != host && strchr(".-", *at))))
            *at = '_';
    if (kt_option.run_id[0])
        snprintf(run, sizeof run, "%s", kt_option.run_id);
    else
        snprintf(run, sizeof run, "%08x",
                 (unsigned)((kt_clock_ns() + kt_clock_epoch_ns()) / KT_SECOND));
    if (attempt)
        snprintf(again, sizeof again, "-%u", attempt);
    snprintf(path, sizeof path, "%s/%s-%u-%s%s.ktape", kt_option.dir, host, (unsigned)process->pid,
             run, again);
}

bool kt_output_open(void)
{
    if (!make_folders(kt_option.dir))
        return give_up("create the folder", kt_option.dir);
    for (unsigned attempt = 0; attempt < MOST_NAME_TRIES; attempt++) {
        name_file(attempt);
        if (open_path(O_CREAT | O_EXCL))
            return true;
        if (errno != EEXIST)
            break;
    }
    return give_up("create", path);
}

/* Jobs close descriptors that they did not open, and the number may now be one of their files. */
static bool still_ours(void)
{
    struct stat status;
    return descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_dev == identity.st_dev &&
           status.st_ino == identity.st_ino;
}

bool kt_output_has_room(size_t bytes)
{
    return written_bytes + bytes <= kt_option.max_bytes;
}

bool kt_output_append(const kt_bytes *frame)
{
    if (!still_ours() && !open_path(O_NOFOLLOW))
        return give_up("reopen", path);
    for (size_t done = 0; done < frame->size;) {
        ssize_t wrote = write(descriptor, frame->data + done, frame->size - done);
        if (wrote > 0) {
            done += (size_t)wrote;
        } else if (wrote == 0 || errno != EINTR) {
            give_up("write", path);
            /* If this fails too, readers skip the part of a frame that is left. */
            if (done && still_ours() && ftruncate(descriptor, (off_t)written_bytes) != 0)
                errno = 0;
            return false;
        }
    }
    written_bytes += frame->size;
    return true;
}

const char *kt_output_path(void)
{
    return path;
}

void kt_output_close(void)
{
    if (still_ours())
        close(descriptor);
    descriptor = -1;
}
