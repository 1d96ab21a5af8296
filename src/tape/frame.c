#include "tape/frame.h"

#include <string.h>

#include "tape/references.h"

typedef struct {
    kerntape_record record;
    uint64_t first_node, node_count;
} site;

kerntape_record kt_record_blank(kerntape_kind kind)
{
    return (kerntape_record){
        .kind = kind,
        .launch_id = KERNTAPE_UNKNOWN,
        .graph = KERNTAPE_UNKNOWN,
        .tid = KERNTAPE_UNKNOWN,
        .thread_name = "",
        .device = KERNTAPE_UNKNOWN,
        .stream = KERNTAPE_UNKNOWN,
        .api = "",
        .driver_api = "",
        .result = KERNTAPE_UNKNOWN,
        .host_start_ns = KERNTAPE_UNKNOWN,
        .host_ns = KERNTAPE_UNKNOWN,
        .driver_ns = KERNTAPE_UNKNOWN,
        .own_ns = KERNTAPE_UNKNOWN,
        .gpu_start_ns = KERNTAPE_UNKNOWN,
        .gpu_ns = KERNTAPE_UNKNOWN,
        .count = KERNTAPE_UNKNOWN,
        .text = "",
        .queue_ns = KERNTAPE_UNKNOWN,
        .node = KERNTAPE_UNKNOWN,
    };
}

void kt_frame_free(kt_frame *frame)
{
    kt_bytes_free(&frame->content);
    kt_bytes_free(&frame->outlines);
    kt_bytes_free(&frame->kernels);
    kt_bytes_free(&frame->sites);
    kt_bytes_free(&frame->nodes);
    kt_bytes_free(&frame->outcomes);
    kt_bytes_free(&frame->late);
}

static void append(kt_catalog *catalog, kt_bytes *array, const void *element, size_t size)
{
    if (!kt_bytes_append(array, element, size))
        catalog->failed = true;
}

/* Users add and subtract these freely, so a hostile tape must not make them huge or negative. */
static int64_t amount(uint64_t stored)
{
    return (int64_t)(stored & (INT64_MAX >> 1));
}

static int64_t zero_is_unknown(uint64_t stored)
{
    return stored ? amount(stored) : KERNTAPE_UNKNOWN;
}

static kerntape_timing timing_state(uint64_t stored)
{
    return (kerntape_timing)(stored < INT8_MAX ? stored : INT8_MAX);
}

static kerntape_record site_record(const kt_frame *frame, kt_catalog *catalog,
                                   const kt_site_row *row)
{
    const kerntape_kernel *const *kernels = (const void *)frame->kernels.data;
    bool known = row->kind == KERNTAPE_KERNEL || row->kind == KERNTAPE_GRAPH;
    kerntape_record record = kt_record_blank(known ? (kerntape_kind)row->kind : 0);
    if (row->kernel && !catalog->failed)
        record.kernel = kernels[row->kernel - 1];
    record.graph = zero_is_unknown(row->graph);
    record.tid = zero_is_unknown(row->tid);
    record.thread_name = kt_catalog_text(catalog, row->thread_name);
    record.device = kt_less_one(row->device);
    record.stream = kt_less_one(row->stream);
    record.api = kt_catalog_text(catalog, row->api);
    record.driver_api = kt_catalog_text(catalog, row->driver_api);
    record.result = amount(row->result);
    const uint64_t sizes[3][3] = {{row->grid_x, row->grid_y, row->grid_z},
                                  {row->block_x, row->block_y, row->block_z},
                                  {row->cluster_x, row->cluster_y, row->cluster_z}};
    for (size_t axis = 0; axis < 3; axis++) {
        record.grid[axis] = (uint32_t)sizes[0][axis];
        record.block[axis] = (uint32_t)sizes[1][axis];
        record.cluster[axis] = (uint32_t)sizes[2][axis];
    }
    record.dynamic_shared_bytes = (uint32_t)row->dynamic_shared_bytes;
    record.count = row->kernel_count ? amount(row->kernel_count - 1) : KERNTAPE_UNKNOWN;
    return record;
}

static void read_sites(kt_frame *frame, kt_catalog *catalog)
{
    frame->kernels.size = frame->sites.size = frame->nodes.size = 0;
    KT_EACH_ROW (&frame->decoder, KT_BLOCK_KERNEL, kt_kernel_row, row) {
        const void *kernel = kt_catalog_kernel(catalog, &row);
        append(catalog, &frame->kernels, &kernel, sizeof kernel);
    }
    KT_EACH_ROW (&frame->decoder, KT_BLOCK_SITE, kt_site_row, row) {
        site added = {site_record(frame, catalog, &row), row.first_node, row.node_count};
        added.record.site = ++catalog->sites;
        append(catalog, &frame->sites, &added, sizeof added);
    }
    KT_EACH_ROW (&frame->decoder, KT_BLOCK_NODE, kt_node_row, row)
        append(catalog, &frame->nodes, &row, sizeof row);
}

bool kt_frame_settle(kt_frame *frame, const kt_outcome *outcome)
{
    uint64_t row = outcome->launch_id - frame->head.first_launch;
    if (row >= frame->launch_count || row < frame->next_launch)
        return false;
    ((kt_outcome *)frame->outcomes.data)[row] = *outcome;
    return true;
}

/* `*gpu_end_ns` carries over from row to row. */
static kt_outcome outcome_of(uint64_t launch_id, uint64_t timing, int64_t gpu_gap_ns,
                             uint64_t gpu_ns, uint64_t *gpu_end_ns)
{
    if (timing != KERNTAPE_TIMED && timing != KERNTAPE_ROUGH)
        return (kt_outcome){launch_id, KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN, timing_state(timing)};
    uint64_t start_ns = *gpu_end_ns + (uint64_t)gpu_gap_ns;
    *gpu_end_ns = start_ns + gpu_ns;
    return (kt_outcome){launch_id, amount(start_ns), amount(gpu_ns), (kerntape_timing)timing};
}

static void read_outcomes(kt_frame *frame, kt_catalog *catalog)
{
    frame->outcomes.size = frame->late.size = 0;
    if (!kt_bytes_reserve(&frame->outcomes, frame->launch_count * sizeof(kt_outcome))) {
        catalog->failed = true;
        return;
    }
    const kt_outcome none = {0, KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN, KERNTAPE_UNFINISHED};
    for (size_t row = 0; row < frame->launch_count; row++)
        ((kt_outcome *)frame->outcomes.data)[row] = none;

    uint64_t launch_id = 0, gpu_end_ns = 0;
    kt_timing_row rows[KT_BATCH_ROWS];
    for (size_t count;
         (count = kt_decoder_take(&frame->decoder, KT_BLOCK_TIMING, rows, KT_BATCH_ROWS));)
        for (const kt_timing_row *row = rows; row != rows + count; row++) {
            launch_id += (uint64_t)row->launch_step;
            kt_outcome outcome =
                outcome_of(launch_id, row->timing, row->gpu_gap_ns, row->gpu_ns, &gpu_end_ns);
            if (!kt_frame_settle(frame, &outcome))
                append(catalog, &frame->late, &outcome, sizeof outcome);
        }
}

static bool references_hold(kt_frame *frame, kt_catalog *catalog)
{
    size_t sites = frame->decoder.blocks[KT_BLOCK_SITE].rows;
    if (!kt_bytes_reserve(&frame->outlines, sites * sizeof(kt_site_outline))) {
        catalog->failed = true;
        return false;
    }
    return kt_references_hold(&frame->decoder, frame->head.first_launch,
                              (kt_site_outline *)frame->outlines.data);
}

bool kt_frame_open(kt_frame *frame, kt_catalog *catalog)
{
    kt_span content = {frame->content.data, frame->content.data + frame->content.size};
    if (!kt_decoder_open(&frame->decoder, content) ||
        !kt_decoder_next(&frame->decoder, KT_BLOCK_FRAME, &frame->head) ||
        !references_hold(frame, catalog))
        return false;
    frame->launch_count = frame->decoder.blocks[KT_BLOCK_LAUNCH].rows;
    frame->next_launch = frame->batch_size = frame->batch_next = 0;
    memset(&frame->replay, 0, sizeof frame->replay);
    memset(&frame->detail, 0, sizeof frame->detail);
    frame->host_end_ns = 0;
    kt_catalog_describe(catalog, &frame->decoder);
    read_sites(frame, catalog);
    read_outcomes(frame, catalog);
    return !catalog->failed;
}

static const site *copy_site(const kt_frame *frame, uint64_t row, kerntape_record *record)
{
    const site *found = (const site *)frame->sites.data + row;
    *record = found->record;
    return found;
}

static void begin_replay(kt_frame *frame, const site *graph, const kerntape_record *launch)
{
    frame->replay.first_node = frame->replay.next_node = graph->first_node;
    frame->replay.end_node = graph->first_node + graph->node_count;
    frame->replay.launch_id = launch->launch_id;
    frame->replay.host_start_ns = launch->host_start_ns;
    frame->replay.timing =
        launch->timing == KERNTAPE_NOT_TIMED ? KERNTAPE_NOT_TIMED : KERNTAPE_NOT_SAMPLED;
}

static bool next_of_replay(kt_frame *frame, kerntape_record *record)
{
    while (kt_frame_is_listing(frame)) {
        size_t node = frame->replay.next_node++;
        uint64_t row = ((const kt_node_row *)frame->nodes.data)[node].site;
        if (!row || copy_site(frame, row - 1, record)->record.kind != KERNTAPE_KERNEL)
            continue;
        record->launch_id = frame->replay.launch_id;
        record->host_start_ns = frame->replay.host_start_ns;
        record->timing = frame->replay.timing;
        record->node = (int64_t)(node - frame->replay.first_node);
        return true;
    }
    return false;
}

static const kt_launch_row *next_launch_row(kt_frame *frame)
{
    if (frame->batch_next == frame->batch_size) {
        frame->batch_size =
            kt_decoder_take(&frame->decoder, KT_BLOCK_LAUNCH, frame->batch, KT_BATCH_ROWS);
        frame->batch_next = 0;
    }
    return frame->batch_size ? &frame->batch[frame->batch_next++] : NULL;
}

static int64_t driver_part_ns(const kerntape_record *launch, int64_t runtime_ns)
{
    if (launch->api == launch->driver_api) /* equal texts are kept once */
        return launch->host_ns;
    if (!runtime_ns)
        return KERNTAPE_UNKNOWN;
    return launch->host_ns > runtime_ns ? launch->host_ns - runtime_ns : 0;
}

static bool next_launch(kt_frame *frame, kerntape_record *record)
{
    for (const kt_launch_row *row; (row = next_launch_row(frame));) {
        size_t index = frame->next_launch++;
        uint64_t start_ns = frame->host_end_ns + (uint64_t)row->host_gap_ns;
        frame->host_end_ns = start_ns + row->host_ns + row->own_ns;
        const site *from = copy_site(frame, row->site, record);
        if (!record->kind)
            continue;
        record->launch_id = amount(frame->head.first_launch + index);
        record->host_start_ns = amount(start_ns);
        record->host_ns = amount(row->host_ns);
        record->driver_ns = driver_part_ns(record, amount(row->runtime_ns));
        record->own_ns = amount(row->own_ns);
        record->weight = (uint32_t)row->weight;
        record->window = (uint32_t)row->window;
        record->timing = timing_state(row->timing);
        if (row->timing == KERNTAPE_UNFINISHED || row->timing == KERNTAPE_TIMED ||
            row->timing == KERNTAPE_ROUGH)
            kt_outcome_apply((const kt_outcome *)frame->outcomes.data + index, record);
        if (from->node_count)
            begin_replay(frame, from, record);
        return true;
    }
    return false;
}

static bool next_graph_kernel(kt_frame *frame, kerntape_record *record)
{
    KT_EACH_ROW (&frame->decoder, KT_BLOCK_GRAPH_KERNEL, kt_graph_kernel_row, row) {
        copy_site(frame, row.site, record);
        record->launch_id = amount(frame->detail.launch_id += (uint64_t)row.launch_step);
        record->node = amount(frame->detail.node += (uint64_t)row.node_step);
        record->host_start_ns = amount(frame->detail.host_start_ns += (uint64_t)row.host_step_ns);
        record->weight = (uint32_t)row.weight;
        kt_outcome outcome =
            outcome_of(0, row.timing, row.gpu_gap_ns, row.gpu_ns, &frame->detail.gpu_end_ns);
        kt_outcome_apply(&outcome, record);
        if (record->kind)
            return true;
    }
    return false;
}

static bool next_mark(kt_frame *frame, kerntape_record *record)
{
    KT_EACH_ROW (&frame->decoder, KT_BLOCK_MARK, kt_mark_row, row) {
        if (row.kind < KERNTAPE_STEP || row.kind > KERNTAPE_RESUME)
            continue;
        *record = kt_record_blank((kerntape_kind)row.kind);
        record->host_start_ns = amount(row.time_ns);
        record->tid = zero_is_unknown(row.tid);
        return true;
    }
    return false;
}

static bool next_loss(kt_frame *frame, kerntape_record *record)
{
    kt_loss_row row;
    if (!kt_decoder_next(&frame->decoder, KT_BLOCK_LOSS, &row))
        return false;
    *record = kt_record_blank(KERNTAPE_LOSS);
    record->host_start_ns = amount(row.time_ns);
    record->count = amount(row.count);
    record->tid = zero_is_unknown(row.tid);
    record->text = row.reason;
    return true;
}

static bool next_open_call(kt_frame *frame, kerntape_record *record)
{
    kt_open_call_row row;
    if (!kt_decoder_next(&frame->decoder, KT_BLOCK_OPEN_CALL, &row))
        return false;
    copy_site(frame, row.site, record);
    record->kind = KERNTAPE_OPEN_CALL;
    record->site = 0;
    record->result = KERNTAPE_UNKNOWN;
    record->host_start_ns = amount(row.start_ns);
    record->host_ns = amount(row.waited_ns);
    return true;
}

static bool next_note(kt_frame *frame, kerntape_record *record)
{
    kt_note_row row;
    if (!kt_decoder_next(&frame->decoder, KT_BLOCK_NOTE, &row))
        return false;
    *record = kt_record_blank(KERNTAPE_NOTE);
    record->host_start_ns = amount(row.time_ns);
    record->text = row.text;
    return true;
}

bool kt_frame_next(kt_frame *frame, kerntape_record *record)
{
    return next_of_replay(frame, record) || next_launch(frame, record) ||
           next_graph_kernel(frame, record) || next_mark(frame, record) ||
           next_loss(frame, record) || next_open_call(frame, record) || next_note(frame, record);
}
