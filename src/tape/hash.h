/* uthash, set up so that running out of memory fails one insertion and does not exit. */
#ifndef KT_TAPE_HASH_H
#define KT_TAPE_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define KT_HASH_WAS_ADDED(element) ((element)->hh.tbl != NULL)

/* Empties a table, and hands each of its items to `release`. */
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
