/* What else ran on a GPU during some interval? It remembers one tape's latest launches: when they
 * ran if they were timed, and otherwise when they may have. */
#ifndef KT_ANALYZE_OVERLAP_H
#define KT_ANALYZE_OVERLAP_H

#include <kerntape/reader.h>

#include "analyze/mix.h"

/* How well it is known when something ran. */
typedef enum { KT_SURE, KT_ROUGHLY, KT_UNSEEN, KT_SURENESS_COUNT } kt_sureness;

/* A question, and its answer. */
typedef struct kt_cover {
    int64_t device, stream;
    int64_t start_ns, end_ns;
    bool answered;
    /* How much of it the device's other streams cover, by launches at least as well known. */
    int64_t covered_ns[KT_SURENESS_COUNT];
} kt_cover;

/* Starts as zeros. */
typedef struct kt_overlap {
    struct kt_span *spans;
    size_t span_count, span_capacity;
    struct kt_stream_order *queues;
    int64_t horizon_ns;     /* what ended before it is forgotten */
    int64_t longest_lag_ns; /* from a launch's call to its end on the GPU */
} kt_overlap;

static inline unsigned kt_hash_of_pair(uint64_t a, uint64_t b)
{
    return kt_table_hash(a * KT_GOLDEN_RATIO + b);
}

/* A launch that ran; not a kernel inside a graph. `best` is what its GPU times are worth. */
void kt_overlap_add(kt_overlap *overlap, const kerntape_record *launch, kt_sureness best);

/* A launch that covers nothing, but shows that those before it in its stream had ended. */
void kt_overlap_witness(kt_overlap *overlap, const kerntape_record *launch);

/* Launches that were called between these times are not on the tape. */
void kt_overlap_add_gap(kt_overlap *overlap, int64_t from_ns, int64_t to_ns);

/* Answers, or answers again, each that starts after the horizon. It reorders `covers`. */
void kt_overlap_answer(kt_overlap *overlap, kt_cover **covers, size_t count);

/* Once it is full, ask all that is open, and then have it forget its earlier half. */
bool kt_overlap_is_full(const kt_overlap *overlap);
void kt_overlap_forget_half(kt_overlap *overlap);

/* Leaves `overlap` as it started. */
void kt_overlap_free(kt_overlap *overlap);

#endif
