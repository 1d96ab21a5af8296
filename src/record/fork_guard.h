/* Keeps a fork from coming while one of our threads holds a lock of the loader or of libunwind,
 * which the child would find locked for ever. Any thread. */
#ifndef KT_RECORD_FORK_GUARD_H
#define KT_RECORD_FORK_GUARD_H

#include <stdbool.h>
#include <stddef.h>

struct dl_phdr_info;
typedef int kt_library_visitor(struct dl_phdr_info *library, size_t size, void *argument);

/* False if a fork is under way. Leave only if it succeeds. */
bool kt_fork_guard_enter(void);
void kt_fork_guard_leave(void);

/* For threads of our own: enters once the fork is over, or after some seconds. */
void kt_fork_guard_wait(void);

/* dl_iterate_phdr, for a thread that may be outside the guard. It waits a little for a fork. */
void kt_fork_guard_walk(kt_library_visitor *visit, void *argument);

/* For a child that will never record. A thread of the job's may have held the lock at the fork, so
 * from now on a walk takes none, and shows only each library's name and dynamic segment. */
void kt_fork_guard_abandon(void);

#endif
