#include "record/draft.h"

#include <stdlib.h>

#include "record/clock.h"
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
    *draft = (kt_draft){
        .encoder = kt_encoder_new(), .epoch_ns = kt_clock_epoch_ns(), .start_ns = start_ns};
    return draft->encoder;
}

static int64_t rounded(int64_t ns)
{
    return (ns + KT_TICK_NS / 2) & -KT_TICK_NS;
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

static uint64_t site_row(kt_draft *draft, const kt_site *site, const kt_thread *thread)
{
    const struct {
        kt_site site;
        kt_thread thread;
    } key = {*site, *thread};
    uint64_t number;
    if (look_up(draft, &draft->sites, &key, sizeof key, &number))
        return number;
    const kt_shape *shape = &site->shape;
    const uint32_t *cluster =
        site->kernel && !shape->cluster[0] ? site->kernel->cluster : shape->cluster;
    const kt_site_row row = {
        .kind = site->kind,
        .kernel = kernel_row(draft, site->kernel),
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
    add(draft, KT_BLOCK_SITE, &row);
    return number;
}

uint64_t kt_draft_launch(kt_draft *draft, const kt_entry *entry, const kt_thread *thread)
{
    uint64_t id = draft->first_launch + kt_encoder_rows(draft->encoder, KT_BLOCK_LAUNCH);
    int64_t start_ns = since_epoch(draft, entry->start_ns);
    const kt_launch_row row = {
        .site = site_row(draft, &entry->site, thread),
        .timing = entry->timing,
        .host_gap_ns = start_ns - draft->host_end_ns,
        .driver_ns = (uint64_t)rounded(entry->driver_ns),
        .runtime_ns = (uint64_t)rounded(entry->runtime_ns),
        .own_ns = (uint64_t)rounded(entry->own_ns),
    };
    draft->host_end_ns = start_ns + (int64_t)(row.driver_ns + row.runtime_ns + row.own_ns);
    add(draft, KT_BLOCK_LAUNCH, &row);
    return id;
}

void kt_draft_outcome(kt_draft *draft, const kt_bracket *bracket)
{
    kt_timing_row row = {.launch_step = (int64_t)bracket->launch_id - draft->timed_launch,
                         .timing = bracket->timing};
    draft->timed_launch = (int64_t)bracket->launch_id;
    if (bracket->timing == KERNTAPE_TIMED) {
        int64_t start_ns = since_epoch(draft, bracket->gpu_start_ns);
        row.gpu_gap_ns = start_ns - draft->gpu_end_ns;
        row.gpu_ns = (uint64_t)rounded(bracket->gpu_ns);
        draft->gpu_end_ns = start_ns + (int64_t)row.gpu_ns;
        draft->clock_error_ns = kt_max(draft->clock_error_ns, bracket->clock_error_ns);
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
    add(draft, KT_BLOCK_LOSS,
        &(kt_loss_row){(uint64_t)since_epoch(draft, time_ns), count, (uint64_t)tid, reason});
}

void kt_draft_note(kt_draft *draft, int64_t time_ns, const char *text)
{
    add(draft, KT_BLOCK_NOTE, &(kt_note_row){(uint64_t)since_epoch(draft, time_ns), text});
}

static void add_preamble(kt_draft *draft, bool closed)
{
    const kt_frame_row head = {
        .sequence = draft->sequence,
        .first_launch = draft->first_launch,
        .time_ns = (uint64_t)since_epoch(draft, kt_clock_ns()),
        .closed = closed,
        .clock_error_ns = (uint64_t)draft->clock_error_ns,
    };
    add(draft, KT_BLOCK_FRAME, &head);
    kt_process_row process = *kt_identity_process();
    process.start_ns = (uint64_t)since_epoch(draft, draft->start_ns);
    add(draft, KT_BLOCK_PROCESS, &process);
    if (draft->sequence % SETTINGS_EVERY_FRAMES == 0)
        kt_identity_add_settings(draft->encoder);
    for (CUdevice ordinal = 0; ordinal < KT_MAX_DEVICES; ordinal++)
        if (kt_devices_row(ordinal))
            add(draft, KT_BLOCK_DEVICE, kt_devices_row(ordinal));
}

const kt_bytes *kt_draft_finish(kt_draft *draft, bool closed)
{
    add_preamble(draft, closed);
    const kt_bytes *frame = kt_encoder_finish(draft->encoder);
    KT_HASH_FREE(known_row, draft->sites);
    KT_HASH_FREE(known_row, draft->kernels);
    draft->host_end_ns = draft->gpu_end_ns = draft->timed_launch = draft->clock_error_ns = 0;
    draft->has_news = false;
    return draft->failed ? NULL : frame;
}

void kt_draft_written(kt_draft *draft, size_t launches)
{
    draft->sequence++;
    draft->first_launch += launches;
}
