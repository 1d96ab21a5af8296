/* What is read as one tape: a file with the series that it begins, or segments that were given
 * without their first file. The last of those may well hold nothing but the wait. */
#ifndef KT_ANALYZE_HANG_STRETCH_H
#define KT_ANALYZE_HANG_STRETCH_H

#include <stddef.h>
#include <stdint.h>

typedef struct kt_stretch {
    const char *path;     /* of its oldest file */
    char *head;           /* of segments, their tape's first file, which need not exist; or NULL */
    uint64_t first, last; /* their numbers */
} kt_stretch;

/* In the order of the paths, which must outlast them. */
kt_stretch *kt_stretches_of(char *const *paths, size_t path_count, size_t *count);

/* When it ends if its tape goes on in other files, and otherwise INT64_MAX. */
int64_t kt_stretch_cut_ns(const kt_stretch *stretch);

void kt_stretches_free(kt_stretch *stretches, size_t count);

#endif
