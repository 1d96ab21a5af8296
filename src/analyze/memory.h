/* Allocation for the command: libiberty's xmalloc family, uthash on top of it, and growing arrays.
 * None returns without memory, so nothing here may be used inside a job. Like all of src/analyze,
 * it belongs to one thread. */
#ifndef KT_ANALYZE_MEMORY_H
#define KT_ANALYZE_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include <libiberty/libiberty.h>

#define uthash_malloc(bytes) xmalloc(bytes)
#include <uthash.h>

/* Returns `array` with room for `needed` items. New items are zero. */
void *kt_grow(void *array, size_t *capacity, size_t needed, size_t item_bytes);

#define KT_RESERVE(array, capacity, needed)                                     \
    do {                                                                        \
        if ((needed) > (capacity))                                              \
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): may hold pointers */ \
            (array) = kt_grow(array, &(capacity), needed, sizeof *(array));     \
    } while (0)

/* Empties a uthash table, and hands each of its items to `release`. */
#define KT_HASH_FREE(table, release)                   \
    do {                                               \
        __typeof__(table) item_ = (table), following_; \
        HASH_CLEAR(hh, table);                         \
        for (; item_; item_ = following_) {            \
            following_ = item_->hh.next;               \
            release(item_);                            \
        }                                              \
    } while (0)

#endif
