/* The start and the ends of the process and its libraries. Loading us starts nothing: the first
 * launch does. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/loader.h"
#include "record/options.h"
#include "record/recorder.h"

/* Found at load, since _exit is called where dlsym is not safe. */
static void (*next_exit)(int);

__attribute__((constructor)) static void loaded(void)
{
    kt_options_remember_directory();
    next_exit = (void (*)(int))kt_loader_next_dlsym()(RTLD_NEXT, "_exit");
}

__attribute__((destructor)) static void unloaded(void)
{
    kt_recorder_close();
}

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    int job_errno = errno;
    kt_loader_pin();
    int (*next)(void *) = (int (*)(void *))kt_loader_next_dlsym()(RTLD_NEXT, "dlclose");
    errno = job_errno;
    return next(handle);
}

/* Python's multiprocessing and os._exit end this way, past every exit handler. */
__attribute__((visibility("default"))) void _exit(int status)
{
    kt_recorder_close();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

__attribute__((visibility("default"))) void _Exit(int status)
{
    _exit(status);
}
