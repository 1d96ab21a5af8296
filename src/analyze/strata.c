#include "analyze/strata.h"

#include "analyze/memory.h"
#include "analyze/mix.h"

/* Past this many, new shapes and nodes share a stratum, which only widens the interval. */
enum { MOST_STRATA = 100000 };

typedef enum { DIRECT, IN_GRAPH, LISTED_GRAPH, UNLISTED_GRAPH } role;

/* No padding, so keys compare as bytes. */
typedef struct {
    kt_sum *group;
    const kt_name *name;
    uint32_t role;
    uint32_t graph, node;
    uint32_t grid[3], block_x, shared_bytes;
} stratum_key;

typedef struct kt_stratum {
    stratum_key key;
    kt_timings timings;
    kt_timings *summarised; /* those that have no place in time; NULL if there is none */
    UT_hash_handle hh;
} stratum;

static unsigned hash_of(const stratum_key *key)
{
    uint64_t hash = (uintptr_t)key->group * 31 + key->name->index + ((uint64_t)key->node << 20) +
                    ((uint64_t)key->graph << 44);
    hash = hash * KT_GOLDEN_RATIO + key->grid[0] + ((uint64_t)key->grid[1] << 22) +
           ((uint64_t)key->grid[2] << 34) + ((uint64_t)key->block_x << 44) + key->shared_bytes;
    return kt_table_hash(hash);
}

static stratum *find_or_add(stratum **table, const stratum_key *key, bool may_add)
{
    stratum *found;
    unsigned hash = hash_of(key);
    HASH_FIND_BYHASHVALUE(hh, *table, key, sizeof *key, hash, found);
    if (!found && may_add) {
        found = XCNEW(stratum);
        found->key = *key;
        HASH_ADD_BYHASHVALUE(hh, *table, key, sizeof *key, hash, found);
    }
    return found;
}

static role role_of(const kerntape_record *launch)
{
    if (launch->kind == KERNTAPE_GRAPH)
        return kt_is_listed_graph(launch) ? LISTED_GRAPH : UNLISTED_GRAPH;
    return launch->node >= 0 ? IN_GRAPH : DIRECT;
}

kt_timings *kt_strata_find(kt_strata *strata, kt_sum *group, const kt_name *name,
                           const kerntape_record *launch)
{
    const stratum_key key = {group,
                             name,
                             role_of(launch),
                             (uint32_t)launch->graph,
                             (uint32_t)launch->node,
                             {launch->grid[0], launch->grid[1], launch->grid[2]},
                             launch->block[0],
                             launch->dynamic_shared_bytes};
    stratum *found = find_or_add(&strata->table, &key, HASH_COUNT(strata->table) < MOST_STRATA);
    if (!found)
        found = find_or_add(&strata->table,
                            &(stratum_key){.group = group, .name = name, .role = key.role}, true);
    if (launch->summary && !found->summarised)
        found->summarised = XCNEW(kt_timings);
    return launch->summary ? found->summarised : &found->timings;
}

/* The detail alone may hold too few samples to go by. */
static kt_timings whole_run(const stratum *of)
{
    kt_timings all = of->timings;
    if (of->summarised)
        kt_timings_merge(&all, of->summarised);
    return all;
}

/* A kernel's launches in graphs and outside them are kept apart: the warm-up before a capture says
 * little of its replays. */
static kt_timings *peers_of(stratum **peers, const stratum *of)
{
    return &find_or_add(peers, &(stratum_key){.name = of->key.name, .role = of->key.role}, true)
                ->timings;
}

void kt_strata_sum(const kt_strata *strata, int64_t bias_error_ns, kt_sums *sums)
{
    stratum *peers = NULL;
    for (const stratum *each = strata->table; each; each = each->hh.next) {
        const kt_timings all = whole_run(each);
        kt_timings_merge(peers_of(&peers, each), &all);
    }
    for (const stratum *each = strata->table; each; each = each->hh.next) {
        role is = each->key.role;
        const kt_timings all = whole_run(each);
        const kt_estimating how = {peers_of(&peers, each), bias_error_ns, is == IN_GRAPH};
        kt_sum sum = kt_sum_of(&all, how);
        if (each->key.group)
            kt_sum_add(each->key.group, &sum);
        if (is != LISTED_GRAPH)
            kt_sum_add(&sums->kernels, &sum);
        if (is == LISTED_GRAPH || is == UNLISTED_GRAPH)
            kt_sum_add(&sums->graphs, &sum);
        if (each->summarised)
            sum = kt_sum_of(&each->timings, how);
        if (is != IN_GRAPH)
            kt_sum_add(&sums->timeline, &sum);
    }
    KT_HASH_FREE(peers, free);
}

static void free_stratum(stratum *done)
{
    free(done->summarised);
    free(done);
}

void kt_strata_free(kt_strata *strata)
{
    KT_HASH_FREE(strata->table, free_stratum);
    *strata = (kt_strata){0};
}

void kt_strata_finish(kt_strata *strata, const kerntape_tape *tape, kt_sums *sums)
{
    kt_strata_sum(strata, kt_bias_error_ns(tape), sums);
    kt_strata_free(strata);
}
