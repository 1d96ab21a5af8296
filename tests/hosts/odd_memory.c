/* Preloaded beside the library, it refuses the recorder memory and threads, and nobody else.
 *   ODD_MEMORY=PATH       the first request that comes by this path of call_path.h fails
 *   ODD_MEMORY=PATH+      and so does every request after it
 *   ODD_MEMORY_LOG=FILE   gets a line for the first refusal; without a path, for each request
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../sim/call_path.h"
#include "swap.h"

static const char *log_path;
static uint32_t doomed_path;
static bool for_good;

static bool refuses(const char *function, const void *caller)
{
    static atomic_bool met;
    int job_errno = errno;
    bool first =
        doomed_path && !met && comes_by_path(caller, doomed_path) && !atomic_exchange(&met, true);
    if (first || !doomed_path)
        log_fault(log_path, function, call_path(caller));
    bool refused = first || (met && for_good);
    errno = refused ? ENOMEM : job_errno;
    return refused;
}

/* EACH(function, what it gives, what it gives on failure, its parameters, their names) */
#define REQUESTS(EACH)                                                                          \
    EACH(malloc, void *, NULL, (size_t size), (size))                                           \
    EACH(calloc, void *, NULL, (size_t count, size_t size), (count, size))                      \
    EACH(realloc, void *, NULL, (void *old, size_t size), (old, size))                          \
    EACH(strdup, char *, NULL, (const char *text), (text))                                      \
    EACH(strndup, char *, NULL, (const char *text, size_t most), (text, most))                  \
    EACH(mmap, void *, MAP_FAILED,                                                              \
         (void *at, size_t size, int use, int flags, int fd, off_t from),                       \
         (at, size, use, flags, fd, from))                                                      \
    EACH(pthread_create, int, EAGAIN,                                                           \
         (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *argument), \
         (thread, how, run, argument))

#define DEFINE(function, type, failure, parameters, arguments)                                   \
    static type odd_##function parameters                                                        \
    {                                                                                            \
        return refuses(#function, __builtin_return_address(0)) ? (failure) : function arguments; \
    }
REQUESTS(DEFINE)

__attribute__((constructor)) static void install(void)
{
    char *rest = getenv("ODD_MEMORY");
    doomed_path = rest ? (uint32_t)strtoul(rest, &rest, 10) : 0;
    for_good = rest && *rest == '+';
    log_path = getenv("ODD_MEMORY_LOG");
#define SWAP(function, ...) swap_in_recorder((void *)(function), (void *)odd_##function);
    REQUESTS(SWAP)
}
