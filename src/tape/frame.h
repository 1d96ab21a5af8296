/* One frame being read: turns its rows into the reader's records. */
#ifndef KT_TAPE_FRAME_H
#define KT_TAPE_FRAME_H

#include "tape/catalog.h"

/* What a timing row says of its launch. */
typedef struct {
    uint64_t launch_id;
    int64_t gpu_start_ns;
    int64_t gpu_ns;
    kerntape_timing timing;
} kt_outcome;

/* Rows are decoded so many at a time, a column after the other, which is twice as fast. */
enum { KT_BATCH_ROWS = 128 };

typedef struct {
    kt_bytes content;
    kt_decoder decoder;
    kt_frame_row head;
    size_t launch_count;
    kt_bytes outlines; /* room for the check of its references */
    kt_bytes kernels;  /* a kerntape_kernel pointer for each kernel row */
    kt_bytes sites;    /* for each site row: a record, and its graph's nodes */
    kt_bytes nodes;    /* the kt_node_rows */
    kt_bytes outcomes; /* a kt_outcome for each launch row */
    kt_bytes late;     /* the kt_outcomes of launches in earlier frames */
    size_t next_launch;
    uint64_t host_end_ns;
    kt_launch_row batch[KT_BATCH_ROWS];
    size_t batch_size, batch_next;

    /* The graph launch whose kernels are being given out. */
    struct {
        size_t first_node, next_node, end_node;
        int64_t launch_id, host_start_ns;
        kerntape_timing timing;
    } replay;
    struct {
        uint64_t launch_id, node, host_start_ns, gpu_end_ns;
    } detail; /* of the graph kernel row before */
} kt_frame;

/* A record of this kind with every field unknown. */
kerntape_record kt_record_blank(kerntape_kind kind);

/* Prepares to read `frame->content`. False if it breaks the format, or if the catalog failed. */
bool kt_frame_open(kt_frame *frame, kt_catalog *catalog);
void kt_frame_free(kt_frame *frame);

/* Keeps an outcome for a launch that is still to be read; false if the launch is not this frame's.
 */
bool kt_frame_settle(kt_frame *frame, const kt_outcome *outcome);

/* The frame's launches, then its other records. False at the end. */
bool kt_frame_next(kt_frame *frame, kerntape_record *record);

/* Whether the launch that was just given out is followed by its graph's nodes. */
static inline bool kt_frame_is_listing(const kt_frame *frame)
{
    return frame->replay.next_node < frame->replay.end_node;
}

static inline void kt_outcome_apply(const kt_outcome *outcome, kerntape_record *record)
{
    record->timing = outcome->timing;
    record->gpu_start_ns = outcome->gpu_start_ns;
    record->gpu_ns = outcome->gpu_ns;
    if (outcome->gpu_ns < 0 || record->host_ns < 0)
        return;
    int64_t waited_ns = outcome->gpu_start_ns - record->host_start_ns - record->host_ns;
    record->queue_ns = waited_ns > record->own_ns ? waited_ns - record->own_ns : 0;
}

#endif
