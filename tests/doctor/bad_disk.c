/* Preloaded, it makes every disk as BAD_DISK says: readonly, norename, full, stalled or small. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is(const char *state, int error)
{
    const char *given = getenv("BAD_DISK");
    errno = error;
    return given && strcmp(given, state) == 0;
}

#pragma GCC visibility push(default)

int mkstemp(char *template)
{
    return is("readonly", EROFS) ? -1 : mkostemp(template, 0);
}

int rename(const char *old, const char *new)
{
    return is("norename", ENOSYS) ? -1 : renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int fsync(int fd)
{
    while (is("stalled", 0))
        pause();
    return is("full", ENOSPC) ? -1 : (int)syscall(SYS_fsync, fd);
}

int statfs(const char *file, struct statfs *buf)
{
    (void)file;
    *buf = (struct statfs){.f_frsize = 1000, .f_blocks = 9000000};
    buf->f_bavail = is("small", 0) ? 5000 : 8000000;
    return 0;
}
