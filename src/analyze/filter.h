/* Which records a question is about. Every reading command takes the same filters. */
#ifndef KT_ANALYZE_FILTER_H
#define KT_ANALYZE_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kerntape/reader.h>

/* Numbers such as 0,2-5. With no range, it stands for every value, the unknown one too. */
typedef struct kt_ranges {
    struct kt_range {
        int64_t first, last;
    } * items;
    size_t count, capacity;
} kt_ranges;

/* Stretches of time, in order. Starts as zeros. Free `items` afterwards. */
typedef struct kt_spans {
    struct kt_time_span {
        int64_t start_ns, end_ns; /* `end_ns` itself is outside */
    } * items;
    size_t count, capacity;
} kt_spans;

/* Zeros let everything pass. */
typedef struct kt_filter {
    const char **kernels; /* a name passes if it contains any of them */
    size_t kernel_count, kernel_capacity;
    kt_ranges ranks, streams, devices, steps;
    const char *step_range; /* the NVTX range that is a step, or NULL */
    bool has_from, has_to;
    int64_t from_ns, to_ns; /* since the earliest tape began; `to_ns` itself is outside */
} kt_filter;

void kt_ranges_add(kt_ranges *ranges, int64_t first, int64_t last);

static inline bool kt_ranges_hold(const kt_ranges *ranges, int64_t value)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (value >= ranges->items[i].first && value <= ranges->items[i].last)
            return true;
    return ranges->count == 0;
}

/* Beyond a million of them, the last one grows to take in the rest. */
void kt_spans_add(kt_spans *spans, int64_t start_ns, int64_t end_ns);
bool kt_spans_hold(const kt_spans *spans, int64_t at_ns);

/* `text` must outlast the filter. */
void kt_filter_add_kernel(kt_filter *filter, const char *text);
bool kt_filter_passes_name(const kt_filter *filter, const char *name);

/* By --from and --to. */
bool kt_filter_passes_time(const kt_filter *filter, int64_t at_ns, int64_t origin_ns);

/* Whether a record's time, step, stream and device pass. One that lacks what is asked for does not.
 */
bool kt_filter_passes_place(const kt_filter *filter, const kerntape_record *record,
                            int64_t origin_ns);

static inline bool kt_filter_chooses_time(const kt_filter *filter)
{
    return filter->has_from || filter->has_to || filter->steps.count;
}

/* Whether it can leave out some of a tape's launches. */
bool kt_filter_splits_tapes(const kt_filter *filter);

void kt_filter_free(kt_filter *filter);

#endif
