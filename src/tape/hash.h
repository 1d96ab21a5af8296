/* uthash, set up so that running out of memory fails one insertion and does not exit. */
#ifndef KT_TAPE_HASH_H
#define KT_TAPE_HASH_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define KT_HASH_WAS_ADDED(element) ((element)->hh.tbl != NULL)

/* Empties a table whose elements came from malloc. */
#define KT_HASH_FREE(type, table)                                                               \
    do {                                                                                        \
        void *element_ = (table);                                                               \
        HASH_CLEAR(hh, table);                                                                  \
        while (element_) {                                                                      \
            void *next_ = ((type *)element_)->hh.next; /* NOLINT(bugprone-macro-parentheses) */ \
            free(element_);                                                                     \
            element_ = next_;                                                                   \
        }                                                                                       \
    } while (0)

#endif
