/* Intervals gather in a batch. A full batch is sorted and merged into the device's union, and when
 * that grows too long, its older half is retired: only its length is kept. */
#include "analyze/busy.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

enum {
    BATCH_INTERVALS = 1 << 13, /* with its scratch copy, it stays in the second-level cache */
    UNION_INTERVALS = 1 << 20, /* 16 MB, shared by the devices */
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS,
};

typedef struct kt_interval {
    int64_t start_ns, end_ns;
} interval;

typedef struct kt_lane {
    int64_t device;
    interval *batch;
    size_t batch_count, batch_capacity;
    interval *merged; /* in order, and apart from each other */
    size_t merged_count, merged_capacity;
    int64_t first_ns;
    int64_t retired_ns;
    int64_t horizon_ns; /* where the last retired interval ended */
    UT_hash_handle hh;
} lane;

static size_t digit_of(interval item, int64_t base_ns, unsigned shift)
{
    return (size_t)((item.start_ns - base_ns) >> shift) % DIGITS;
}

/* A radix sort by start, since qsort would take longer than all the rest of `stats`. Returns
 * whichever of the two arrays holds the result. */
static const interval *sort(interval *items, interval *scratch, size_t count)
{
    int64_t low_ns = items[0].start_ns, high_ns = low_ns;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        int64_t start_ns = items[i].start_ns;
        sorted &= start_ns >= high_ns;
        low_ns = start_ns < low_ns ? start_ns : low_ns;
        high_ns = start_ns > high_ns ? start_ns : high_ns;
    }
    if (sorted)
        return items;
    for (unsigned shift = 0; shift < 63 && (high_ns - low_ns) >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[digit_of(items[i], low_ns, shift) + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            scratch[places[digit_of(items[i], low_ns, shift)]++] = items[i];
        interval *emptied = items;
        items = scratch;
        scratch = emptied;
    }
    return items;
}

/* Works from the end, so that only the part of the union which the batch reaches is touched. */
static void merge(lane *into, const interval *batch, size_t batch_count)
{
    size_t old = into->merged_count, total = old + batch_count;
    if (total > into->merged_capacity) {
        into->merged_capacity = total + total / 2;
        into->merged = XRESIZEVEC(interval, into->merged, into->merged_capacity);
    }
    interval *merged = into->merged;
    for (size_t place = total; batch_count;) {
        bool old_is_later = old && merged[old - 1].start_ns > batch[batch_count - 1].start_ns;
        merged[--place] = old_is_later ? merged[--old] : batch[--batch_count];
    }
    /* Whether neighbours overlap is a coin toss, so this loop has no branch to mispredict. */
    size_t last = old ? old - 1 : 0;
    int64_t start_ns = merged[last].start_ns, end_ns = merged[last].end_ns;
    for (size_t i = last + 1; i < total; i++) {
        interval next = merged[i];
        int64_t apart = next.start_ns > end_ns;
        last += (size_t)apart;
        start_ns += apart * (next.start_ns - start_ns);
        end_ns = next.end_ns > end_ns ? next.end_ns : end_ns;
        merged[last] = (interval){start_ns, end_ns};
    }
    into->merged_count = last + 1;
}

static void retire(lane *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        from->retired_ns += from->merged[i].end_ns - from->merged[i].start_ns;
    from->horizon_ns = from->merged[count - 1].end_ns;
    from->merged_count -= count;
    memmove(from->merged, from->merged + count, from->merged_count * sizeof(interval));
}

static void flush(kt_busy *busy, lane *full)
{
    if (!full->batch_count)
        return;
    KT_RESERVE(busy->scratch, busy->scratch_capacity, full->batch_count);
    merge(full, sort(full->batch, busy->scratch, full->batch_count), full->batch_count);
    full->batch_count = 0;
}

static lane *lane_of(kt_busy *busy, int64_t device)
{
    lane *found;
    HASH_FIND(hh, busy->lanes, &device, sizeof device, found);
    if (!found) {
        found = XCNEW(lane);
        found->device = device;
        found->first_ns = INT64_MAX;
        HASH_ADD(hh, busy->lanes, device, sizeof device, found);
    }
    return found;
}

void kt_busy_add(kt_busy *busy, int64_t device, int64_t start_ns, int64_t duration_ns)
{
    if (!busy->latest || busy->latest->device != device)
        busy->latest = lane_of(busy, device);
    lane *own = busy->latest;
    int64_t end_ns = kt_plus(start_ns, duration_ns);
    if (start_ns < own->first_ns)
        own->first_ns = start_ns;
    if (start_ns < own->horizon_ns) {
        busy->clipped = true;
        if (end_ns <= own->horizon_ns)
            return;
        start_ns = own->horizon_ns;
    }
    KT_RESERVE(own->batch, own->batch_capacity, own->batch_count + 1);
    own->batch[own->batch_count++] = (interval){start_ns, end_ns};
    if (own->batch_count < BATCH_INTERVALS)
        return;
    flush(busy, own);
    size_t share = UNION_INTERVALS / own->hh.tbl->num_items;
    if (own->merged_count > share)
        retire(own, own->merged_count - share / 2);
}

static void free_lane(lane *done)
{
    free(done->batch);
    free(done->merged);
    free(done);
}

kt_busy_time kt_busy_finish(kt_busy *busy)
{
    kt_busy_time time = {.clipped = busy->clipped};
    for (lane *each = busy->lanes; each; each = each->hh.next) {
        flush(busy, each);
        if (each->merged_count)
            retire(each, each->merged_count);
        time.devices++;
        time.busy_ns = kt_plus(time.busy_ns, each->retired_ns);
        time.span_ns = kt_plus(time.span_ns, each->horizon_ns - each->first_ns);
    }
    KT_HASH_FREE(busy->lanes, free_lane);
    free(busy->scratch);
    *busy = (kt_busy){0};
    return time;
}
