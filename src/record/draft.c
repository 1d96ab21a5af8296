#include "record/draft.h"

#include <stdlib.h>

#include "record/budget.h"
#include "record/clock.h"
#include "record/copy.h"
#include "record/devices.h"
#include "record/identity.h"
#include "tape/hash.h"

enum { SETTINGS_EVERY_FRAMES = 64 };

/* The number of a row that this frame already has. */
typedef struct kt_draft_row {
    UT_hash_handle hh;
    uint64_t number;
    char key[];
} known_row;

bool kt_draft_init(kt_draft *draft, int64_t start_ns)
{
    *draft = (kt_draft){.encoder = kt_encoder_new(),
                        .epoch_ns = kt_clock_epoch_ns(),
                        .start_ns = start_ns,
                        .number = 1};
    return draft->encoder;
}

/* `step_ns` is a power of two. */
static int64_t rounded_to(int64_t step_ns, int64_t ns)
{
    return (ns + step_ns / 2) & -step_ns;
}

static int64_t rounded(int64_t ns)
{
    return rounded_to(KT_TICK_NS, ns);
}

static int64_t since_epoch(const kt_draft *draft, int64_t ns)
{
    return rounded(ns + draft->epoch_ns);
}

static void add(kt_draft *draft, kt_block_type type, const void *row)
{
    kt_encoder_add(draft->encoder, type, row);
    draft->has_news = true;
}

/* True if the key has a row already. If not, the caller must add the row that `number` names. */
static bool look_up(kt_draft *draft, known_row **table, const void *key, unsigned key_bytes,
                    uint64_t *number)
{
    known_row *found;
    HASH_FIND(hh, *table, key, key_bytes, found);
    *number = found ? found->number : HASH_COUNT(*table);
    if (found)
        return true;
    known_row *fresh = malloc(sizeof *fresh + key_bytes);
    if (fresh) {
        fresh->number = *number;
        memcpy(fresh->key, key, key_bytes);
        HASH_ADD_KEYPTR(hh, *table, fresh->key, key_bytes, fresh);
    }
    if (!fresh || !KT_HASH_WAS_ADDED(fresh)) {
        free(fresh);
        draft->failed = true;
    }
    return false;
}

/* In the "+1" form. */
static uint64_t kernel_row(kt_draft *draft, const kt_kernel *kernel)
{
    uint64_t number;
    if (!kernel)
        return 0;
    if (!look_up(draft, &draft->kernels, &kernel, sizeof(void *), &number))
        add(draft, KT_BLOCK_KERNEL,
            &(kt_kernel_row){kernel->name, kt_plus_one(kernel->registers),
                             kt_plus_one(kernel->static_shared_bytes)});
    return number + 1;
}

typedef struct {
    kt_site site;
    kt_thread thread;
    uint64_t listing_serial;
    uint64_t with_nodes;
} site_key;

static kt_site_row describe_site(kt_draft *draft, const kt_site *site, const kt_thread *thread)
{
    const kt_kernel *kernel = site->kind == KERNTAPE_KERNEL ? site->kernel : NULL;
    const kt_shape *shape = &site->shape;
    const uint32_t *cluster = kernel && !shape->cluster[0] ? kernel->cluster : shape->cluster;
    return (kt_site_row){
        .kind = site->kind,
        .kernel = kernel_row(draft, kernel),
        .graph = site->graph,
        .tid = (uint64_t)thread->tid,
        .thread_name = thread->name,
        .device = kt_plus_one(site->device),
        .stream = kt_plus_one(site->stream),
        .api = site->api,
        .driver_api = site->driver_api,
        .result = site->result,
        .grid_x = shape->grid[0],
        .grid_y = shape->grid[1],
        .grid_z = shape->grid[2],
        .block_x = shape->block[0],
        .block_y = shape->block[1],
        .block_z = shape->block[2],
        .cluster_x = cluster[0],
        .cluster_y = cluster[1],
        .cluster_z = cluster[2],
        .dynamic_shared_bytes = shape->dynamic_shared_bytes,
    };
}

static uint64_t site_row(kt_draft *draft, const kt_site *site, const kt_thread *thread)
{
    const site_key key = {*site, *thread, 0, 0};
    uint64_t number;
    if (!look_up(draft, &draft->sites, &key, sizeof key, &number)) {
        const kt_site_row row = describe_site(draft, site, thread);
        add(draft, KT_BLOCK_SITE, &row);
    }
    return number;
}

/* One of a graph's kernels has the thread, the stream and the call of the graph's launch. */
static uint64_t node_site_row(kt_draft *draft, kt_site site, const kt_thread *thread,
                              const kt_listed *listed)
{
    site.kind = KERNTAPE_KERNEL;
    site.kernel = listed->kernel;
    site.shape = listed->shape;
    return site_row(draft, &site, thread);
}

static uint64_t graph_site_row(kt_draft *draft, const kt_site *site, const kt_thread *thread,
                               bool with_nodes)
{
    const kt_listing *listing = site->listing;
    const site_key key = {*site, *thread, listing->serial, with_nodes};
    uint64_t number;
    if (look_up(draft, &draft->sites, &key, sizeof key, &number))
        return number;
    kt_site_row row = describe_site(draft, site, thread);
    row.kernel_count = 1;
    for (uint32_t i = 0; i < listing->count; i++)
        row.kernel_count += !listing->kernels[i].disabled;
    row.first_node = with_nodes ? kt_encoder_rows(draft->encoder, KT_BLOCK_NODE) : 0;
    row.node_count = with_nodes ? listing->count : 0;
    add(draft, KT_BLOCK_SITE, &row);
    for (const kt_listed *listed = listing->kernels; listed != listing->kernels + row.node_count;
         listed++)
        add(draft, KT_BLOCK_NODE,
            &(kt_node_row){listed->disabled ? 0 : node_site_row(draft, *site, thread, listed) + 1});
    return number;
}

uint64_t kt_draft_site(kt_draft *draft, const kt_site *site, const kt_thread *thread,
                       bool with_nodes)
{
    bool listed = site->kind == KERNTAPE_GRAPH && site->listing && !site->result;
    return listed ? graph_site_row(draft, site, thread, with_nodes) : site_row(draft, site, thread);
}

uint64_t kt_draft_launch(kt_draft *draft, const kt_entry *entry, uint64_t site_row,
                         int64_t driver_ns)
{
    uint64_t id = draft->first_launch + kt_encoder_rows(draft->encoder, KT_BLOCK_LAUNCH);
    int64_t start_ns = since_epoch(draft, entry->start_ns);
    int64_t runtime_ns = kt_max(KT_RUNTIME_STEP_NS, entry->host_ns - driver_ns);
    const kt_launch_row row = {
        .site = site_row,
        .timing = entry->timing,
        .host_gap_ns = start_ns - draft->last.host_end_ns,
        .host_ns = (uint64_t)rounded(kt_max(0, entry->host_ns)),
        .runtime_ns = driver_ns ? (uint64_t)rounded_to(KT_RUNTIME_STEP_NS, runtime_ns) : 0,
        .own_ns = (uint64_t)rounded_to(KT_OWN_STEP_NS, entry->own_ns),
        .weight = kt_sampler_weights[entry->odds],
        .window = entry->window,
    };
    draft->last.host_end_ns = start_ns + (int64_t)(row.host_ns + row.own_ns);
    add(draft, KT_BLOCK_LAUNCH, &row);
    return id;
}

static bool has_gpu_times(const kt_bracket *bracket)
{
    return bracket->timing == KERNTAPE_TIMED || bracket->timing == KERNTAPE_ROUGH;
}

static void add_graph_kernel(kt_draft *draft, const kt_bracket *bracket, uint32_t node)
{
    const kt_copy *copy = bracket->copy;
    const kt_stamped *stamped = &copy->kernels[node];
    int64_t host_start_ns = since_epoch(draft, copy->start_ns);
    kt_graph_kernel_row row = {
        .launch_step = (int64_t)bracket->launch_id - draft->last.replay,
        .node_step = node - draft->last.node,
        .site = node_site_row(draft, copy->site, &copy->thread, &copy->listing->kernels[node]),
        .timing = !has_gpu_times(bracket) ? bracket->timing
                  : stamped->gpu_ns < 0   ? KERNTAPE_DRIVER_ERROR
                                          : KERNTAPE_TIMED,
        .weight = copy->weight,
        .host_step_ns = host_start_ns - draft->last.replay_start_ns,
    };
    draft->last.replay = (int64_t)bracket->launch_id;
    draft->last.node = node;
    draft->last.replay_start_ns = host_start_ns;
    if (row.timing == KERNTAPE_TIMED) {
        /* On an idle stream the bracket starts early, but it ends with the last kernel. */
        int64_t start_ns =
            since_epoch(draft, bracket->gpu_start_ns + kt_max(0, bracket->gpu_ns - copy->span_ns) +
                                   stamped->offset_ns);
        row.gpu_gap_ns = start_ns - draft->last.node_end_ns;
        row.gpu_ns = (uint64_t)rounded(stamped->gpu_ns);
        draft->last.node_end_ns = start_ns + (int64_t)row.gpu_ns;
    }
    add(draft, KT_BLOCK_GRAPH_KERNEL, &row);
}

void kt_draft_outcome(kt_draft *draft, const kt_bracket *bracket)
{
    for (uint32_t node = 0; bracket->copy && node < bracket->copy->listing->count; node++)
        if (!bracket->copy->listing->kernels[node].disabled)
            add_graph_kernel(draft, bracket, node);

    kt_timing_row row = {.launch_step = (int64_t)bracket->launch_id - draft->last.timed_launch,
                         .timing = bracket->timing};
    draft->last.timed_launch = (int64_t)bracket->launch_id;
    if (has_gpu_times(bracket)) {
        int64_t start_ns = since_epoch(draft, bracket->gpu_start_ns);
        row.gpu_gap_ns = start_ns - draft->last.gpu_end_ns;
        row.gpu_ns = (uint64_t)rounded(bracket->gpu_ns);
        draft->last.gpu_end_ns = start_ns + (int64_t)row.gpu_ns;
        draft->last.clock_error_ns = kt_max(draft->last.clock_error_ns, bracket->clock_error_ns);
    }
    add(draft, KT_BLOCK_TIMING, &row);
}

void kt_draft_open_call(kt_draft *draft, const kt_site *site, const kt_thread *thread,
                        int64_t start_ns, int64_t waited_ns)
{
    add(draft, KT_BLOCK_OPEN_CALL,
        &(kt_open_call_row){site_row(draft, site, thread), (uint64_t)since_epoch(draft, start_ns),
                            (uint64_t)waited_ns});
}

void kt_draft_loss(kt_draft *draft, int64_t time_ns, uint64_t count, int64_t tid,
                   const char *reason)
{
    draft->last.lost += count;
    add(draft, KT_BLOCK_LOSS,
        &(kt_loss_row){(uint64_t)since_epoch(draft, time_ns), count, (uint64_t)tid, reason});
}

void kt_draft_note(kt_draft *draft, int64_t time_ns, const char *text)
{
    add(draft, KT_BLOCK_NOTE, &(kt_note_row){(uint64_t)since_epoch(draft, time_ns), text});
}

void kt_draft_mark(kt_draft *draft, kerntape_kind kind, int64_t time_ns, int64_t tid)
{
    add(draft, KT_BLOCK_MARK,
        &(kt_mark_row){kind, (uint64_t)since_epoch(draft, time_ns), (uint64_t)tid});
}

static void add_preamble(kt_draft *draft, bool closed)
{
    const kt_frame_row head = {
        .sequence = draft->sequence,
        .first_launch = draft->first_launch,
        .time_ns = (uint64_t)since_epoch(draft, kt_clock_ns()),
        .closed = closed,
        .clock_error_ns = (uint64_t)draft->last.clock_error_ns,
        .cost_ns = kt_plus_one(kt_budget_cost_ns()),
    };
    add(draft, KT_BLOCK_FRAME, &head);
    kt_process_row process = *kt_identity_process();
    process.start_ns = (uint64_t)since_epoch(draft, draft->start_ns);
    add(draft, KT_BLOCK_PROCESS, &process);
    if (draft->sequence % SETTINGS_EVERY_FRAMES == 0)
        kt_identity_add_settings(draft->encoder);
    kt_device_row device;
    for (CUdevice ordinal = 0; ordinal < KT_MAX_DEVICES; ordinal++)
        if (kt_devices_row(ordinal, &device))
            add(draft, KT_BLOCK_DEVICE, &device);
}

bool kt_draft_is_full(const kt_draft *draft)
{
    return kt_encoder_is_full(draft->encoder) || draft->last.listed > KT_MAX_LISTED / 2;
}

const kt_bytes *kt_draft_finish(kt_draft *draft, bool closed)
{
    add_preamble(draft, closed);
    const kt_bytes *frame = kt_encoder_finish(draft->encoder);
    KT_HASH_FREE(draft->sites, free);
    KT_HASH_FREE(draft->kernels, free);
    memset(&draft->last, 0, sizeof draft->last);
    draft->has_news = false;
    draft->number++;
    return draft->failed ? NULL : frame;
}

void kt_draft_written(kt_draft *draft, size_t launches)
{
    draft->sequence++;
    draft->first_launch += launches;
}
