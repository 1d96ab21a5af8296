#include "record/intake.h"

#include <string.h>

#include "record/copy.h"
#include "record/draft_blocks.h"
#include "record/draft_calls.h"
#include "record/draft_progress.h"
#include "record/draft_sites.h"
#include "record/options.h"

#define OPEN_CALL_NS (200 * KT_MILLISECOND)
#define POLLS_ADD_UP_NS (100 * KT_MILLISECOND)

void kt_intake_losses(kt_intake *intake, kt_losses *losses, const char *reason)
{
    if (!losses->launches && !losses->calls)
        return;
    int64_t first_ns = losses->first_ns, tid = losses->tid;
    const kt_tally lost = {atomic_exchange(&losses->launches, 0),
                           atomic_exchange(&losses->calls, 0)};
    if (intake->counting && losses != &intake->left_out) {
        intake->left_out.launches += lost.launches;
        intake->left_out.calls += lost.calls;
    } else {
        kt_draft_loss(&intake->draft, first_ns, lost, tid, reason);
    }
}

static uint64_t site_row(kt_draft *draft, kt_lane *lane, const kt_entry *entry, bool with_nodes)
{
    kt_written_site *written = &lane->written_sites[entry->slot];
    uint64_t row_of = (uint64_t)draft->number << 32 | lane->written_threads;
    if (written->row_of == row_of && written->site.result == entry->result)
        return written->row;
    written->site.result = entry->result;
    written->row_of = row_of;
    return written->row = kt_draft_site(draft, &written->site, &lane->written_thread, with_nodes);
}

static uint64_t range_row(kt_draft *draft, kt_written_range *range)
{
    if (range->row_of != draft->number)
        range->row = kt_draft_range(draft, range->path, range->name_at);
    range->row_of = draft->number;
    return range->row;
}

static bool is_timeable(const kt_site *site)
{
    return kt_option.timing != KT_TIMING_OFF && kt_may_be_timed(site->kind, &site->cargo);
}

static void take_call(kt_intake *intake, kt_lane *lane, kt_entry entry, const kt_detail *detail)
{
    const kt_site *site = &lane->written_sites[entry.slot].site;
    if (intake->counting) {
        kt_losses_add(&intake->left_out, site->kind, entry.start_ns, 0);
        return;
    }
    if (entry.result || (entry.timing == KERNTAPE_NOT_SAMPLED && !is_timeable(site)))
        entry.timing = KERNTAPE_NOT_TIMED;
    kt_bracket *bracket =
        entry.timing == KERNTAPE_UNFINISHED ? &lane->pool.brackets[entry.bracket] : NULL;
    kt_copy *copy = bracket ? bracket->copy : NULL;
    const kt_entry_facts facts = {
        .site = site,
        .site_row = site_row(&intake->draft, lane, &entry, !copy),
        .range_row = range_row(&intake->draft, &lane->written_range),
        .driver_ns = bracket && site->api != site->driver_api ? bracket->driver_ns : 0,
        .detail = detail,
    };
    uint64_t id = kt_draft_call(&intake->draft, &entry, &facts);
    if (bracket)
        bracket->row_id = id;
    if ((bracket || (entry.marked && !entry.result)) && !kt_kind_is_call(site->kind))
        lane->pool.brackets[entry.bracket].launch = id + 1;
    if (bracket && bracket->capture) {
        bracket->capture->site = *site;
        bracket->capture->thread = lane->written_thread;
        bracket->capture->start_ns = entry.start_ns;
    }
    if (copy) {
        lane->awaited_copies++;
        copy->site = *site;
        copy->thread = lane->written_thread;
        copy->start_ns = entry.start_ns;
        memcpy(copy->range, lane->written_range.path, sizeof copy->range);
        copy->range_name_at = lane->written_range.name_at;
    }
}

static void take_polls(kt_intake *intake, kt_lane *lane, int64_t older_than_ns)
{
    for (kt_polls *polls = lane->polls; polls != lane->polls + KT_POLL_KINDS; polls++) {
        if (!polls->tally || polls->tid != lane->written_thread.tid ||
            polls->first_ns > older_than_ns)
            continue;
        kt_site site = kt_site_of_call(KERNTAPE_POLL, polls->api);
        kt_entry entry = {.start_ns = polls->first_ns};
        uint64_t tally = atomic_exchange(&polls->tally, 0);
        site.driver_api = site.api;
        entry.host_ns = (int64_t)(tally & ((UINT64_C(1) << KT_POLL_TIME_BITS) - 1));
        if (intake->counting)
            kt_losses_add(&intake->left_out, KERNTAPE_POLL, entry.start_ns, 0);
        else
            kt_draft_call(
                &intake->draft, &entry,
                &(kt_entry_facts){
                    .site = &site,
                    .site_row = kt_draft_site(&intake->draft, &site, &lane->written_thread, false),
                    .detail = &(kt_detail){.batch = 0},
                    .count = tally >> KT_POLL_TIME_BITS,
                });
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

static kt_definition next_definition(kt_lane *lane)
{
    kt_definition definition =
        lane->definitions[kt_ring_peek(&lane->definition_ring, KT_DEFINITIONS)];
    kt_ring_pop(&lane->definition_ring);
    return definition;
}

static void take_range(kt_lane *lane, const kt_entry *entry)
{
    kt_written_range *range = &lane->written_range;
    size_t length = 0;
    for (unsigned pieces = entry->slot; pieces; pieces--) {
        const kt_definition piece = next_definition(lane);
        size_t more = strnlen(piece.text, sizeof piece.text);
        memcpy(range->path + length, piece.text, more);
        length += more;
    }
    range->path[length] = 0;
    range->name_at = entry->bracket;
    range->row_of = 0;
}

static void take_entry(kt_intake *intake, kt_lane *lane, const kt_entry *entry)
{
    kt_written_site *written = &lane->written_sites[entry->slot];
    kt_detail detail;
    switch ((kt_entry_kind)entry->kind) {
    case KT_ENTRY_CALL:
        if (entry->detailed)
            detail = next_definition(lane).detail;
        take_call(intake, lane, *entry, entry->detailed ? &detail : NULL);
        let_go(&written->site);
        break;
    case KT_ENTRY_SITE:
        let_go(&written->site);
        *written = (kt_written_site){.site = next_definition(lane).site};
        break;
    case KT_ENTRY_THREAD:
        take_polls(intake, lane, INT64_MAX);
        lane->written_thread = next_definition(lane).thread;
        lane->written_threads++;
        break;
    case KT_ENTRY_RANGE:
        take_range(lane, entry);
        break;
    }
    intake->write_if_full();
}

static void take_outcome(kt_intake *intake, const kt_bracket *bracket)
{
    if (bracket->purpose == KT_FOR_LAUNCH)
        kt_draft_outcome(&intake->draft, bracket);
    if (kt_option.progress && bracket->launch)
        kt_draft_settled(&intake->draft, bracket);
    intake->write_if_full();
}

static void take_capture(kt_intake *intake, const kt_bracket *bracket)
{
    kt_capture *capture = bracket->capture;
    bool wanted = capture->entries && capture->site.kernel;
    if (wanted && !intake->counting) {
        kt_draft_ask_room(&intake->draft, capture);
        intake->write_if_full();
    }
    if (wanted && !intake->counting) {
        kt_draft_capture(&intake->draft, bracket);
        intake->write_if_full();
    }
    kt_capture_release(capture);
}

/* `site` was read between the two looks at the call's start. */
static void note_open_call(kt_draft *draft, const kt_lane *lane, const kt_site *site,
                           int64_t start_ns, const _Atomic int64_t *latest_ns, kt_noted_call *noted,
                           bool again)
{
    if (!start_ns || (start_ns == noted->start_ns) != again ||
        (again && noted->draft == draft->number))
        return;
    int64_t waited_ns = kt_clock_since(start_ns);
    if (waited_ns < OPEN_CALL_NS || *latest_ns != start_ns)
        return;
    kt_draft_open_call(draft, *site, &lane->written_thread, start_ns, waited_ns, again);
    *noted = (kt_noted_call){start_ns, draft->number};
}

static void note_open_calls(kt_draft *draft, kt_lane *lane, int64_t outer_ns, int64_t call_ns,
                            bool again)
{
    const kt_site outer = kt_site_of_call(KERNTAPE_NCCL, lane->outer_call.api);
    note_open_call(draft, lane, &outer, outer_ns, &lane->outer_call.start_ns, &lane->noted_outer,
                   again);
    note_open_call(draft, lane, &lane->written_sites[atomic_load(&lane->call.slot)].site, call_ns,
                   &lane->call.start_ns, &lane->noted_call, again);
}

void kt_intake_end_frame(kt_intake *intake)
{
    if (intake->counting)
        return;
    for (kt_lane *lane = kt_lanes_first(); lane; lane = lane->next)
        note_open_calls(&intake->draft, lane, lane->outer_call.start_ns, lane->call.start_ns, true);
    kt_draft_end_progress(&intake->draft);
}

void kt_intake_give_up_copies(kt_intake *intake, kt_lane *lane)
{
    const kt_bracket *bracket = lane->pool.brackets, *end = bracket + KT_POOL_BRACKETS;
    for (; lane->awaited_copies && !intake->counting && bracket != end; bracket++) {
        /* With a `launch`, it has not gone back to its owner, who alone changes `copy`. */
        if (!bracket->launch || !bracket->copy)
            continue;
        lane->awaited_copies--;
        kt_draft_copy_kernels(&intake->draft, bracket, KERNTAPE_UNFINISHED);
        intake->write_if_full();
    }
}

bool kt_intake_drain(kt_intake *intake, kt_lane *lane, bool everything)
{
    /* Looked at before the entries, which then include the launches and the sites behind them. */
    uint32_t outcomes = kt_pool_waiting(&lane->pool, KT_TO_WRITER);
    int64_t call_ns = lane->call.start_ns, outer_ns = lane->outer_call.start_ns;
    uint32_t entries = kt_ring_waiting(&lane->entry_ring);
    for (uint32_t i = 0; i < entries; i++) {
        take_entry(intake, lane, &lane->entries[kt_ring_peek(&lane->entry_ring, KT_ENTRIES)]);
        kt_ring_pop(&lane->entry_ring);
    }
    /* What was sighted of those outcomes' launches is here by now. */
    for (kt_sighting sighting; kt_sighting_take(&sighting);)
        if (!intake->counting)
            kt_draft_sighting(&intake->draft, sighting);
    for (; outcomes; outcomes--) {
        kt_bracket *bracket = kt_pool_receive(&lane->pool, KT_TO_WRITER);
        if (!intake->counting)
            take_outcome(intake, bracket);
        if (bracket->capture)
            take_capture(intake, bracket);
        lane->awaited_copies -= bracket->launch && bracket->copy;
        bracket->launch = 0;
        if (bracket->copy)
            kt_copy_release(bracket->copy);
        kt_pool_send(&lane->pool, KT_TO_OWNER, bracket);
    }
    take_polls(intake, lane, everything ? INT64_MAX : kt_clock_ns() - POLLS_ADD_UP_NS);
    kt_intake_losses(intake, &lane->losses, "the thread's ring was full");
    if (!intake->counting)
        note_open_calls(&intake->draft, lane, outer_ns, call_ns, false);
    return entries > KT_DEFINITIONS / 4;
}
