#include "analyze/stats.h"

#include "analyze/distribution.h"
#include "analyze/estimate.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"

/* A field that the rows are not split by stays 0. There is no padding, so keys compare as bytes. */
typedef struct group_key {
    uint64_t name_index;
    int64_t rank, device, stream;
    int64_t host_index, pid, tid;
    uint32_t grid[3], block[3], cluster[3], dynamic_shared_bytes;
} group_key;

typedef struct group {
    kt_sum sum; /* first, so that it leads back to its group */
    kt_distribution durations;
    bool listed; /* a graph whose kernels have rows too */
    group_key key;
    const kt_name *name;
    const char *host;
    char *thread_name; /* the latest */
    int64_t failed;
    UT_hash_handle hh;

    /* Known at the end. */
    kt_estimate estimate;
    int64_t min_ns, p50_ns, p99_ns, max_ns;
} group;

typedef struct host {
    UT_hash_handle hh;
    int64_t index;
    char name[];
} host;

struct kt_stats {
    kt_stats_options options;
    bool split;
    group *groups;
    host *hosts, *tape_host;

    /* Known at the end. */
    group **rows;
    size_t row_count;
    int64_t kernels, graphs, total_ns;
    bool any_estimate, any_failed;
};

kt_stats *kt_stats_new(const kt_stats_options *options)
{
    kt_stats *stats = XCNEW(kt_stats);
    stats->options = *options;
    for (size_t split = 0; split < KT_SPLIT_COUNT; split++)
        stats->split |= options->by[split];
    return stats;
}

static host *host_named(kt_stats *stats, const char *name)
{
    host *found;
    unsigned length = (unsigned)strlen(name);
    HASH_FIND(hh, stats->hosts, name, length, found);
    if (!found) {
        found = xmalloc(sizeof *found + length + 1);
        found->index = HASH_COUNT(stats->hosts);
        memcpy(found->name, name, (size_t)length + 1);
        HASH_ADD_KEYPTR(hh, stats->hosts, found->name, length, found);
    }
    return found;
}

static void fill_key(kt_stats *stats, group_key *key, const kerntape_tape *tape,
                     const kerntape_record *launch)
{
    const bool *by = stats->options.by;
    if (by[KT_BY_RANK])
        key->rank = tape->rank;
    if (by[KT_BY_DEVICE])
        key->device = launch->device;
    if (by[KT_BY_STREAM])
        key->stream = launch->stream;
    if (by[KT_BY_THREAD]) {
        if (!stats->tape_host)
            stats->tape_host = host_named(stats, tape->host);
        key->host_index = stats->tape_host->index;
        key->pid = tape->pid;
        key->tid = launch->tid;
    }
    if (by[KT_BY_SHAPE]) {
        memcpy(key->grid, launch->grid, sizeof key->grid);
        memcpy(key->block, launch->block, sizeof key->block);
        memcpy(key->cluster, launch->cluster, sizeof key->cluster);
        key->dynamic_shared_bytes = launch->dynamic_shared_bytes;
    }
}

/* uthash's own hash takes a byte at a time, which is too slow here. */
static unsigned hash_of(const group_key *key)
{
    const uint64_t parts[] = {
        key->name_index,    (uint64_t)key->rank, (uint64_t)key->device, (uint64_t)key->stream,
        (uint64_t)key->pid, (uint64_t)key->tid,  key->grid[0],          key->grid[1],
        key->grid[2],       key->block[0],       key->block[1],         key->dynamic_shared_bytes,
    };
    uint64_t hash = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        hash = (hash << 11 | hash >> 53) + parts[i];
    return (unsigned)((hash ^ hash >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static group *find_or_add(kt_stats *stats, const group_key *key, const kt_name *name)
{
    group *found;
    unsigned hash = hash_of(key);
    HASH_FIND_BYHASHVALUE(hh, stats->groups, key, sizeof *key, hash, found);
    if (!found) {
        found = XCNEW(group);
        found->key = *key;
        found->name = name;
        found->host = stats->tape_host ? stats->tape_host->name : NULL;
        HASH_ADD_BYHASHVALUE(hh, stats->groups, key, sizeof *key, hash, found);
    }
    return found;
}

static group *group_of(kt_stats *stats, const kerntape_tape *tape, const kerntape_record *launch,
                       const kt_name *name)
{
    group_key key = {.name_index = name->index};
    fill_key(stats, &key, tape, launch);
    return find_or_add(stats, &key, name);
}

static kt_sum *find_sum(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    kt_stats *stats = state;
    group *own = group_of(stats, source->tape, record, name);
    if (stats->options.by[KT_BY_THREAD] &&
        (!own->thread_name || strcmp(own->thread_name, record->thread_name) != 0))
        own->thread_name = reconcat(own->thread_name, record->thread_name, NULL);
    if (record->result != 0) {
        own->failed++;
        return NULL;
    }
    own->listed |= kt_is_listed_graph(record);
    return &own->sum;
}

static void take_timed(kt_sum *sum, const kerntape_record *launch)
{
    kt_distribution_add(&((group *)sum)->durations, launch->gpu_ns,
                        launch->weight ? launch->weight : 1);
}

static void end_tape(void *state, const kt_source *source)
{
    (void)source;
    ((kt_stats *)state)->tape_host = NULL;
}

kt_analysis kt_stats_analysis(kt_stats *stats)
{
    return (kt_analysis){stats, NULL, end_tape, find_sum, take_timed};
}

static int64_t sort_value(const group *row, kt_order order)
{
    switch (order) {
    case KT_SORT_TOTAL:
        return row->estimate.total_ns >= 0 ? row->estimate.total_ns : row->estimate.high_ns;
    case KT_SORT_LAUNCHES:
        return row->sum.launches;
    case KT_SORT_MEAN:
        return row->estimate.mean_ns;
    case KT_SORT_MIN:
        return row->min_ns;
    case KT_SORT_P50:
        return row->p50_ns;
    case KT_SORT_P99:
        return row->p99_ns;
    case KT_SORT_MAX:
        return row->max_ns;
    case KT_SORT_FAILED:
        return row->failed;
    case KT_SORT_NAME:
        break;
    }
    return 0;
}

static int rising(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_rows(const void *left, const void *right, void *order_pointer)
{
    const group *a = *(group *const *)left, *b = *(group *const *)right;
    kt_order order = *(kt_order *)order_pointer;
    const int steps[] = {
        rising(sort_value(b, order), sort_value(a, order)),
        order == KT_SORT_NAME ? 0 : rising(b->sum.launches, a->sum.launches),
        a->name == b->name ? 0 : strverscmp(a->name->text, b->name->text),
        rising(a->key.rank, b->key.rank),
        rising(a->key.device, b->key.device),
        rising(a->key.stream, b->key.stream),
        rising(a->key.tid, b->key.tid),
        rising(a->key.grid[0], b->key.grid[0]),
    };
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (steps[i])
            return steps[i];
    return memcmp(&a->key, &b->key, sizeof a->key);
}

static void describe_split(const bool *by, const group *of, kt_row *row)
{
    const group_key *key = &of->key;
    if (by[KT_BY_RANK])
        kt_put(row, "rank", "rank", KT_ID, key->rank);
    if (by[KT_BY_THREAD]) {
        kt_put_text(row, "host", NULL, KT_TEXT, of->host);
        kt_put(row, "pid", NULL, KT_ID, key->pid);
        kt_put(row, "tid", "tid", KT_ID, key->tid);
        kt_put_text(row, "thread", "thread", KT_TEXT, of->thread_name);
    }
    if (by[KT_BY_DEVICE])
        kt_put(row, "device", "device", KT_ID, key->device);
    if (by[KT_BY_STREAM])
        kt_put(row, "stream", "stream", KT_ID, key->stream);
    if (by[KT_BY_SHAPE]) {
        KT_PUT_SHAPE(row, "grid", "grid", key->grid);
        KT_PUT_SHAPE(row, "block", "block", key->block);
        KT_PUT_SHAPE(row, "cluster", "cluster", key->cluster);
        int64_t shared_bytes = key->dynamic_shared_bytes;
        kt_put(row, "dynamic_shared_bytes", NULL, KT_BYTES,
               kt_has_shape(key->grid) ? shared_bytes : -1);
        kt_put(row, NULL, "shared", KT_BYTES, shared_bytes ? shared_bytes : -1);
    }
}

static void describe_row(const void *source, size_t index, kt_row *row)
{
    static const group blank;
    const kt_stats *stats = source;
    const group *of = index == KT_BLANK_ROW ? &blank : stats->rows[index];
    const kt_estimate *estimate = &of->estimate;
    bool estimated = kt_sum_is_estimated(&of->sum),
         bounded = estimate->total_ns < 0 && estimate->high_ns >= 0;
    kt_order order = stats->options.order;

    kt_put_text(row, "name", "kernel", KT_KERNEL, of->name ? of->name->text : NULL);
    kt_put_text(row, "kind", NULL, KT_TEXT, of->name ? kerntape_kind_name(of->name->kind) : NULL);
    describe_split(stats->options.by, of, row);
    kt_put(row, "launches", "launches", KT_COUNT, of->sum.launches);
    kt_put(row, "timed", stats->any_estimate ? "timed" : NULL, KT_COUNT, of->sum.timed)->spare = 2;
    kt_put(row, "failed", stats->any_failed ? "failed" : NULL, KT_COUNT, of->failed);
    kt_put(row, NULL, "total", KT_DURATION, bounded ? estimate->high_ns : estimate->total_ns)
        ->mark = bounded                       ? "≤"
                 : kt_sum_is_partial(&of->sum) ? "≥"
                 : estimated                   ? "~"
                                               : NULL;
    kt_put(row, "total_ns", NULL, KT_DURATION, estimate->total_ns);
    kt_put(row, "total_low_ns", NULL, KT_DURATION, estimate->low_ns);
    kt_put(row, "total_high_ns", NULL, KT_DURATION, estimate->high_ns);
    kt_put_ratio(row, NULL, "±", KT_SHARE, estimated ? estimate->margin_ns : -1,
                 estimate->total_ns);
    kt_put(row, "unestimated", NULL, KT_COUNT, of->sum.unknown);
    kt_put_ratio(row, "share", "%", KT_SHARE, of->listed ? -1 : estimate->total_ns,
                 stats->total_ns);
    /* The column that the rows are sorted by is never spare. */
    kt_put(row, "mean_ns", "mean", KT_DURATION, estimate->mean_ns)->spare =
        order == KT_SORT_MEAN ? 0 : 3;
    kt_put(row, "min_ns", "min", KT_DURATION, of->min_ns)->spare = order == KT_SORT_MIN ? 0 : 5;
    kt_put(row, "p50_ns", "p50", KT_DURATION, of->p50_ns);
    kt_put(row, "p99_ns", "p99", KT_DURATION, of->p99_ns)->spare = order == KT_SORT_P99 ? 0 : 1;
    kt_put(row, "max_ns", "max", KT_DURATION, of->max_ns)->spare = order == KT_SORT_MAX ? 0 : 4;
}

static void finish_group(kt_stats *stats, group *done)
{
    bool timed = done->sum.timed > 0;
    done->estimate = kt_estimate_of(&done->sum);
    done->min_ns = timed ? done->durations.min_ns : KERNTAPE_UNKNOWN;
    done->max_ns = timed ? done->durations.max_ns : KERNTAPE_UNKNOWN;
    done->p50_ns = kt_distribution_percentile_ns(&done->durations, 50);
    done->p99_ns = kt_distribution_percentile_ns(&done->durations, 99);
    if (done->estimate.total_ns >= 0 && !done->listed)
        stats->total_ns = kt_plus(stats->total_ns, done->estimate.total_ns);
    stats->any_estimate |= kt_sum_is_estimated(&done->sum);
    stats->any_failed |= done->failed > 0;
}

kt_table kt_stats_finish(kt_stats *stats)
{
    stats->rows = XNEWVEC(group *, HASH_COUNT(stats->groups));
    size_t counted_capacity = 1;
    bool *counted = XCNEWVEC(bool, counted_capacity); /* by name */
    for (group *each = stats->groups; each; each = each->hh.next) {
        finish_group(stats, each);
        stats->rows[stats->row_count++] = each;
        KT_RESERVE(counted, counted_capacity, each->name->index + 1);
        if (each->sum.launches && !counted[each->name->index]) {
            counted[each->name->index] = true;
            ++*(each->name->kind == KERNTAPE_GRAPH ? &stats->graphs : &stats->kernels);
        }
    }
    free(counted);
    qsort_r(stats->rows, stats->row_count, sizeof(group *), compare_rows, &stats->options.order);
    return (kt_table){stats->row_count, stats, describe_row};
}

int64_t kt_stats_kernels(const kt_stats *stats)
{
    return stats->kernels;
}

int64_t kt_stats_graphs(const kt_stats *stats)
{
    return stats->graphs;
}

bool kt_stats_is_split(const kt_stats *stats)
{
    return stats->split;
}

const kt_name *kt_stats_name(const kt_stats *stats, size_t row)
{
    return stats->rows[row]->name;
}

double kt_stats_share_from(const kt_stats *stats, size_t row)
{
    double rest_ns = 0;
    for (; row < stats->row_count; row++) {
        const group *each = stats->rows[row];
        if (each->sum.unbounded && !each->listed)
            return -1;
        if (each->estimate.total_ns > 0 && !each->listed)
            rest_ns += (double)each->estimate.total_ns;
    }
    return stats->total_ns ? rest_ns / (double)stats->total_ns : -1;
}

void kt_stats_describe(const kt_stats *stats, kt_row *row)
{
    kt_put(row, "kernels", NULL, KT_COUNT, stats->kernels);
    kt_put(row, "graphs", NULL, KT_COUNT, stats->graphs);
    kt_put(row, "groups", NULL, KT_COUNT, (int64_t)stats->row_count);
}

static void free_group(group *done)
{
    kt_distribution_free(&done->durations);
    free(done->thread_name);
    free(done);
}

void kt_stats_free(kt_stats *stats)
{
    KT_HASH_FREE(stats->groups, free_group);
    KT_HASH_FREE(stats->hosts, free);
    free(stats->rows);
    free(stats);
}
