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
#include "tape/series.h"

enum { MOST_NAME_TRIES = 1000 };

/* Enough to know a file again, where inode numbers may be made up or reused: its size, and its end,
 * which is a checksum. */
typedef struct {
    uint64_t bytes;
    uint8_t end[8];
} contents;

static char first_path[PATH_MAX + 256];
static kt_path later_path;
static const char *path = first_path; /* of the newest segment */
static atomic_int descriptor = -1;
static struct stat identity;
static bool created; /* the file at `path` is one that we made */
static bool told;    /* of a failure */
static contents segments[KT_MOST_SEGMENTS], summary_file;
static uint64_t oldest, newest, all_bytes;

static contents *segment(uint64_t number)
{
    return &segments[number % KT_MOST_SEGMENTS];
}

static bool give_up(const char *action, const char *what)
{
    char cause[128];
    if (!told)
        kt_warn("cannot %s %s: %s; recording stops, and the job goes on", action, what,
                strerror_r(errno, cause, sizeof cause));
    told = true;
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

static int open_to_append(const char *name, int flags)
{
    int fd = open(name, flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    if (fd >= 0 && fd <= STDERR_FILENO) {
        /* The job has closed a standard stream, and what it prints must not land in the tape. */
        int low = fd;
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    return fd;
}

static bool open_path(int flags)
{
    int fd = open_to_append(path, flags);
    if (fd < 0 || fstat(fd, &identity) != 0)
        return false;
    descriptor = fd;
    created = true;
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
    snprintf(first_path, sizeof first_path, "%s/%s-%u-%s%s" KT_TAPE_ENDING, kt_option.dir, host,
             (unsigned)process->pid, run, again);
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

static bool write_all(int fd, const kt_bytes *frame, contents *file)
{
    for (size_t done = 0; done < frame->size;) {
        ssize_t wrote = write(fd, frame->data + done, frame->size - done);
        if (wrote == 0 || (wrote < 0 && errno != EINTR))
            return false;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    file->bytes += frame->size;
    memcpy(file->end, frame->data + frame->size - sizeof file->end, sizeof file->end);
    return true;
}

bool kt_output_append(const kt_bytes *frame)
{
    if (!still_ours() && !open_path(created ? O_NOFOLLOW : O_CREAT | O_EXCL))
        return give_up("reopen", path);
    if (write_all(descriptor, frame, segment(newest))) {
        all_bytes += frame->size;
        return true;
    }
    give_up("write", path);
    /* If this fails too, readers skip the part of a frame that is left. */
    struct stat status;
    if (still_ours() && ftruncate(descriptor, (off_t)segment(newest)->bytes) != 0 &&
        fstat(descriptor, &status) == 0) {
        all_bytes += (uint64_t)status.st_size - segment(newest)->bytes;
        segment(newest)->bytes = (uint64_t)status.st_size;
    }
    return false;
}

bool kt_output_go_on(void)
{
    kt_output_close();
    *segment(++newest) = (contents){0};
    created = false;
    errno = ENAMETOOLONG;
    if (!kt_segment_path(first_path, newest, &later_path))
        return give_up("name the file after", first_path);
    path = later_path.text;
    return open_path(O_CREAT | O_EXCL) || give_up("create", path);
}

/* If it is false, errno is 0 for another's file, and otherwise says why it could not be read. */
static bool holds(const char *name, const contents *written)
{
    errno = 0;
    int fd = open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    uint8_t end[sizeof written->end + 1]; /* a byte more shows a longer file */
    bool same = pread(fd, end, sizeof end, (off_t)(written->bytes - sizeof written->end)) ==
                    sizeof written->end &&
                memcmp(end, written->end, sizeof written->end) == 0;
    close(fd);
    return same;
}

/* A file that is not as we left it is somebody else's now. False, with errno, if ours may be left.
 */
static bool remove_segment(uint64_t number)
{
    kt_path name;
    if (!kt_segment_path(first_path, number, &name))
        return false;
    if (holds(name.text, segment(number)))
        return unlink(name.text) == 0 || errno == ENOENT;
    return errno == 0 || errno == ENOENT || errno == ELOOP || errno == EISDIR;
}

bool kt_output_has_first_file(void)
{
    struct stat status;
    return lstat(first_path, &status) == 0 || errno != ENOENT;
}

const char *kt_output_replace_oldest(const kt_bytes *summary)
{
    static char cause[128];
    if (!holds(first_path, oldest ? &summary_file : segment(0)) && kt_output_has_first_file())
        return errno ? strerror_r(errno, cause, sizeof cause)
                     : "that file is no longer what was written";
    char draft[sizeof first_path + 8];
    snprintf(draft, sizeof draft, "%s.new", first_path);
    int fd = open_to_append(draft, O_CREAT | O_EXCL);
    if (fd < 0)
        return strerror_r(errno, cause, sizeof cause);
    contents written = {0};
    bool whole = write_all(fd, summary, &written);
    if (close(fd) != 0 || !whole || rename(draft, first_path) != 0) {
        const char *trouble = strerror_r(errno, cause, sizeof cause);
        unlink(draft);
        return trouble;
    }
    bool removed = !oldest || remove_segment(oldest);
    all_bytes += written.bytes - summary_file.bytes - (removed ? segment(oldest)->bytes : 0);
    oldest++;
    summary_file = written;
    return removed ? NULL : strerror_r(errno, cause, sizeof cause);
}

const char *kt_output_path(void)
{
    return first_path;
}

uint64_t kt_output_oldest(void)
{
    return oldest;
}

uint64_t kt_output_bytes(void)
{
    return all_bytes;
}

uint64_t kt_output_segment_bytes(void)
{
    return segment(newest)->bytes;
}

void kt_output_close(void)
{
    if (still_ours())
        close(descriptor);
    descriptor = -1;
}

void kt_output_discard(void)
{
    kt_output_close();
    if (oldest && holds(first_path, &summary_file))
        unlink(first_path);
    for (; all_bytes && oldest <= newest; oldest++)
        remove_segment(oldest);
    path = first_path;
    created = told = false;
    oldest = newest = all_bytes = 0;
    summary_file = *segment(0) = (contents){0};
}
