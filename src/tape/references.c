#include "tape/references.h"

#include <kerntape/reader.h>

#define PEEK(decoder, NAME, name, field) \
    kt_decoder_peek(decoder, KT_BLOCK_##NAME, offsetof(kt_##name##_row, field))
#define ROWS(decoder, NAME) ((decoder)->blocks[KT_BLOCK_##NAME].rows)

static bool all_below(kt_column_cursor column, size_t rows, uint64_t end)
{
    for (; rows; rows--)
        if (kt_column_next(&column) >= end)
            return false;
    return true;
}

static bool sums_stay_below(kt_column_cursor steps, size_t rows, uint64_t end)
{
    for (uint64_t sum = 0; rows; rows--)
        if ((sum += kt_column_next(&steps)) >= end)
            return false;
    return true;
}

static bool outline_sites(const kt_decoder *decoder, kt_site_outline *sites)
{
    kt_column_cursor kinds = PEEK(decoder, SITE, site, kind),
                     kernel_counts = PEEK(decoder, SITE, site, kernel_count),
                     firsts = PEEK(decoder, SITE, site, first_node),
                     counts = PEEK(decoder, SITE, site, node_count);
    size_t nodes = ROWS(decoder, NODE);
    for (size_t row = 0; row < ROWS(decoder, SITE); row++) {
        uint64_t kind = kt_column_next(&kinds), kernel_count = kt_column_next(&kernel_counts),
                 first = kt_column_next(&firsts), count = kt_column_next(&counts);
        if (first > nodes || count > nodes - first ||
            (count && (kind == KERNTAPE_KERNEL || !kernel_count)))
            return false;
        sites[row] = (kt_site_outline){kind == KERNTAPE_GRAPH, (uint32_t)count};
    }
    return true;
}

/* With `plus_one`, a 0 names nothing. */
static bool name_no_graph(kt_column_cursor column, size_t rows, bool plus_one,
                          const kt_site_outline *sites, size_t site_count)
{
    for (; rows; rows--) {
        uint64_t stored = kt_column_next(&column), site = stored - plus_one;
        if ((stored || !plus_one) && (site >= site_count || sites[site].is_graph))
            return false;
    }
    return true;
}

/* Launches multiply nodes, so without the limit a hundred bytes could give billions of records. */
static bool launches_hold(const kt_decoder *decoder, const kt_site_outline *sites)
{
    kt_column_cursor column = PEEK(decoder, LAUNCH, launch, site);
    uint64_t listed = 0;
    for (size_t rows = ROWS(decoder, LAUNCH); rows; rows--) {
        uint64_t site = kt_column_next(&column);
        if (site >= ROWS(decoder, SITE))
            return false;
        listed += sites[site].node_count;
    }
    return listed <= KT_MAX_LISTED;
}

bool kt_references_hold(const kt_decoder *decoder, uint64_t first_launch, kt_site_outline *sites)
{
    size_t site_count = ROWS(decoder, SITE), details = ROWS(decoder, GRAPH_KERNEL);
    uint64_t end_launch = first_launch + ROWS(decoder, LAUNCH);
    return all_below(PEEK(decoder, SITE, site, kernel), site_count, ROWS(decoder, KERNEL) + 1) &&
           outline_sites(decoder, sites) && launches_hold(decoder, sites) &&
           name_no_graph(PEEK(decoder, NODE, node, site), ROWS(decoder, NODE), true, sites,
                         site_count) &&
           name_no_graph(PEEK(decoder, GRAPH_KERNEL, graph_kernel, site), details, false, sites,
                         site_count) &&
           all_below(PEEK(decoder, OPEN_CALL, open_call, site), ROWS(decoder, OPEN_CALL),
                     site_count) &&
           sums_stay_below(PEEK(decoder, TIMING, timing, launch_step), ROWS(decoder, TIMING),
                           end_launch) &&
           sums_stay_below(PEEK(decoder, GRAPH_KERNEL, graph_kernel, launch_step), details,
                           end_launch) &&
           sums_stay_below(PEEK(decoder, GRAPH_KERNEL, graph_kernel, node_step), details,
                           KT_MAX_ROWS);
}
