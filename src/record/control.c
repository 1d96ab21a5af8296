#include "record/control.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/recorder.h"
#include "record/say.h"
#include "tape/request.h"

/* Each look may be a round trip to a file server that a thousand ranks share. */
#define POLL_PERIOD_NS (500 * KT_MILLISECOND)

/* Anyone may be able to write to the folder, so only a file that is all our user's counts. */
static bool read_request(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    bool ours = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                status.st_nlink == 1 && !(status.st_mode & (S_IWGRP | S_IWOTH));
    ssize_t length = ours ? read(fd, text, size - 1) : -1;
    close(fd);
    if (!ours)
        kt_remark(
            "a control request was ignored: it is not a file that only the job's user can write");
    text[length > 0 ? length : 0] = 0;
    text[strcspn(text, "\n")] = 0;
    return length > 0;
}

static bool obey(kt_draft *draft, const char *request, int64_t now_ns)
{
    bool pause = strcmp(request, KT_REQUEST_PAUSE) == 0;
    if (pause || strcmp(request, KT_REQUEST_RESUME) == 0) {
        if (kt_recorder_pause(pause))
            kt_draft_mark(draft, pause ? KERNTAPE_PAUSE : KERNTAPE_RESUME, now_ns, 0);
        return true;
    }
    size_t word = sizeof KT_REQUEST_ALL;
    if (strncmp(request, KT_REQUEST_ALL " ", word) != 0)
        return strcmp(request, KT_REQUEST_FLUSH) == 0;
    long long ms = strtoll(request + word, NULL, 10);
    char note[80];
    snprintf(note, sizeof note, "asked to time every launch for %lld ms", ms);
    kt_draft_note(draft, now_ns, note);
    kt_recorder_time_all((double)ms / 1000);
    return true;
}

bool kt_control_poll(kt_draft *draft, const char *tape_path, int64_t now_ns)
{
    static int64_t due_ns;
    if (now_ns < due_ns)
        return false;
    due_ns = now_ns + POLL_PERIOD_NS;
    char path[PATH_MAX + 300], request[64];
    snprintf(path, sizeof path, "%s" KT_REQUEST_ENDING, tape_path);
    if (!read_request(path, request, sizeof request) || !obey(draft, request, now_ns))
        return false;
    unlink(path);
    return true;
}
