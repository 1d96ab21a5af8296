/* One process's launches and GPU time by kernel, in all and lately. The estimates are those of
 * `stats`, but a graph that is timed only as a whole stands for its kernels. */
#ifndef KT_ANALYZE_LIVE_USAGE_H
#define KT_ANALYZE_LIVE_USAGE_H

#include "analyze/live/trend.h"
#include "analyze/memory.h"
#include "analyze/strata.h"

typedef struct kt_kernel_use {
    const kt_name *name;
    kt_sum sum;
    kt_trend launches, time_ns;
    uint32_t symbol; /* for finding steps */
    bool has_time;
    bool hidden; /* a kernel with launches whose time is only in that of their graph */

    /* Of a graph. */
    bool listed; /* its kernels are counted in its place */
    bool has_kernels, has_timed_kernels, holds_nccl;
    UT_hash_handle hh;
} kt_kernel_use;

/* What adds up over processes. Starts as zeros. */
typedef struct kt_counts {
    int64_t launches, timed, failed;
    int64_t lost; /* by the recorder, or in damaged parts */
    int64_t cost_ns;
    kt_sum kernels;
} kt_counts;

/* Starts as zeros. */
typedef struct kt_usage {
    kt_counts counts;
    kt_kernel_use *kernels;
    struct kt_graph_part *parts;
    kt_strata strata;
} kt_usage;

/* What was looked up for the sites of the one tape that is being read. Starts as zeros. */
typedef struct kt_site_cache {
    uint64_t turn; /* add one between tapes */
    struct kt_cached_site {
        uint64_t turn, site;
        int64_t node;
        kt_kernel_use *use;
        kt_timings *timings;
    } sites[1 << 13];
} kt_site_cache;

/* Takes a launch, or a summary as a record of its launches' kind. It is counted the `first` time
 * that it comes, and its time the `last`. Returns NULL if it failed. */
const kt_kernel_use *kt_usage_add(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                                  const kerntape_record *launch, bool first, bool last);

/* Brings the sums and times up to date, with the launches that the eager reader still holds. */
void kt_usage_estimate(kt_usage *usage, kt_site_cache *cache, kt_names *names,
                       const kerntape_reader *reader);

void kt_usage_mark(kt_usage *usage);

/* Adds the totals of `more`, but not its trends, to a usage that takes no launches. */
void kt_usage_merge(kt_usage *usage, const kt_usage *more);

/* Frees what only serves to take launches, and keeps the figures. */
void kt_usage_close(kt_usage *usage);

/* Leaves it as it started. */
void kt_usage_free(kt_usage *usage);

#endif
