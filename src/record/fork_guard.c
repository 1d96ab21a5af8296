#include "record/fork_guard.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>

#include "record/clock.h"
#include "record/hot.h"
#include "record/worker.h"

/* The forking thread may itself hold what the other is waiting for. */
#define LONGEST_WAIT_NS (500 * KT_MILLISECOND)

/* Each side raises its own count and then reads the other's. */
static atomic_uint inside, forks;
static KT_THREAD_LOCAL unsigned involved; /* this thread's share of both */
static bool list_may_be_locked;

static void before_fork(void)
{
    int job_errno = errno;
    int64_t deadline_ns = kt_clock_system_ns() + LONGEST_WAIT_NS;
    involved++;
    forks++;
    while (inside && kt_nap_before(deadline_ns))
        continue;
    errno = job_errno;
}

static void in_parent(void)
{
    forks--;
    involved--;
}

/* If the wait ran out, the guard stays shut. */
static void in_child(void)
{
    forks = atomic_exchange(&inside, 0) != 0;
    list_may_be_locked |= forks != 0;
    involved--;
}

static void install(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static void join(void)
{
    involved++;
    inside++;
}

bool kt_fork_guard_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    if (forks)
        return false;
    join();
    if (!forks)
        return true;
    kt_fork_guard_leave();
    return false;
}

void kt_fork_guard_leave(void)
{
    inside--;
    involved--;
}

static void enter_within(int64_t patience_ns)
{
    int64_t deadline_ns = kt_clock_system_ns() + patience_ns;
    while (!kt_fork_guard_enter()) {
        if (!kt_nap_before(deadline_ns)) {
            join();
            return;
        }
    }
}

void kt_fork_guard_wait(void)
{
    enter_within(10 * LONGEST_WAIT_NS);
}

/* The list as a debugger reads it, which gives no segment but the dynamic one. */
static void walk_unlocked(kt_library_visitor *visit, void *argument)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        ElfW(Phdr) dynamic = {.p_type = PT_DYNAMIC, .p_vaddr = (uintptr_t)map->l_ld - map->l_addr};
        struct dl_phdr_info library = {.dlpi_addr = map->l_addr,
                                       .dlpi_name = map->l_name,
                                       .dlpi_phdr = &dynamic,
                                       .dlpi_phnum = map->l_ld != NULL};
        if (visit(&library, sizeof library, argument))
            return;
    }
}

void kt_fork_guard_walk(kt_library_visitor *visit, void *argument)
{
    int job_errno = errno;
    if (list_may_be_locked) {
        walk_unlocked(visit, argument);
    } else if (involved) { /* waiting for the fork would hold it up */
        dl_iterate_phdr(visit, argument);
    } else {
        enter_within(LONGEST_WAIT_NS);
        dl_iterate_phdr(visit, argument);
        kt_fork_guard_leave();
    }
    errno = job_errno;
}

void kt_fork_guard_abandon(void)
{
    list_may_be_locked = true;
}
