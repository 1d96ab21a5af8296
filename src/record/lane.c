#include "record/lane.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/say.h"
#include "tape/values.h"

enum { MOST_LANES = 1024 };

kt_losses kt_laneless_losses;
static _Atomic(kt_lane *) lanes;
static atomic_uint lane_count;

/* A job's leak checker does not look into our mappings, and would fail it for what a lane holds. */
__attribute__((weak)) void watch_for_pointers(const void *start,
                                              size_t bytes) __asm__("__lsan_register_root_region");

kt_lane *kt_lanes_first(void)
{
    return lanes;
}

static kt_lane *make_lane(void)
{
    unsigned count = lane_count;
    do {
        if (count >= MOST_LANES)
            return NULL;
    } while (!atomic_compare_exchange_weak(&lane_count, &count, count + 1));
    size_t bytes = sizeof(kt_lane);
    /* Pages cost memory only once they are used, and most of the pool never is. */
    kt_lane *lane = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lane == MAP_FAILED) {
        lane_count--;
        return NULL;
    }
    madvise(lane, bytes, MADV_NOHUGEPAGE);
    if (watch_for_pointers)
        watch_for_pointers(lane, bytes);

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
    lane->introduce_at_ns = lane->review_ns = lane->ended_ns = lane->workless_ns = 0;
    lane->gaps = (kt_gaps){0};
    lane->owners++;
    lane->random = (uint64_t)kt_clock_ns() << 16 ^ (uint64_t)lane->thread.tid;
    lane->timer.random = ~lane->random;
    lane->streams = (kt_stream_cache){0}; /* the per-thread stream is another one now */
    return lane;
}

void kt_lane_vacate(kt_lane *lane)
{
    lane->call.start_ns = lane->outer_call.start_ns = 0;
    lane->owned = false;
}

static bool push_definition(kt_lane *lane, const void *data, size_t bytes)
{
    uint32_t place;
    if (!kt_ring_reserve(&lane->definition_ring, KT_DEFINITIONS, &place))
        return false;
    memcpy(&lane->definitions[place], data, bytes);
    kt_ring_push(&lane->definition_ring);
    return true;
}

bool kt_lane_define(kt_lane *lane, kt_entry_kind kind, uint16_t slot,
                    const kt_definition *definition)
{
    uint32_t entry;
    if (!kt_ring_reserve(&lane->entry_ring, KT_ENTRIES, &entry) ||
        !push_definition(lane, definition, sizeof *definition))
        return false;
    lane->entries[entry] = (kt_entry){.kind = (uint8_t)kind, .slot = slot};
    kt_lane_publish(lane);
    return true;
}

bool kt_lane_send_range(kt_lane *lane, const char *path, size_t name_at)
{
    const size_t piece = sizeof(kt_definition);
    size_t bytes = strlen(path) + 1, sent = 0;
    uint32_t slot;
    if (!kt_ring_reserve(&lane->entry_ring, KT_ENTRIES, &slot))
        return false;
    uint16_t pieces = 0;
    for (; sent < bytes &&
           push_definition(lane, path + sent, bytes - sent < piece ? bytes - sent : piece);
         sent += piece)
        pieces++;
    lane->entries[slot] =
        (kt_entry){.kind = KT_ENTRY_RANGE, .slot = pieces, .bracket = (uint16_t)name_at};
    kt_lane_publish(lane);
    return sent >= bytes;
}

void kt_lane_send_detail(kt_lane *lane, kt_entry *entry, const kt_detail *detail)
{
    entry->detailed = push_definition(lane, detail, sizeof *detail);
    if (!entry->detailed)
        kt_remark("some stacks, evidence and NCCL sequence numbers were lost: a ring was full");
}

bool kt_lane_introduce(kt_lane *lane, int64_t now_ns)
{
    kt_thread thread = {.tid = lane->thread.tid};
    int job_errno = errno;
    prctl(PR_GET_NAME, thread.name);
    errno = job_errno;
    if (!lane->introduce_at_ns || memcmp(&thread, &lane->thread, sizeof thread) != 0) {
        if (!kt_lane_define(lane, KT_ENTRY_THREAD, 0, &(kt_definition){.thread = thread}))
            return false;
        lane->thread = thread;
    }
    lane->introduce_at_ns = now_ns + 100 * KT_MILLISECOND;
    return true;
}

kt_entry *kt_lane_reserve(kt_lane *lane, kerntape_kind kind, int64_t now_ns)
{
    uint32_t slot;
    if ((now_ns < lane->introduce_at_ns || kt_lane_introduce(lane, now_ns)) &&
        kt_ring_reserve(&lane->entry_ring, KT_ENTRIES, &slot))
        return kt_lane_entry(lane, slot);
    kt_losses_add(&lane->losses, kind, now_ns, lane->thread.tid);
    return NULL;
}

void kt_losses_add(kt_losses *losses, kerntape_kind kind, int64_t now_ns, int64_t tid)
{
    if (!losses->launches && !losses->calls) {
        losses->first_ns = now_ns;
        losses->tid = tid;
    }
    (*(kt_kind_is_call(kind) ? &losses->calls : &losses->launches))++;
}
