/* How much is on a tape, or on several? These figures head every answer. */
#ifndef KT_ANALYZE_TOTALS_H
#define KT_ANALYZE_TOTALS_H

#include <kerntape/reader.h>

#include "analyze/strata.h"
#include "analyze/table.h"
#include "analyze/timeline.h"

/* Why a launch has no GPU time: state, column, and words for a person. */
#define KT_UNTIMED_REASONS(X)                                          \
    X(KERNTAPE_NOT_TIMED, "untimed_not_asked", "timing not asked for") \
    X(KERNTAPE_NOT_SAMPLED, "untimed_not_sampled", "not sampled")      \
    X(KERNTAPE_ROUGH, "untimed_rough", "only roughly timed")           \
    X(KERNTAPE_UNFINISHED, "untimed_unfinished", "not seen to finish") \
    X(KERNTAPE_POOL_EMPTY, "untimed_pool_empty", "no free bracket")    \
    X(KERNTAPE_CONTEXT_GONE, "untimed_context_gone", "context gone")   \
    X(KERNTAPE_DRIVER_ERROR, "untimed_driver_error", "driver error")

#define KT_REASON_INDEX(state, column, words) KT_REASON_##state,
enum { KT_UNTIMED_REASONS(KT_REASON_INDEX) KT_REASON_OTHER, KT_REASON_COUNT };

/* Starts as zeros. */
typedef struct kt_totals {
    int64_t tapes;
    int64_t open_tapes; /* not closed */
    int64_t launches;   /* that ran, of kernels and of graphs */
    int64_t graph_launches;
    int64_t graph_kernels; /* that those ran */
    int64_t summarised;    /* whose own records are gone */
    int64_t failed;
    int64_t timed;
    int64_t untimed[KT_REASON_COUNT];
    int64_t lost; /* by the recorder */
    int64_t damaged_parts;
    int64_t damaged_launches; /* as far as the tape tells */
    int64_t open_calls;
    int64_t pauses;
    int64_t steps;
    int64_t captures;
    int64_t lost_calls; /* other than launches, so they are in no other figure */
    bool has_calls;     /* other than launches */
    kt_sums sums;
    kt_gpu_time gpu;
} kt_totals;

static inline bool kt_is_launch(const kerntape_record *record)
{
    return record->kind == KERNTAPE_KERNEL || record->kind == KERNTAPE_GRAPH;
}

/* Of a launch or a summary. */
static inline int64_t kt_launches_in(const kerntape_record *record)
{
    return record->summary ? record->summary->launches : 1;
}

/* One of the job's other calls, which has returned. */
static inline bool kt_is_call(const kerntape_record *record)
{
    return record->kind >= KERNTAPE_COPY && record->kind <= KERNTAPE_NCCL;
}

static inline bool kt_is_host_memory(kerntape_memory memory)
{
    return memory == KERNTAPE_MEMORY_PINNED || memory == KERNTAPE_MEMORY_PAGEABLE;
}

/* A poll's result says only whether the work was done. */
static inline bool kt_call_failed(const kerntape_record *call)
{
    return call->result != 0 && call->kind != KERNTAPE_POLL;
}

/* NULL if the tape does not describe it. */
const kerntape_device *kt_device_of(const kerntape_tape *tape, int64_t ordinal);

/* All but the sums and the GPU's time, which come at the end of a tape. */
void kt_totals_count(kt_totals *totals, const kerntape_record *record);

void kt_totals_merge(kt_totals *totals, const kt_totals *more);

/* Whether launches are known to be missing from the sum, or from the busy time. */
bool kt_totals_sum_is_partial(const kt_totals *totals);
bool kt_totals_busy_is_partial(const kt_totals *totals);

/* What text puts before such a figure. */
const char *kt_doubt_mark(bool at_least, bool estimated);

const char *kt_reason_words(size_t reason);

/* A count that text mentions only if it is not 0. */
void kt_put_rare(kt_row *row, const char *name, const char *heading, int64_t count);

/* The columns that JSON summaries and `info` share. */
void kt_totals_describe(const kt_totals *totals, kt_row *row);

#endif
