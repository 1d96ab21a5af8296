#include "record/lane.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/clock.h"

/* A wide ring holds 60 ms of the fastest that one thread can launch. The driver limits the whole
 * process to about that rate, so a job with many threads does with narrow ones. */
enum { WIDE_LANES = 32, WIDE_ENTRIES = 16384, NARROW_ENTRIES = 2048, MOST_LANES = 1024 };

kt_losses kt_laneless_losses;
static _Atomic(kt_lane *) lanes;
static atomic_uint lane_count;

kt_lane *kt_lanes_first(void)
{
    return lanes;
}

static kt_lane *make_lane(void)
{
    if (lane_count >= MOST_LANES)
        return NULL;
    uint32_t entry_count = lane_count < WIDE_LANES ? WIDE_ENTRIES : NARROW_ENTRIES;
    size_t bytes = sizeof(kt_lane) + entry_count * sizeof(kt_entry);
    /* Pages cost memory only once they are used, and most of the pool never is. */
    kt_lane *lane = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lane == MAP_FAILED)
        return NULL;
    madvise(lane, bytes, MADV_NOHUGEPAGE);
    lane_count++;
    lane->entry_count = entry_count;
    lane->owned = true;
    lane->next = lanes;
    while (!atomic_compare_exchange_weak(&lanes, &lane->next, lane))
        continue;
    return lane;
}

kt_lane *kt_lane_occupy(void)
{
    kt_lane *lane = lanes;
    while (lane && (lane->owned || atomic_exchange(&lane->owned, true)))
        lane = lane->next;
    if (!lane && !(lane = make_lane()))
        return NULL;
    lane->thread = (kt_thread){.tid = syscall(SYS_gettid)};
    lane->introduce_at_ns = 0;
    lane->timer.random = (uint64_t)kt_clock_ns() << 16 ^ (uint64_t)lane->thread.tid;
    lane->streams = (kt_stream_cache){0}; /* the per-thread stream is another one now */
    return lane;
}

void kt_lane_vacate(kt_lane *lane)
{
    lane->call.start_ns = 0;
    lane->owned = false;
}

bool kt_lane_introduce(kt_lane *lane, int64_t now_ns)
{
    kt_thread thread = {.tid = lane->thread.tid};
    prctl(PR_GET_NAME, thread.name);
    if (!lane->introduce_at_ns || memcmp(&thread, &lane->thread, sizeof thread) != 0) {
        uint32_t slot;
        if (!kt_ring_reserve(&lane->ring, lane->entry_count, &slot))
            return false;
        lane->entries[slot] = (kt_entry){.site.kind = KT_ENTRY_THREAD, .thread = thread};
        kt_ring_push(&lane->ring);
        lane->thread = thread;
    }
    lane->introduce_at_ns = now_ns + 100 * KT_MILLISECOND;
    return true;
}

void kt_losses_add(kt_losses *losses, int64_t now_ns, int64_t tid)
{
    if (!losses->count) {
        losses->first_ns = now_ns;
        losses->tid = tid;
    }
    losses->count++;
}
