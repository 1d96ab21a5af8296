#include "record/draft.h"

#include <stdlib.h>

#include "record/budget.h"
#include "record/clock.h"
#include "record/devices.h"
#include "record/identity.h"
#include "tape/hash.h"

/* These are written anew now and then, so that a damaged tape heals. */
enum { SETTINGS_EVERY_FRAMES = 64, LOCATIONS_EVERY_FRAMES = 256 };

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
                        .number = 1,
                        .location_age = 1};
    return draft->encoder;
}

bool kt_draft_look_up(kt_draft *draft, known_row **table, const void *key, unsigned key_bytes,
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

void kt_draft_loss(kt_draft *draft, int64_t time_ns, kt_tally lost, int64_t tid, const char *reason)
{
    draft->last.lost.launches += lost.launches;
    draft->last.lost.calls += lost.calls;
    kt_draft_add(draft, KT_BLOCK_LOSS,
                 &(kt_loss_row){(uint64_t)kt_draft_time(draft, KT_TICK_NS, time_ns), lost.launches,
                                (uint64_t)tid, reason, lost.calls});
}

void kt_draft_note(kt_draft *draft, int64_t time_ns, const char *text)
{
    kt_draft_add(draft, KT_BLOCK_NOTE,
                 &(kt_note_row){(uint64_t)kt_draft_time(draft, KT_TICK_NS, time_ns), text});
}

void kt_draft_mark(kt_draft *draft, kerntape_kind kind, int64_t time_ns, int64_t tid)
{
    kt_draft_add(
        draft, KT_BLOCK_MARK,
        &(kt_mark_row){kind, (uint64_t)kt_draft_time(draft, KT_TICK_NS, time_ns), (uint64_t)tid});
}

void kt_draft_card(kt_draft *draft, kt_card_row row)
{
    row.time_ns = (uint64_t)kt_draft_time(draft, KT_TICK_NS, (int64_t)row.time_ns);
    kt_draft_add(draft, KT_BLOCK_CARD, &row);
}

static void put_on_epoch(const kt_draft *draft, uint64_t *ns)
{
    *ns = *ns ? (uint64_t)kt_draft_time(draft, KT_TICK_NS, (int64_t)*ns) : 0;
}

static kt_frame_row head_of(const kt_draft *draft, kt_ending ending)
{
    return (kt_frame_row){
        .sequence = draft->sequence,
        .first_launch = draft->before.launches - draft->discarded.launches,
        .first_call = draft->before.calls - draft->discarded.calls,
        .time_ns = (uint64_t)kt_draft_time(draft, KT_TICK_NS, kt_clock_ns()),
        .closed = ending == KT_TAPE_ENDS,
        .clock_error_ns = (uint64_t)draft->last.clock_error_ns,
        .cost_ns = kt_plus_one(kt_budget_cost_ns()),
        .segment = draft->segment.number,
        .segment_start_ns = draft->segment.start_ns,
        .segment_sequence = draft->segment.sequence,
        .segment_launch = draft->segment.launch,
        .continued = ending == KT_SEGMENT_ENDS,
    };
}

void kt_draft_describe(const kt_draft *draft, kt_encoder *encoder, bool with_settings)
{
    kt_process_row process = *kt_identity_process();
    process.start_ns = (uint64_t)kt_draft_time(draft, KT_TICK_NS, draft->start_ns);
    process.heartbeat_ns = (uint64_t)draft->heartbeat_ns;
    put_on_epoch(draft, &process.process_start_ns);
    put_on_epoch(draft, &process.init_start_ns);
    kt_encoder_add(encoder, KT_BLOCK_PROCESS, &process);
    if (with_settings)
        kt_identity_add_settings(encoder);
    kt_device_row device;
    for (CUdevice ordinal = 0; ordinal < KT_MAX_DEVICES; ordinal++)
        if (kt_devices_row(ordinal, &device))
            kt_encoder_add(encoder, KT_BLOCK_DEVICE, &device);
}

kt_tally kt_draft_rows(const kt_draft *draft)
{
    return (kt_tally){kt_encoder_rows(draft->encoder, KT_BLOCK_LAUNCH),
                      kt_encoder_rows(draft->encoder, KT_BLOCK_CALL)};
}

bool kt_draft_is_full(const kt_draft *draft)
{
    return kt_encoder_is_full(draft->encoder) || draft->last.listed > KT_MAX_LISTED / 2 ||
           draft->last.crowded;
}

const kt_bytes *kt_draft_finish(kt_draft *draft, kt_ending ending)
{
    const kt_frame_row head = head_of(draft, ending);
    kt_encoder_add(draft->encoder, KT_BLOCK_FRAME, &head);
    kt_draft_describe(draft, draft->encoder,
                      (draft->sequence - draft->segment.sequence) % SETTINGS_EVERY_FRAMES == 0);
    const kt_bytes *frame = kt_encoder_finish(draft->encoder);
    KT_HASH_FREE(draft->sites, free);
    KT_HASH_FREE(draft->kernels, free);
    KT_HASH_FREE(draft->ranges, free);
    memset(&draft->last, 0, sizeof draft->last);
    draft->has_news = false;
    draft->number++;
    frame = draft->failed ? NULL : frame;
    draft->failed = false;
    return frame;
}

void kt_draft_written(kt_draft *draft, kt_tally rows)
{
    draft->location_age += ++draft->sequence % LOCATIONS_EVERY_FRAMES == 0;
    draft->before.launches += rows.launches;
    draft->before.calls += rows.calls;
}

kt_frame_row kt_draft_end_segment(kt_draft *draft)
{
    kt_frame_row head = head_of(draft, KT_SEGMENT_ENDS);
    draft->segment.number++;
    draft->segment.sequence = head.sequence--;
    draft->segment.launch = head.segment_launch = head.first_launch;
    draft->segment.start_ns = head.segment_start_ns = head.time_ns;
    draft->location_age++;
    head.segment_sequence = head.sequence;
    head.summarises = true;
    return head;
}

kt_tally kt_draft_restart(kt_draft *draft)
{
    kt_draft_written(draft, kt_draft_rows(draft));
    kt_draft_finish(draft, KT_MORE_FOLLOWS);
    draft->sequence = 0;
    memset(&draft->segment, 0, sizeof draft->segment);
    draft->location_age++;
    return draft->discarded = draft->before;
}
