#include "analyze/stats.h"

#include "analyze/memory.h"
#include "analyze/mix.h"
#include "analyze/saturate.h"
#include "analyze/stats_rows.h"

/* Past this many rows, launches in new ranges share one, since a job may number its ranges. */
enum { MOST_GROUPS = 100000 };
#define OTHER_RANGES "(other ranges)"

kt_stats *kt_stats_new(const kt_stats_options *options)
{
    kt_stats *stats = XCNEW(kt_stats);
    stats->options = *options;
    for (size_t split = 0; split < KT_SPLIT_COUNT; split++)
        stats->split |= options->by[split];
    stats->sites = options->by[KT_BY_SITE] ? kt_call_sites_new() : NULL;
    return stats;
}

static label *label_of(label **labels, const char *name, bool may_add)
{
    label *found;
    unsigned length = (unsigned)strlen(name);
    HASH_FIND(hh, *labels, name, length, found);
    if (!found && may_add) {
        found = xmalloc(sizeof *found + length + 1);
        found->index = HASH_COUNT(*labels);
        memcpy(found->name, name, (size_t)length + 1);
        HASH_ADD_KEYPTR(hh, *labels, found->name, length, found);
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
            stats->tape_host = label_of(&stats->hosts, tape->host, true);
        key->host_index = stats->tape_host->index;
        key->pid = tape->pid;
        key->tid = launch->tid;
    }
    if (by[KT_BY_RANGE] && *launch->range) {
        label *range =
            label_of(&stats->ranges, launch->range, HASH_COUNT(stats->groups) < MOST_GROUPS);
        key->range = range ? range->name : OTHER_RANGES;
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
        key->name_index,       (uint64_t)key->rank,  (uint64_t)key->device,
        (uint64_t)key->stream, (uint64_t)key->pid,   (uint64_t)key->tid,
        key->grid[0],          key->grid[1],         key->grid[2],
        key->block[0],         key->block[1],        key->dynamic_shared_bytes,
        (uintptr_t)key->range, (uintptr_t)key->site,
    };
    uint64_t hash = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        hash = (hash << 11 | hash >> 53) + parts[i];
    return kt_table_hash(hash);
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

/* A summary's launches all last its mean, so their spread is what its row says. */
static void note_summary(group *own, const kt_given_summary *row)
{
    kt_given_summary *all = &own->summary;
    bool has_max = all->max_ns >= 0 && row->max_ns >= 0;
    *all =
        !all->launches
            ? *row
            : (kt_given_summary){all->launches + row->launches, kt_lesser(all->min_ns, row->min_ns),
                                 KERNTAPE_UNKNOWN,
                                 has_max ? kt_greater(all->max_ns, row->max_ns) : KERNTAPE_UNKNOWN};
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
        own->failed += kt_launches_in(record);
        return NULL;
    }
    if (source->summary)
        note_summary(own, source->summary);
    own->lacks_shared_bytes |= (source->lacks & KT_LACKS_SHARED_BYTES) != 0;
    own->listed |= kt_is_listed_graph(record);
    return &own->sum;
}

/* Its durations are close together, so the two ends and the mean stand for them. */
static void add_summarised(kt_distribution *durations, const kerntape_summary *sums, double weight)
{
    double each = weight / (double)sums->launches;
    kt_distribution_add(durations, sums->least_gpu_ns, each);
    if (sums->launches > 1)
        kt_distribution_add(durations, sums->most_gpu_ns, each);
    if (sums->launches > 2)
        kt_distribution_add(durations,
                            kt_greater(sums->least_gpu_ns,
                                       kt_lesser(sums->most_gpu_ns, sums->gpu_ns / sums->launches)),
                            each * (double)(sums->launches - 2));
}

static void take_timed(kt_sum *sum, const kerntape_record *launch, double weight)
{
    kt_distribution *durations = &((group *)sum)->durations;
    if (launch->summary)
        add_summarised(durations, launch->summary, weight);
    else
        kt_distribution_add(durations, launch->gpu_ns, weight);
}

static bool take_stack(void *state, const kt_source *source, const kerntape_record *launch,
                       const kt_name *name)
{
    kt_stats *stats = state;
    if (!kt_is_launch(launch) || launch->result != 0 || (!launch->stack && !launch->python))
        return true;
    group *whole = group_of(stats, source->tape, launch, name);
    group_key key = whole->key;
    key.site = kt_call_site(stats->sites, launch);
    group *own = find_or_add(stats, &key, name);
    if (!own->part) {
        own->part = XCNEW(site_part);
        own->part->stack = stats->options.with_stacks ? kt_call_stack(stats->sites, launch) : NULL;
        own->next_site = whole->first_site;
        whole->first_site = own;
    }
    kt_portion_add(&own->part->portion, launch);
    if (launch->timing == KERNTAPE_TIMED)
        kt_distribution_add(&own->durations, launch->gpu_ns,
                            launch->stack_weight ? launch->stack_weight : 1);
    return true;
}

static void end_tape(void *state, const kt_source *source)
{
    (void)source;
    kt_stats *stats = state;
    stats->tape_host = NULL;
    if (stats->sites)
        kt_call_sites_forget_reader(stats->sites);
}

kt_analysis kt_stats_analysis(kt_stats *stats)
{
    return (kt_analysis){.state = stats,
                         .record = stats->sites ? take_stack : NULL,
                         .tape_end = end_tape,
                         .group = find_sum,
                         .timed = take_timed,
                         .wants_stacks = stats->sites != NULL,
                         .reads_summaries = !stats->sites && !stats->options.by[KT_BY_RANGE],
                         .reads_imports = true};
}

/* Leaves `whole` with only its failed launches, which have no site. */
static void share_among_sites(group *whole)
{
    kt_portion **portions = NULL;
    size_t count = 0, capacity = 0;
    for (group *site = whole->first_site; site; site = site->next_site) {
        KT_RESERVE(portions, capacity, count + 1);
        portions[count++] = &site->part->portion;
    }
    kt_apportion(&whole->sum, portions, count);
    free(portions);
    for (group *site = whole->first_site; site; site = site->next_site) {
        const kt_portion *portion = &site->part->portion;
        site->sum = (kt_sum){.launches = portion->launches,
                             .timed = portion->timed,
                             .unknown = portion->unknown,
                             .unbounded = whole->sum.unbounded};
        site->estimate = portion->estimate;
        site->estimated = portion->timed < portion->launches_high && site->estimate.total_ns >= 0;
        site->partial = kt_sum_is_partial(&whole->sum);
        site->listed = whole->listed;
        site->thread_name = whole->thread_name ? xstrdup(whole->thread_name) : NULL;
    }
    whole->sum = (kt_sum){0};
    kt_distribution_free(&whole->durations);
    whole->durations = (kt_distribution){0};
}

static void finish_group(kt_stats *stats, group *done)
{
    bool timed = done->sum.timed > 0;
    if (!done->part) {
        done->estimate = kt_estimate_of(&done->sum);
        done->estimated = kt_sum_is_estimated(&done->sum);
        done->partial = kt_sum_is_partial(&done->sum);
    }
    const char *site = done->key.site, *range = done->key.range;
    if (site || range)
        done->place = concat(site ? site : "", !range ? "" : site ? ", in " : "in ", range, NULL);
    done->min_ns = timed ? done->durations.min_ns : KERNTAPE_UNKNOWN;
    done->max_ns = timed ? done->durations.max_ns : KERNTAPE_UNKNOWN;
    done->p50_ns = kt_distribution_percentile_ns(&done->durations, 50);
    done->p99_ns = kt_distribution_percentile_ns(&done->durations, 99);
    if (done->summary.launches) {
        bool whole = done->summary.launches == done->sum.launches;
        done->min_ns = whole ? done->summary.min_ns : KERNTAPE_UNKNOWN;
        done->p50_ns = whole ? done->summary.median_ns : KERNTAPE_UNKNOWN;
        done->max_ns = whole ? done->summary.max_ns : KERNTAPE_UNKNOWN;
        done->p99_ns = KERNTAPE_UNKNOWN;
    }
    if (done->estimate.total_ns >= 0 && !done->listed)
        stats->total_ns = kt_plus(stats->total_ns, done->estimate.total_ns);
    stats->any_estimate |= done->estimated;
    stats->any_failed |= done->failed > 0;
}

kt_table kt_stats_finish(kt_stats *stats)
{
    stats->rows = XNEWVEC(group *, HASH_COUNT(stats->groups));
    size_t counted_capacity = 1;
    bool *counted = XCNEWVEC(bool, counted_capacity); /* by name */
    for (group *each = stats->groups; each; each = each->hh.next) {
        if (each->first_site) { /* its sites were added after it */
            share_among_sites(each);
            if (!each->failed)
                continue;
        }
        finish_group(stats, each);
        stats->rows[stats->row_count++] = each;
        KT_RESERVE(counted, counted_capacity, each->name->index + 1);
        if (each->sum.launches && !counted[each->name->index]) {
            counted[each->name->index] = true;
            ++*(each->name->kind == KERNTAPE_GRAPH ? &stats->graphs : &stats->kernels);
        }
    }
    free(counted);
    qsort_r(stats->rows, stats->row_count, sizeof(group *), kt_stats_compare_rows,
            &stats->options.order);
    return (kt_table){stats->row_count, stats, kt_stats_describe_row};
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

const kt_sum *kt_stats_sum(const kt_stats *stats, size_t row)
{
    return &stats->rows[row]->sum;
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
    free(done->place);
    if (done->part)
        free(done->part->stack);
    free(done->part);
    free(done);
}

void kt_stats_free(kt_stats *stats)
{
    KT_HASH_FREE(stats->groups, free_group);
    KT_HASH_FREE(stats->hosts, free);
    KT_HASH_FREE(stats->ranges, free);
    kt_call_sites_free(stats->sites);
    free(stats->rows);
    free(stats);
}
