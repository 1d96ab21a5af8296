/* Tells apart the ways by which a library comes to make a call, so that a fault can meet each. */
#ifndef SIM_CALL_PATH_H
#define SIM_CALL_PATH_H

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PATH_FRAMES = 4, FRAMES_BEFORE_PATH = 8, WITHIN_PAGE = 0xfff };

/* A hash of `caller`, a return address on this stack, and of the next few in its library. It is
 * the same in each run, and never 0. */
static inline uint32_t call_path(const void *caller)
{
    void *frames[FRAMES_BEFORE_PATH + PATH_FRAMES];
    int count = backtrace(frames, FRAMES_BEFORE_PATH + PATH_FRAMES), first = 0;
    while (first < count && frames[first] != caller)
        first++;
    Dl_info home = {0}, place;
    dladdr(caller, &home);
    uint32_t hash = 0;
    for (int i = first; i < count && i < first + PATH_FRAMES && dladdr(frames[i], &place) &&
                        place.dli_fbase == home.dli_fbase;
         i++)
        hash = (hash + (uint32_t)((char *)frames[i] - (char *)home.dli_fbase)) * 0x9e3779b1U;
    return ((hash | 1U << 31) & ~(uint32_t)WITHIN_PAGE) |
           (uint32_t)((uintptr_t)caller & WITHIN_PAGE);
}

/* Most calls are told from it without a walk of the stack. */
static inline bool comes_by_path(const void *caller, uint32_t path)
{
    return ((uintptr_t)caller & WITHIN_PAGE) == (path & WITHIN_PAGE) && call_path(caller) == path;
}

/* Adds a line to `log`, unless that is NULL: the call, its path and the thread's name. */
static inline void log_fault(const char *log, const char *call, uint32_t path)
{
    char thread[16] = "", line[128];
    prctl(PR_GET_NAME, thread);
    int length = snprintf(line, sizeof line, "%s %u %s\n", call, path, thread);
    int fd = log ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (fd < 0)
        return;
    (void)!write(fd, line, (size_t)length);
    close(fd);
}

#endif
