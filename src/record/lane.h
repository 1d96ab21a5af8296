/* A lane is everything that one launching thread records through. When the thread ends, the next
 * new thread takes the lane over, pool and all, so there are only as many as ever ran at once.
 * Lanes are never freed. */
#ifndef KT_RECORD_LANE_H
#define KT_RECORD_LANE_H

#include "record/entry.h"
#include "record/streams.h"
#include "record/timer.h"

enum { KT_GRAPH_SLOTS = 256 };

/* Launches that had no place in a ring. */
typedef struct {
    _Atomic uint64_t count; /* the writer takes it back to 0 */
    _Atomic int64_t first_ns;
    _Atomic int64_t tid;
} kt_losses;

/* The launch call that the owner is inside, for the writer to note if it does not return, and
 * for other threads that bracket a launch in the same stream. */
typedef struct {
    _Atomic int64_t start_ns; /* 0 outside a call; read it before and after the rest */
    _Atomic(const char *) api;
    _Atomic(const kt_kernel *) kernel;
    _Atomic int64_t stream;
} kt_open_call;

typedef struct kt_lane {
    struct kt_lane *next;
    uint32_t entry_count;
    atomic_bool owned;
    kt_ring ring;
    kt_losses losses;
    kt_open_call call;

    /* The owner's. */
    kt_thread thread;
    int64_t introduce_at_ns; /* when to look at the thread's name again */
    kt_timer timer;
    kt_stream_cache streams;
    kt_handle_slot graphs[KT_GRAPH_SLOTS];
    kt_kernel_cache kernels;

    /* The writer's. */
    alignas(KT_CACHE_LINE) kt_thread written_thread;
    int64_t noted_call_ns;

    kt_pool pool;
    kt_entry entries[];
} kt_lane;

/* Of threads that could get no lane. */
extern kt_losses kt_laneless_losses;

/* Any thread: all lanes, by `next`. */
kt_lane *kt_lanes_first(void);

/* Gives the calling thread a lane, or NULL. It stays owned until kt_lane_vacate. */
kt_lane *kt_lane_occupy(void);
void kt_lane_vacate(kt_lane *lane);

/* Owner: tells the writer who is launching, if that has changed. False if the ring is full. */
bool kt_lane_introduce(kt_lane *lane, int64_t now_ns);

void kt_losses_add(kt_losses *losses, int64_t now_ns, int64_t tid);

/* Owner: the entry to fill next, or NULL after counting the loss. kt_ring_push publishes it. */
static inline kt_entry *kt_lane_reserve(kt_lane *lane, int64_t now_ns)
{
    uint32_t slot;
    if (__builtin_expect((now_ns < lane->introduce_at_ns || kt_lane_introduce(lane, now_ns)) &&
                             kt_ring_reserve(&lane->ring, lane->entry_count, &slot),
                         1))
        return &lane->entries[slot];
    kt_losses_add(&lane->losses, now_ns, lane->thread.tid);
    return NULL;
}

#endif
