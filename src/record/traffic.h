/* Counts the launch calls that have returned in each stream. Job's threads.
 *
 * A plain load and store keep it nearly free. Two threads can lose an update between them, but the
 * count still moves, which is what a bracket looks for. */
#ifndef KT_RECORD_TRAFFIC_H
#define KT_RECORD_TRAFFIC_H

#include "record/ring.h"

/* Stream ids are consecutive, so those in use seldom share a counter. */
enum { KT_TRAFFIC_COUNTERS = 256 };

typedef struct {
    alignas(KT_CACHE_LINE) _Atomic uint32_t launches;
} kt_traffic_counter;

extern kt_traffic_counter kt_traffic[KT_TRAFFIC_COUNTERS];

static inline uint32_t kt_traffic_count(uint64_t stream)
{
    return atomic_load_explicit(&kt_traffic[stream % KT_TRAFFIC_COUNTERS].launches,
                                memory_order_relaxed);
}

static inline void kt_traffic_add(uint64_t stream)
{
    atomic_store_explicit(&kt_traffic[stream % KT_TRAFFIC_COUNTERS].launches,
                          kt_traffic_count(stream) + 1, memory_order_relaxed);
}

#endif
