#include "record/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "record/card.h"
#include "record/control.h"
#include "record/cues.h"
#include "record/intake.h"
#include "record/options.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/rotation.h"
#include "record/say.h"
#include "record/stall.h"

#define ROUND_PERIOD_NS (10 * KT_MILLISECOND)
/* Half of the second that a killed job may lose; the rest is for a busy machine. */
#define FRAME_PERIOD_NS (500 * KT_MILLISECOND)
/* An idle process writes this often, so that a reader can tell it from a dead one. */
#define HEARTBEAT_NS (2 * KT_SECOND)
/* Kept free under the size cap, for the frames that count what did not fit. */
#define LAST_WORDS_BYTES 6000
#define CAP_REASON "the tape reached KERNTAPE_MAX_SIZE"
#define DISK_REASON "the tape could not be written"
#define MEMORY_REASON "there was no memory to write the tape"

static void write_if_full(void);

static kt_intake intake = {.write_if_full = write_if_full};
static kt_draft *const draft = &intake.draft;
static atomic_bool closing, confirmed, restarting;
/* A tape that takes no more is STOPPING until a frame has said so, and then COUNTING. */
static _Atomic enum writer_state { UNOPENED, WRITING, STOPPING, COUNTING, FAILED } state;
static const char *stop_reason;
static int64_t frame_due_ns;

bool kt_writer_prepare(int64_t start_ns)
{
    return kt_draft_init(draft, start_ns);
}

bool kt_writer_is_writing(void)
{
    return state == WRITING;
}

void kt_writer_close_next(void)
{
    closing = true;
}

void kt_writer_confirm(bool settings_changed)
{
    restarting = settings_changed;
    confirmed = true;
}

static void enter(enum writer_state next)
{
    state = next;
    intake.counting = state != WRITING;
}

static void stop_writing(const char *reason)
{
    stop_reason = reason;
    frame_due_ns = 0;
    kt_sampler_stop();
    kt_rotation_stop();
    enter(STOPPING);
}

/* NULL if it is on the tape, and otherwise the reason. Only the first failure is told. */
static const char *append(const kt_bytes *frame, size_t spare_bytes)
{
    bool tell = state == WRITING;
    if (!frame) {
        if (tell)
            kt_warn("no memory to write %s; recording stops, and the job goes on",
                    kt_output_path());
        return MEMORY_REASON;
    }
    if (!kt_rotation_make_room(draft, frame->size + spare_bytes)) {
        if (tell)
            kt_warn("%s has reached KERNTAPE_MAX_SIZE; later launches are only counted",
                    kt_output_path());
        return CAP_REASON;
    }
    return kt_output_append(frame) ? NULL : DISK_REASON;
}

/* False if the frame was dropped, and its rows counted. */
static bool try_frame(kt_ending ending, size_t spare_bytes)
{
    const kt_tally rows = kt_draft_rows(draft), lost = draft->last.lost;
    kt_intake_end_frame(&intake);
    draft->heartbeat_ns = kt_rotation_is_on() ? HEARTBEAT_NS : 0;
    const char *trouble = append(kt_draft_finish(draft, ending), spare_bytes);
    if (!trouble) {
        kt_draft_written(draft, rows);
        frame_due_ns = kt_clock_ns() + FRAME_PERIOD_NS;
        return true;
    }
    intake.left_out.launches += rows.launches + lost.launches;
    intake.left_out.calls += rows.calls + lost.calls;
    if (state == WRITING) {
        intake.left_out.first_ns = kt_max(draft->start_ns, frame_due_ns - FRAME_PERIOD_NS);
        stop_writing(trouble);
    }
    return false;
}

static void mark_if_paused(void)
{
    if (kt_paused)
        kt_draft_mark(draft, KERNTAPE_PAUSE, kt_clock_ns(), 0);
}

/* A new segment gets a frame at once, so that no file is empty. */
static void write_rows(bool closed)
{
    if (closed || !kt_rotation_is_due()) {
        try_frame(closed ? KT_TAPE_ENDS : KT_MORE_FOLLOWS, LAST_WORDS_BYTES);
        return;
    }
    if (!try_frame(KT_SEGMENT_ENDS, LAST_WORDS_BYTES))
        return;
    if (!kt_rotation_go_on(draft)) {
        stop_writing(DISK_REASON);
        return;
    }
    mark_if_paused();
    try_frame(KT_MORE_FOLLOWS, LAST_WORDS_BYTES);
}

/* A disk that has refused a frame may take a small one, or have room again later. */
static void write_count(bool closed)
{
    char note[120];
    snprintf(note, sizeof note, "%s; later launches are only counted", stop_reason);
    if (state == STOPPING)
        kt_draft_note(draft, kt_clock_ns(), note);
    kt_intake_losses(&intake, &intake.left_out, stop_reason);
    if (try_frame(closed ? KT_TAPE_ENDS : KT_MORE_FOLLOWS, 0))
        enter(COUNTING);
    else if (!closed)
        frame_due_ns = kt_clock_ns() + HEARTBEAT_NS;
    else if (kt_stderr_is_unchanged())
        kt_warn("%s could not be closed, so it does not count %" PRIu64 " lost launches",
                kt_output_path(), (uint64_t)intake.left_out.launches);
}

static void write_frame(bool closed)
{
    if (state == WRITING)
        write_rows(closed);
    if ((state == STOPPING && (closed || kt_clock_ns() >= frame_due_ns)) ||
        (state == COUNTING && closed))
        write_count(closed);
}

static void write_if_full(void)
{
    if (kt_draft_is_full(draft))
        write_frame(false);
}

static void take_cues(void)
{
    kt_cue cue;
    for (int most = KT_CUES; most && kt_cue_take(&cue); most--)
        if (state == WRITING)
            kt_draft_mark(draft, cue.kind, cue.time_ns, cue.tid);
}

static void restart(void)
{
    kt_rotation_stop();
    kt_output_discard();
    kt_recorder_read_settings();
    enter(kt_options_disabled() ? FAILED : UNOPENED);
    kt_tally lost = kt_draft_restart(draft);
    lost.launches += atomic_exchange(&intake.left_out.launches, 0);
    lost.calls += atomic_exchange(&intake.left_out.calls, 0);
    if (lost.launches || lost.calls)
        kt_draft_loss(draft, draft->start_ns, lost, 0,
                      "the job changed the settings before its first launch");
    mark_if_paused();
    kt_remarks_rewind();
}

static bool is_frame_due(bool asked)
{
    int64_t late_ns = kt_clock_ns() - frame_due_ns;
    if (draft->has_news || state == STOPPING)
        return asked || late_ns >= 0;
    return draft->heartbeat_ns && late_ns >= HEARTBEAT_NS - 2 * FRAME_PERIOD_NS;
}

static int64_t write_round(bool asked)
{
    bool last = closing, settled = confirmed;
    if (atomic_exchange(&restarting, false))
        restart();
    kt_clock_tune();
    kt_sampler_tick(kt_clock_ns(), kt_paused);
    if (state == UNOPENED) {
        kt_rotation_start(draft);
        enter(kt_output_open() ? WRITING : FAILED);
        write_frame(false);
    }
    if (state != FAILED)
        asked |= kt_control_poll(draft, kt_output_path(), kt_clock_ns());
    bool hurry = false;
    for (kt_lane *lane = kt_lanes_first(); lane; lane = lane->next) {
        hurry |= kt_intake_drain(&intake, lane, asked || last);
        if (last)
            kt_intake_give_up_copies(&intake, lane);
    }
    kt_intake_losses(&intake, &kt_laneless_losses, "the thread could get no ring");
    if (!last)
        kt_stall_watch(state == WRITING ? draft : NULL);
    take_cues();
    for (kt_card_row card; kt_card_take(&card);)
        if (state == WRITING)
            kt_draft_card(draft, card);
    for (const kt_note *note; (note = kt_remark_next());)
        kt_draft_note(draft, note->time_ns, note->text);
    if (last || is_frame_due(asked))
        write_frame(last);
    if (!last && state == WRITING)
        hurry |= kt_rotation_work(draft);

    if (!last && (state != FAILED || !settled))
        return hurry ? KT_MILLISECOND : ROUND_PERIOD_NS;
    kt_sampler_stop();
    kt_recorder_stop();
    kt_rotation_stop();
    kt_output_close();
    return KT_WORKER_DONE;
}

kt_worker kt_writer = {.name = "kerntape-tape", .round = write_round};
