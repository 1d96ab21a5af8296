/* Do a kernel's thread blocks keep all SMs busy? A row for each kernel and shape, with a typical
 * capture if it has any. */
#ifndef KT_ANALYZE_BLOCKS_BLOCKS_H
#define KT_ANALYZE_BLOCKS_BLOCKS_H

#include "analyze/blocks/balance.h"
#include "analyze/scan.h"

/* Which launch a capture is of, and what it shows. */
typedef struct kt_judged_capture {
    const char *path, *host;
    int64_t pid, rank, device, launch_id, host_start_ns;
    kt_balance balance;
} kt_judged_capture;

/* All of one capture, while it is being read. */
typedef struct kt_capture_view {
    const kerntape_record *record;
    const kt_name *name;
    const kt_grid_fit *shape;
    const kt_placement *placement;
    const kt_judged_capture *capture;
} kt_capture_view;

/* Why a row has no capture, as far as the tapes tell. Of several, the last holds. */
typedef enum kt_capture_lack {
    KT_NO_PROBE,
    KT_CAPTURES_ROTATED,
    KT_CAPTURES_FILTERED,
    KT_CAPTURES_REFUSED,
    KT_CAPTURES_OFF,
    KT_OTHER_SHAPES_CAPTURED,
    KT_ONLY_IN_GRAPHS,
} kt_capture_lack;

typedef struct kt_blocks_row {
    const kt_name *name;
    const char *mangled; /* empty if unknown */
    kt_grid_fit shape;
    kt_sum sum;
    bool outside_graphs; /* some launch was, and so could be captured */
    kt_capture_lack lack;
    int64_t captures, unbalanced_captures;
    kt_judged_capture
        typical; /* without captures, it holds kt_no_balance and is otherwise unknown */
} kt_blocks_row;

typedef struct kt_blocks_options {
    const kt_ranges *launches; /* only captures with these ids, if it has any; may be NULL */
    bool part_of_time;         /* the filter chooses times or steps */
    /* Unless NULL, it gets each capture, and returns false to stop the scan. */
    bool (*each)(void *state, const kt_capture_view *view);
    void *state;
} kt_blocks_options;

/* Starts as zeros, but for `options`. */
typedef struct kt_blocks {
    kt_blocks_options options;

    int64_t captures, too_short_captures;
    char *refusal;   /* the recorder's first note on why it captured nothing; may be NULL */
    bool overflowed; /* there were too many shapes for each to have a row */

    /* After the finish. Captured rows come first, and among them those with most to gain. */
    const kt_blocks_row **rows;
    size_t row_count, captured_rows;

    kt_capture_lack lack; /* of the tapes */
    struct kt_blocks_group *groups;
    struct kt_kept_text *texts;
} kt_blocks;

kt_analysis kt_blocks_analysis(kt_blocks *blocks);

/* Call it once, after the scan. The rows last as long as `blocks` and the scan. */
void kt_blocks_finish(kt_blocks *blocks);

void kt_blocks_free(kt_blocks *blocks);

#endif
