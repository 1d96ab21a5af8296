#include "log.h"

#include "entries.h"
#include "timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FLUSH_BYTES 65536
#define NUMBERS_BYTES 96 /* the most that a line takes beside its name */

/* Not stdio, which splits lines between writes and lets a forked child write them again. */
static int file = -1;
static char *buffer;
static size_t used, capacity;
static bool exiting;

void sim_log_open(const char *path)
{
    if (!path || !*path)
        return;
    file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        sim_abort("KERNTAPE_SIM_LOG=%s: %s", path, strerror(errno));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *sim_log_name(const char *name)
{
    static void *names;
    if (file < 0)
        return "";
    const char **known = tfind(name, &names, compare_names);
    if (!known)
        known = sim_need(tsearch(sim_need(strdup(name)), &names, compare_names));
    return *known;
}

void sim_log_flush(void)
{
    if (used > 0 && write(file, buffer, used) != (ssize_t)used)
        sim_abort("KERNTAPE_SIM_LOG could not be written in full");
    used = 0;
}

void sim_log_kernel(const struct sim_program *kernel, unsigned long long stream_id,
                    int64_t start_ns, int64_t end_ns)
{
    if (file < 0)
        return;
    size_t needed = FLUSH_BYTES + strlen(kernel->kernel_name) + NUMBERS_BYTES;
    if (capacity < needed) {
        buffer = sim_need(realloc(buffer, needed));
        capacity = needed;
    }
    used +=
        (size_t)sprintf(buffer + used, "%s\t%" PRIu64 "\t%llu\t%" PRId64 "\t%" PRId64 "\n",
                        kernel->kernel_name, kernel->first_argument, stream_id, start_ns, end_ns);
    if (used >= FLUSH_BYTES || exiting)
        sim_log_flush();
}

__attribute__((destructor)) static void flush_at_exit(void)
{
    if (!sim_initialized() || file < 0 || !sim_lock_at_exit())
        return;
    exiting = true; /* later destructors may still run kernels */
    sim_log_flush();
    sim_unlock();
}
