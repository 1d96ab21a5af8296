#include "analyze/filter.h"

#include "analyze/memory.h"

void kt_ranges_add(kt_ranges *ranges, int64_t first, int64_t last)
{
    KT_RESERVE(ranges->items, ranges->capacity, ranges->count + 1);
    ranges->items[ranges->count++] = (struct kt_range){first, last};
}

void kt_filter_add_kernel(kt_filter *filter, const char *text)
{
    KT_RESERVE(filter->kernels, filter->kernel_capacity, filter->kernel_count + 1);
    filter->kernels[filter->kernel_count++] = text;
}

bool kt_filter_passes_name(const kt_filter *filter, const char *name)
{
    for (size_t i = 0; i < filter->kernel_count; i++)
        if (strstr(name, filter->kernels[i]))
            return true;
    return filter->kernel_count == 0;
}

bool kt_filter_splits_tapes(const kt_filter *filter)
{
    return filter->kernel_count || filter->streams.count || filter->devices.count ||
           filter->has_from || filter->has_to;
}

void kt_filter_free(kt_filter *filter)
{
    free(filter->kernels);
    free(filter->ranks.items);
    free(filter->streams.items);
    free(filter->devices.items);
}
