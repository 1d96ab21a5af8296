/* A lane is everything that one launching thread records through. When the thread ends, the next
 * new thread takes the lane over, pool and all, so there are only as many as ever ran at once.
 * Lanes are never freed. */
#ifndef KT_RECORD_LANE_H
#define KT_RECORD_LANE_H

#include "record/clock.h"
#include "record/polls.h"
#include "record/sites.h"
#include "record/timer.h"
#include "tape/schema.h"

/* The entries are over 100 ms of the fastest that one thread can launch. */
enum { KT_ENTRIES = 1 << 15, KT_DEFINITIONS = 1 << 13, KT_GRAPH_SLOTS = 256 };

/* What had no place in a ring. */
typedef struct {
    _Atomic uint64_t launches, calls; /* the writer takes them back to 0 */
    _Atomic int64_t first_ns;
    _Atomic int64_t tid;
} kt_losses;

/* The driver call that the owner is inside, for the writer to note if it does not return, and
 * for other threads that bracket a launch in the same stream. */
typedef struct {
    _Atomic int64_t start_ns; /* 0 outside a call; read it before and after the rest */
    _Atomic int64_t stream;
    _Atomic uint16_t slot;
} kt_open_call;

/* The NCCL call that the owner is inside, which may make driver calls in turn. */
typedef struct {
    _Atomic int64_t start_ns; /* as above */
    _Atomic(const char *) api;
} kt_outer_call;

/* What the kernel has counted of a thread. */
typedef struct {
    int64_t as_of_ns, cpu_ns, preemptions, sleeps;
    int64_t look_ns, period_ns; /* what a look usually takes, and so when the next is due */
} kt_usage;

typedef struct {
    char path[KT_LONGEST_RANGE + 1];
    uint16_t name_at;
    uint32_t row_of; /* the draft that `row` is good for; 0 for none */
    uint64_t row;
} kt_written_range;

/* The writer's copy of a slot, and its row in the frame that is being drafted. */
typedef struct {
    kt_site site;
    uint64_t row_of; /* the draft and the thread that `row` is good for; 0 for none */
    uint64_t row;
} kt_written_site;

/* The latest open call that the writer has noted, and in which draft. */
typedef struct {
    int64_t start_ns;
    uint32_t draft;
} kt_noted_call;

typedef struct kt_lane {
    /* What every launch touches comes first. All but `call` and the rings are the owner's. */
    kt_open_call call;
    uint64_t random;
    int64_t ended_ns;  /* of the call before */
    int64_t review_ns; /* from then on, a call takes the long way, which looks at the thread anew */
    uint32_t long_gap_ns;
    uint32_t owners; /* so far */
    kt_ring entry_ring;

    struct kt_lane *next;
    atomic_bool owned;
    kt_ring definition_ring;
    kt_losses losses;
    kt_outer_call outer_call;
    kt_polls polls[KT_POLL_KINDS];

    /* The owner's. */
    kt_thread thread;
    int64_t marks_due_ns;    /* when a launch should next get progress marks; 0 before the first */
    int64_t introduce_at_ns; /* when to look at the thread's name again */
    kt_usage usage;
    kt_gaps gaps;        /* among the next, if the CPU time is known */
    int64_t workless_ns; /* spent in long gaps and slow errands since the GPU was last given work */
    uint64_t range_serial; /* of the NVTX path that was sent last */
    kt_timer timer;
    kt_stream_cache streams;
    kt_handle_slot graphs[KT_GRAPH_SLOTS];
    kt_kernel_cache kernels;
    kt_known_site sites[KT_SITE_SLOTS + 1];

    /* The writer's. */
    kt_thread written_thread;
    uint32_t written_threads;
    uint32_t awaited_copies; /* of graphs, whose launch it has had and whose outcome not yet */
    kt_noted_call noted_call, noted_outer;
    kt_written_range written_range;
    kt_written_site written_sites[KT_SITE_SLOTS + 1];

    kt_pool pool;
    alignas(KT_CACHE_LINE) kt_entry entries[KT_ENTRIES];
    kt_definition definitions[KT_DEFINITIONS];
} kt_lane;

/* Of threads that could get no lane. */
extern kt_losses kt_laneless_losses;

/* Any thread: all lanes, by `next`. */
kt_lane *kt_lanes_first(void);

/* Gives the calling thread a lane, or NULL. It stays owned until kt_lane_vacate. */
kt_lane *kt_lane_occupy(void);
void kt_lane_vacate(kt_lane *lane);

/* Owner: sends a definition, and the entry that announces it. False if a ring is full. */
bool kt_lane_define(kt_lane *lane, kt_entry_kind kind, uint16_t slot,
                    const kt_definition *definition);

/* Owner: tells the writer who is calling, if that has changed. False if a ring is full. */
bool kt_lane_introduce(kt_lane *lane, int64_t now_ns);

/* Owner: sends the NVTX path of the entries that follow. False if a ring is full. */
bool kt_lane_send_range(kt_lane *lane, const char *path, size_t name_at);

/* Owner: adds to an entry that it has reserved. If the ring is full, the entry goes without. */
void kt_lane_send_detail(kt_lane *lane, kt_entry *entry, const kt_detail *detail);

void kt_losses_add(kt_losses *losses, kerntape_kind kind, int64_t now_ns, int64_t tid);

/* Owner: the entry to fill and publish next, or NULL after counting the loss. */
kt_entry *kt_lane_reserve(kt_lane *lane, kerntape_kind kind, int64_t now_ns);

/* Owner: the entry in a slot that it has reserved. */
KT_INLINE kt_entry *kt_lane_entry(kt_lane *lane, uint32_t slot)
{
    /* The writer read the lines ahead last, and the driver's barriers would wait for them. */
    kt_prefetch_to_write(&lane->entries[slot] + 2 * (KT_CACHE_LINE / sizeof(kt_entry)));
    return &lane->entries[slot];
}

KT_INLINE void kt_lane_publish(kt_lane *lane)
{
    kt_ring_push(&lane->entry_ring);
}

#endif
