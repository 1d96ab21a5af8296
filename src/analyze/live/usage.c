#include "analyze/live/usage.h"

#include "analyze/mix.h"
#include "analyze/steps/events.h"
#include "analyze/totals.h"
#include "tape/series.h"

/* A kernel's launches in one graph. */
typedef struct kt_graph_part {
    struct part_key {
        kt_kernel_use *graph, *kernel;
    } key;
    kt_sum sum;
    UT_hash_handle hh;
} graph_part;

static kt_kernel_use *use_of(kt_usage *usage, const kt_name *name)
{
    kt_kernel_use *use;
    HASH_FIND_PTR(usage->kernels, &name, use);
    if (!use) {
        use = XCNEW(kt_kernel_use);
        use->name = name;
        HASH_ADD_PTR(usage->kernels, name, use);
    }
    return use;
}

static kt_sum *sum_in_graph(kt_usage *usage, kt_names *names, kt_kernel_use *kernel, int64_t graph)
{
    const kerntape_record whole = {.kind = KERNTAPE_GRAPH, .graph = graph};
    const struct part_key key = {use_of(usage, kt_name_of(names, &whole)), kernel};
    unsigned hash = kt_table_hash(kt_stir(key.graph->name->index) + kernel->name->index);
    graph_part *part;
    HASH_FIND_BYHASHVALUE(hh, usage->parts, &key, sizeof key, hash, part);
    if (!part) {
        part = XCNEW(graph_part);
        part->key = key;
        HASH_ADD_BYHASHVALUE(hh, usage->parts, key, sizeof key, hash, part);
        key.graph->holds_nccl |= kernel->name->of_nccl;
    }
    return &part->sum;
}

static struct kt_cached_site *look_up(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                                      const kerntape_record *launch)
{
    uint64_t site = launch->summary ? 0 : launch->site;
    struct kt_cached_site *known =
        &cache->sites[(site + (uint64_t)launch->node * 1021) % ARRAY_SIZE(cache->sites)];
    if (site && known->site == site && known->node == launch->node && known->turn == cache->turn)
        return known;
    kt_kernel_use *use = use_of(usage, kt_name_of(names, launch));
    if (!use->symbol)
        use->symbol = kt_kernel_symbol(use->name->text);
    use->has_kernels |= kt_is_listed_graph(launch);
    kt_sum *sum = launch->node >= 0 ? sum_in_graph(usage, names, use, launch->graph) : &use->sum;
    *known = (struct kt_cached_site){cache->turn, site, launch->node, use,
                                     kt_strata_find(&usage->strata, sum, use->name, launch)};
    return known;
}

const kt_kernel_use *kt_usage_add(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                                  const kerntape_record *launch, bool first, bool last)
{
    kt_counts *counts = &usage->counts;
    int64_t count = launch->summary ? launch->summary->launches : 1;
    if (launch->result != 0) {
        counts->failed += first ? count : 0;
        return NULL;
    }
    struct kt_cached_site *known = look_up(usage, cache, names, launch);
    if (first) {
        counts->launches += count;
        known->use->launches.now += count;
    }
    if (launch->timing == KERNTAPE_TIMED)
        counts->timed += count;
    if (launch->summary)
        kt_timings_add_summary(known->timings, launch);
    else if (last)
        kt_timings_add(known->timings, launch);
    return known->use;
}

static void estimate_time(kt_kernel_use *use)
{
    int64_t total_ns = kt_estimate_of(&use->sum).total_ns;
    use->has_time = total_ns >= 0;
    use->time_ns.now = kt_greater(total_ns, 0);
}

/* They count only for one estimate at a time, since each is added for good with its outcome. */
static void count_unfinished(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                             const kerntape_reader *reader, int sign)
{
    for (const kerntape_record *held = NULL; (held = kt_reader_unfinished(reader, held));) {
        if (!kt_is_launch(held) || held->result != 0)
            continue;
        kt_timings *timings = look_up(usage, cache, names, held)->timings;
        timings->launches += sign;
        timings->dropped += held->window ? 0 : sign * (double)held->weight;
    }
}

/* Either a graph counts or its kernels do, even if the same kernels were timed in another graph. */
static void share_out_graphs(kt_usage *usage)
{
    for (const graph_part *part = usage->parts; part; part = part->hh.next)
        part->key.graph->has_timed_kernels |= part->sum.timed > 0;
    for (kt_kernel_use *use = usage->kernels; use; use = use->hh.next) {
        bool stands_in = use->sum.timed && !use->has_timed_kernels;
        use->listed = !use->sum.launches || use->has_kernels;
        use->listed &= use->name->kind == KERNTAPE_GRAPH && !stands_in;
        use->hidden = false;
    }
    for (graph_part *part = usage->parts; part; part = part->hh.next) {
        if (part->key.graph->listed)
            kt_sum_add(&part->key.kernel->sum, &part->sum);
        else
            part->key.kernel->hidden = true;
        part->sum = (kt_sum){0};
    }
}

void kt_usage_estimate(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                       const kerntape_reader *reader)
{
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    for (kt_kernel_use *use = usage->kernels; use; use = use->hh.next)
        use->sum = (kt_sum){0};
    count_unfinished(usage, cache, names, reader, 1);
    kt_strata_sum(&usage->strata, kt_bias_error_ns(tape), &(kt_sums){0});
    count_unfinished(usage, cache, names, reader, -1);
    share_out_graphs(usage);
    usage->counts.kernels = (kt_sum){0};
    usage->counts.cost_ns = kt_greater(tape->cost_ns, 0);
    for (kt_kernel_use *use = usage->kernels; use; use = use->hh.next) {
        if (!use->listed)
            kt_sum_add(&usage->counts.kernels, &use->sum);
        bool had_time = use->has_time;
        estimate_time(use);
        if (had_time || !use->has_time)
            continue;
        /* Its first timing also gives a time to the launches before the marks. */
        double each_ns = (double)use->time_ns.now / (double)kt_greater(use->launches.now, 1);
        use->time_ns.newer = kt_round(each_ns * (double)use->launches.newer);
        use->time_ns.older = kt_round(each_ns * (double)use->launches.older);
    }
}

void kt_usage_mark(kt_usage *usage)
{
    for (kt_kernel_use *use = usage->kernels; use; use = use->hh.next) {
        kt_trend_mark(&use->launches);
        kt_trend_mark(&use->time_ns);
    }
}

void kt_usage_merge(kt_usage *usage, const kt_usage *more)
{
#define MERGE(field) (usage->counts.field = kt_plus(usage->counts.field, more->counts.field))
    MERGE(launches);
    MERGE(timed);
    MERGE(failed);
    MERGE(lost);
    MERGE(cost_ns);
    kt_sum_add(&usage->counts.kernels, &more->counts.kernels);
    for (const kt_kernel_use *each = more->kernels; each; each = each->hh.next) {
        if (each->listed)
            continue;
        kt_kernel_use *use = use_of(usage, each->name);
        kt_sum_add(&use->sum, &each->sum);
        use->launches.now = kt_plus(use->launches.now, each->launches.now);
        estimate_time(use);
    }
}

void kt_usage_close(kt_usage *usage)
{
    kt_strata_free(&usage->strata);
    KT_HASH_FREE(usage->parts, free);
}

void kt_usage_free(kt_usage *usage)
{
    kt_usage_close(usage);
    KT_HASH_FREE(usage->kernels, free);
    *usage = (kt_usage){0};
}
