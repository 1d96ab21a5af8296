/* A thread's memory of what the job's handles stand for, so that a launch seldom asks the driver.
 * Handles are reused once destroyed; each kind has an epoch, and moving it on forgets them all. */
#ifndef KT_RECORD_HANDLES_H
#define KT_RECORD_HANDLES_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const void *handle;
    const void *scope; /* the context that it was used in, where that matters */
    uint64_t epoch;    /* epochs start at 1, so 0 is an empty slot */
    void *thing;
    uint64_t number;
} kt_handle_slot;

enum { KT_HANDLE_WAYS = 4 };

/* The slot that holds the handle, or else the one to put it in, emptied. `slot_count` is a power
 * of two. Only the epoch's value matters, so a relaxed load of it will do. */
static inline kt_handle_slot *kt_handle_find(kt_handle_slot *slots, size_t slot_count,
                                             const void *handle, const void *scope, uint64_t epoch)
{
    uint64_t hash = ((uintptr_t)handle ^ (uintptr_t)scope >> 3) * UINT64_C(0x9e3779b97f4a7c15);
    kt_handle_slot *set = &slots[(hash >> 40) & (slot_count - KT_HANDLE_WAYS)];
    kt_handle_slot *victim = &set[(hash >> 32) % KT_HANDLE_WAYS];
    for (kt_handle_slot *slot = set; slot != set + KT_HANDLE_WAYS; slot++) {
        if (slot->epoch != epoch) {
            victim = slot;
            break;
        }
        if (slot->handle == handle && slot->scope == scope)
            return slot;
    }
    *victim = (kt_handle_slot){.handle = handle, .scope = scope};
    return victim;
}

#endif
