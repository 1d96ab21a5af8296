#include "record/writer.h"

#include "record/clock.h"
#include "record/control.h"
#include "record/copy.h"
#include "record/cues.h"
#include "record/lane.h"
#include "record/options.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/sampler.h"
#include "record/say.h"

#define ROUND_PERIOD_NS (10 * KT_MILLISECOND)
/* Half of the second that a killed job may lose; the rest is for a busy machine. */
#define FRAME_PERIOD_NS (500 * KT_MILLISECOND)
#define OPEN_CALL_NS (200 * KT_MILLISECOND)
/* Kept free under the size cap, for the frames that count what did not fit. */
#define LAST_WORDS_BYTES 6000
#define CAP_REASON "the tape reached KERNTAPE_MAX_SIZE"

static kt_draft draft;
static atomic_bool closing;
static enum { UNOPENED, WRITING, CAPPED, FAILED } state;
static int64_t frame_due_ns;
static kt_losses over_cap;

bool kt_writer_prepare(int64_t start_ns)
{
    return kt_draft_init(&draft, start_ns);
}

void kt_writer_close_next(void)
{
    closing = true;
}

static void add_losses(kt_losses *losses, const char *reason)
{
    if (!losses->count)
        return;
    int64_t first_ns = losses->first_ns, tid = losses->tid;
    kt_draft_loss(&draft, first_ns, atomic_exchange(&losses->count, 0), tid, reason);
}

/* False if the frame was dropped because it would pass the cap. */
static bool try_frame(bool closed, size_t spare_bytes)
{
    size_t launches = kt_encoder_rows(draft.encoder, KT_BLOCK_LAUNCH);
    uint64_t lost = draft.last.lost;
    const kt_bytes *frame = kt_draft_finish(&draft, closed);
    if (frame && !kt_output_has_room(frame->size + spare_bytes)) {
        over_cap.first_ns = frame_due_ns - FRAME_PERIOD_NS;
        over_cap.count += launches + lost;
        return false;
    }
    if (!frame)
        kt_warn("no memory to write %s; recording stops, and the job goes on", kt_output_path());
    if (!frame || !kt_output_append(frame))
        state = FAILED;
    kt_draft_written(&draft, launches);
    frame_due_ns = kt_clock_ns() + FRAME_PERIOD_NS;
    return true;
}

static void write_frame(bool closed)
{
    if (state == WRITING && !try_frame(closed, LAST_WORDS_BYTES)) {
        kt_warn("%s has reached KERNTAPE_MAX_SIZE; later launches are only counted",
                kt_output_path());
        kt_sampler_stop();
        kt_draft_note(&draft, kt_clock_ns(), CAP_REASON "; later launches are only counted");
        state = CAPPED;
    } else if (state != CAPPED || !closed) {
        return;
    }
    add_losses(&over_cap, CAP_REASON);
    try_frame(closed, 0);
}

static void write_if_full(void)
{
    if (kt_draft_is_full(&draft))
        write_frame(false);
}

static uint64_t site_row(kt_lane *lane, const kt_entry *entry, bool with_nodes)
{
    kt_written_site *written = &lane->written_sites[entry->slot];
    uint64_t row_of = (uint64_t)draft.number << 32 | lane->written_threads;
    if (written->row_of == row_of && written->site.result == entry->result)
        return written->row;
    written->site.result = entry->result;
    written->row_of = row_of;
    return written->row = kt_draft_site(&draft, &written->site, &lane->written_thread, with_nodes);
}

static void take_launch(kt_lane *lane, kt_entry entry)
{
    if (state != WRITING) {
        kt_losses_add(&over_cap, entry.start_ns, 0);
        return;
    }
    const kt_site *site = &lane->written_sites[entry.slot].site;
    if (entry.result || (entry.timing == KERNTAPE_NOT_SAMPLED && kt_option.timing == KT_TIMING_OFF))
        entry.timing = KERNTAPE_NOT_TIMED;
    kt_bracket *bracket =
        entry.timing == KERNTAPE_UNFINISHED ? &lane->pool.brackets[entry.bracket] : NULL;
    kt_copy *copy = bracket ? bracket->copy : NULL;
    int64_t driver_ns = bracket && site->api != site->driver_api ? bracket->driver_ns : 0;
    uint64_t id = kt_draft_launch(&draft, &entry, site_row(lane, &entry, !copy), driver_ns);
    if (site->kind == KERNTAPE_GRAPH && site->listing)
        draft.last.listed += site->listing->count;
    if (bracket)
        bracket->launch_id = id;
    if (copy) {
        copy->site = *site;
        copy->thread = lane->written_thread;
        copy->start_ns = entry.start_ns;
    }
}

/* A graph's site serves one launch. */
static void let_go(kt_site *site)
{
    if (site->kind != KERNTAPE_GRAPH)
        return;
    kt_listing_release(site->listing);
    site->listing = NULL;
}

static void take_definition(kt_lane *lane, const kt_entry *entry)
{
    const kt_definition *definition =
        &lane->definitions[kt_ring_peek(&lane->definition_ring, KT_DEFINITIONS)];
    if (entry->kind == KT_ENTRY_THREAD) {
        lane->written_thread = definition->thread;
        lane->written_threads++;
    } else {
        let_go(&lane->written_sites[entry->slot].site);
        lane->written_sites[entry->slot] = (kt_written_site){.site = definition->site};
    }
    kt_ring_pop(&lane->definition_ring);
}

static void take_entry(kt_lane *lane, const kt_entry *entry)
{
    if (entry->kind == KT_ENTRY_LAUNCH) {
        take_launch(lane, *entry);
        let_go(&lane->written_sites[entry->slot].site);
    } else {
        take_definition(lane, entry);
    }
    write_if_full();
}

static void note_open_call(kt_lane *lane, int64_t start_ns)
{
    int64_t waited_ns = kt_clock_since(start_ns);
    const kt_site *site = &lane->written_sites[atomic_load(&lane->call.slot)].site;
    if (waited_ns < OPEN_CALL_NS || lane->call.start_ns != start_ns)
        return;
    kt_draft_open_call(&draft, site, &lane->written_thread, start_ns, waited_ns);
    lane->noted_call_ns = start_ns;
}

/* Returns whether the lane is filling fast enough to be emptied again at once. */
static bool drain(kt_lane *lane)
{
    /* Looked at before the entries, which then include the launches and the sites behind them. */
    uint32_t outcomes = kt_pool_waiting(&lane->pool, KT_TO_WRITER);
    int64_t call_ns = lane->call.start_ns;
    uint32_t entries = kt_ring_waiting(&lane->entry_ring);
    for (uint32_t i = 0; i < entries; i++) {
        take_entry(lane, &lane->entries[kt_ring_peek(&lane->entry_ring, KT_ENTRIES)]);
        kt_ring_pop(&lane->entry_ring);
    }
    for (; outcomes; outcomes--) {
        kt_bracket *bracket = kt_pool_receive(&lane->pool, KT_TO_WRITER);
        if (bracket->purpose == KT_FOR_LAUNCH && state == WRITING) {
            kt_draft_outcome(&draft, bracket);
            write_if_full();
        }
        if (bracket->copy)
            kt_copy_release(bracket->copy);
        kt_pool_send(&lane->pool, KT_TO_OWNER, bracket);
    }
    if (state == WRITING) {
        add_losses(&lane->losses, "the thread's ring was full");
        if (call_ns && call_ns != lane->noted_call_ns)
            note_open_call(lane, call_ns);
    } else {
        over_cap.count += atomic_exchange(&lane->losses.count, 0);
    }
    return entries > KT_DEFINITIONS / 4;
}

static void take_cues(void)
{
    kt_cue cue;
    for (int most = KT_CUES; most && kt_cue_take(&cue); most--)
        if (state == WRITING)
            kt_draft_mark(&draft, cue.kind, cue.time_ns, cue.tid);
}

static int64_t write_round(bool asked)
{
    bool last = closing;
    kt_clock_tune();
    kt_sampler_tick(kt_clock_ns(), kt_paused);
    if (state == UNOPENED) {
        state = kt_output_open() ? WRITING : FAILED;
        write_frame(false);
    }
    if (state != FAILED)
        asked |= kt_control_poll(&draft, kt_output_path(), kt_clock_ns());
    bool hurry = false;
    for (kt_lane *lane = kt_lanes_first(); lane; lane = lane->next)
        hurry |= drain(lane);
    add_losses(&kt_laneless_losses, "the thread could get no ring");
    take_cues();
    for (const kt_note *note; (note = kt_remark_next());)
        kt_draft_note(&draft, note->time_ns, note->text);
    if (last || (draft.has_news && (asked || kt_clock_ns() >= frame_due_ns)))
        write_frame(last);

    if (!last && state != FAILED)
        return hurry ? KT_MILLISECOND : ROUND_PERIOD_NS;
    kt_sampler_stop();
    kt_recorder_stop();
    kt_output_close();
    return KT_WORKER_DONE;
}

kt_worker kt_writer = {.name = "kerntape-tape", .round = write_round};
