/* Which tool made a file, and what its records lack that a tape's have. */
#ifndef KT_IMPORT_ORIGIN_H
#define KT_IMPORT_ORIGIN_H

#include <stdint.h>

/* Bits, so that several files' origins make a set. */
typedef enum kt_origin {
    KT_FROM_KERNTAPE = 1 << 0,
    KT_FROM_NSYS = 1 << 1,
    KT_FROM_NCU = 1 << 2,
    KT_FROM_TORCH = 1 << 3,
} kt_origin;

/* A tape lacks none of these. An imported launch is KERNTAPE_TIMED with a weight of 1, unless ncu
 * gave it no duration. None has a stack or evidence, and none comes with a collective or a card's
 * state. A graph's kernels come as plain launches, or else the graph does, without them. */
typedef enum kt_lack {
    /* The process's start and end, and cuInit, are unknown. Where there is a timeline, the tape's
     * `start_ns` and, once it has ended, `end_ns` only span its records. */
    KT_LACKS_START_UP = 1 << 0,
    /* `host_ns` and `tid` are unknown, `host_start_ns` repeats `gpu_start_ns`, and there is no
     * allocation, synchronisation or other call. Copies and fills may still come, with GPU times.
     * Even without this bit, a record whose call the profiler missed is like that. */
    KT_LACKS_HOST_TIMES = 1 << 1,
    /* `gpu_start_ns`, `start_ns` and `end_ns` are unknown, and there are only kernels. */
    KT_LACKS_TIMELINE = 1 << 2,
    KT_LACKS_SHAPES = 1 << 3, /* grids and blocks are 0 */
    /* The file is a summary. A row of N launches comes as one kernel's record, whose `summary`
     * shares the total evenly. So counts, sums and means are exact, but the spread is unknown. */
    KT_LACKS_DURATIONS = 1 << 4,
    KT_LACKS_SHARED_BYTES = 1 << 5, /* `dynamic_shared_bytes` is 0, or rounded */
    KT_LACKS_CLUSTERS = 1 << 6,     /* `cluster` is 0 */
} kt_lack;

/* What a summary's row says of its launches' durations. Each may be KERNTAPE_UNKNOWN. */
typedef struct kt_given_summary {
    int64_t launches, min_ns, median_ns, max_ns;
} kt_given_summary;

/* Of the lowest bit. */
static inline const char *kt_origin_name(unsigned origins)
{
    return origins & KT_FROM_KERNTAPE ? "kerntape"
           : origins & KT_FROM_NSYS   ? "nsys"
           : origins & KT_FROM_NCU    ? "ncu"
           : origins & KT_FROM_TORCH  ? "torch.profiler"
                                      : "";
}

#endif
