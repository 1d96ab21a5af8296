/* Who wrote a tape and when, from its first frame and, only on demand, its last. */
#ifndef KT_ANALYZE_OUTLINE_H
#define KT_ANALYZE_OUTLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How far apart the clocks of two hosts are taken to be, at most, until collectives align them. */
#define KT_UNALIGNED_SLACK_NS INT64_C(30000000000)

typedef struct kt_outline {
    const char *path; /* NULL for a pipe, another profiler's file, or a tape without a frame */
    char *job, *host, *program;
    int64_t pid, rank, world_size, restart;
    int64_t start_ns; /* of the process, or of the recording if that is not known */
    int64_t recording_start_ns;
    int64_t segment; /* by its content, whatever its name; 0 for a tape's first file */
    uint64_t bytes;  /* with its segments */

    /* The outline's own. */
    int64_t end_ns;
    bool end_was_read;
} kt_outline;

/* One for each path, which must outlast them. */
kt_outline *kt_outlines_of(char *const *paths, size_t count);

int64_t kt_outline_end_ns(kt_outline *outline);

void kt_outline_free(kt_outline *outline);

void kt_outlines_free(kt_outline *outlines, size_t count);

#endif
