#include "record/call.h"

#include <errno.h>

#include "record/batches.h"
#include "record/budget.h"
#include "record/listing.h"
#include "record/measure.h"
#include "record/progress.h"
#include "record/ranges.h"
#include "record/recorder.h"
#include "tape/errors.h"

/* What the short way takes beyond this, the thread was descheduled for. */
#define MOST_LOOKUP_NS KT_MICROSECOND

KT_THREAD_LOCAL kt_call kt_this_call;

static bool is_only_captured(const kt_request *request)
{
    /* Until the recorder runs, the driver's functions may not have been found. */
    return request && !request->streamless && kt_captures_seen && kt_recorder_is_running() &&
           kt_stream_mode_of(request->stream) == KT_STREAM_CAPTURES;
}

/* `request` is NULL for a call that did not reach the driver. */
static kt_lane *join(kerntape_kind kind, const kt_request *request)
{
    if (kt_this_lane)
        return kt_this_lane;
    int64_t before_ns = kt_clock_ns();
    kt_lane *lane = kt_thread_lane();
    if (!lane && kt_recorder_misses_calls() && !is_only_captured(request))
        kt_losses_add(&kt_laneless_losses, kind, before_ns, 0);
    kt_this_call.own_ns += kt_clock_since(before_ns);
    return lane;
}

static void want_stack(kt_stack_reason reason)
{
    kt_call *call = &kt_this_call;
    call->detailed = true;
    call->stack_reason = reason > call->stack_reason ? reason : call->stack_reason;
}

static void sample_stack(kt_lane *lane, uint32_t weight)
{
    if ((kt_this_call.detail.stack_weight = kt_evidence_draw_stack(lane, weight)))
        want_stack(KT_STACK_OF_SAMPLE);
}

/* With timing off there is no other sample, so those that would check our cost serve as one. */
static void sample_untimed_stack(kt_lane *lane)
{
    if (kt_option.timing == KT_TIMING_OFF)
        sample_stack(lane, KT_LAUNCHES_PER_COST_CHECK);
}

/* The GPU is being given work again. */
static void end_workless_time(kt_lane *lane)
{
    if (kt_evidence_wants_gap(lane->workless_ns))
        want_stack(KT_STACK_AFTER_GAP);
    if (lane->gaps.ns >= KT_RECORDED_GAPS_NS) {
        kt_this_call.detail.gaps = lane->gaps;
        kt_this_call.detailed = true;
    }
    lane->workless_ns = 0;
    lane->gaps = (kt_gaps){0};
}

/* Brings up to date what the short way takes for granted. */
static void review(kt_lane *lane, kerntape_kind kind)
{
    kt_call *call = &kt_this_call;
    int64_t gap_ns = kt_call_gap_ns(lane, call->start_ns), off_cpu_ns = KERNTAPE_UNKNOWN;
    bool long_gap = gap_ns >= lane->long_gap_ns;
    if (long_gap || call->start_ns - lane->usage.as_of_ns >= lane->usage.period_ns) {
        int64_t before_ns = kt_clock_ns();
        off_cpu_ns = kt_evidence_look(lane);
        call->own_ns += kt_clock_since(before_ns);
    }
    if (long_gap && lane->ended_ns) {
        lane->workless_ns += gap_ns;
        lane->gaps.ns += off_cpu_ns >= 0 ? gap_ns : 0;
        lane->gaps.off_cpu_ns += kt_max(0, kt_min(off_cpu_ns, gap_ns));
    }
    if (kind <= KERNTAPE_FILL && lane->workless_ns)
        end_workless_time(lane);
    lane->review_ns = lane->workless_ns ? 0 : lane->usage.as_of_ns + lane->usage.period_ns;
    if (lane->marks_due_ns)
        lane->review_ns = kt_min(lane->review_ns, lane->marks_due_ns);
    kt_ranges_send(lane);
}

/* `key` is NULL for a site that is not to be remembered. */
static kt_known_site *define(kt_lane *lane, const kt_site *site, const kt_site_key *key,
                             uint32_t epoch)
{
    kt_known_site *known = &lane->sites[KT_SPARE_SITE];
    if (key) {
        known = kt_site_set(lane->sites, key);
        known += known[0].epoch == epoch &&
                 (known[1].epoch != epoch || kt_random(&lane->timer.random) >> 63);
    }
    if (!kt_lane_define(lane, KT_ENTRY_SITE, (uint16_t)(known - lane->sites),
                        &(kt_definition){*site})) {
        kt_losses_add(&lane->losses, site->kind, kt_this_call.start_ns, lane->thread.tid);
        return NULL;
    }
    *known = (kt_known_site){
        .key = key ? *key : (kt_site_key){0},
        .stream = site->stream,
        .epoch = epoch,
        .stratum = kt_stratum_of(site),
        .favoured = site->kind == KERNTAPE_GRAPH || (site->kernel && site->kernel->collective),
        .probed = site->kind == KERNTAPE_KERNEL && site->kernel && site->kernel->probed,
    };
    known->merit = kt_sampler_merit(known->stratum, known->favoured);
    return known;
}

static kt_site blank_site(kerntape_kind kind, const char *driver_api)
{
    return (kt_site){.kind = (uint8_t)kind,
                     .api = kt_this_call.runtime_api ? kt_this_call.runtime_api : driver_api,
                     .driver_api = driver_api,
                     .stream = KERNTAPE_UNKNOWN,
                     .device = KERNTAPE_UNKNOWN};
}

static const kt_kernel *meet_kernel(kt_lane *lane, const kt_request *request)
{
    int64_t before_ns = kt_clock_ns();
    const kt_kernel *kernel = kt_kernels_find(&lane->kernels, request->function, request->context);
    int64_t load_ns = kt_clock_since(before_ns);
    if (load_ns >= kt_slow_ns / 4) {
        kt_this_call.detail.load_ns += load_ns;
        kt_this_call.detailed = true;
    }
    if (kernel && kt_kernel_makes_debut(kernel))
        want_stack(KT_STACK_OF_DEBUT);
    return kernel;
}

static kt_known_site *learn(kt_lane *lane, const kt_request *request, kt_site site,
                            const kt_site_key *key, uint32_t epoch)
{
    site.shape = request->shape; /* or its cargo */
    site.graph = request->graph;
    if (request->context)
        site.device = (int8_t)request->context->device;
    if (request->kind == KERNTAPE_GRAPH)
        site.listing = kt_listing_hold(request->listing);
    else if (request->kind == KERNTAPE_KERNEL && request->context)
        site.kernel = meet_kernel(lane, request);

    bool lasting = kt_kind_is_call(request->kind) ? request->context || request->streamless
                                                  : key->function && site.kernel;
    kt_known_site *known = define(lane, &site, lasting ? key : NULL, epoch);
    if (!known && request->kind == KERNTAPE_GRAPH)
        kt_listing_release(site.listing);
    return known;
}

static kt_known_site *find_streamless_site(kt_lane *lane, kt_request *request)
{
    uint32_t epoch = kt_sites_epoch(lane->owners);
    const kt_site_key key = kt_errand_key_of(request->api, false, NULL, &request->cargo);
    kt_known_site *known = kt_site_find(lane->sites, &key, epoch);
    if (known)
        return known;
    CUcontext current = kt_stream_scope(NULL);
    /* A context's own calls are about another than the current one, which may be ending. */
    request->context =
        current && request->kind != KERNTAPE_CONTEXT ? kt_contexts_meet(current) : NULL;
    return learn(lane, request, blank_site(request->kind, request->api), &key, epoch);
}

/* NULL if the call is not to be recorded. */
static kt_known_site *find_site(kt_lane *lane, kt_request *request)
{
    if (request->streamless)
        return find_streamless_site(lane, request);
    kt_stream_mode mode = kt_stream_mode_of(request->stream);
    request->captured = mode == KT_STREAM_CAPTURES;
    if (request->captured) {
        kt_captures_seen = true;
        return NULL; /* nothing runs now, and the stream must not be touched */
    }
    uint32_t epoch = kt_sites_epoch(lane->owners);
    kt_site site = blank_site(request->kind, request->api);
    int64_t before_ns = kt_clock_ns();
    request->context = mode == KT_STREAM_RUNS
                           ? kt_streams_find(&lane->streams, request->stream, &site.stream)
                           : NULL;
    kt_this_call.own_ns += kt_clock_since(before_ns);

    const kt_site_key key =
        kt_kind_is_call(request->kind)
            ? kt_errand_key_of(request->api, true, request->stream, &request->cargo)
            : kt_site_key_of(request->function, request->stream, &request->shape,
                             kt_this_call.runtime_api, request->api);
    kt_known_site *known = request->context ? kt_site_find(lane->sites, &key, epoch) : NULL;
    return known ? known : learn(lane, request, site, &key, epoch);
}

static void time_call(kt_lane *lane, kt_request *request, kt_known_site *site, kt_choice choice)
{
    site->merit = kt_sampler_merit(site->stratum, site->favoured);
    /* In a window a stack would add the very idle time that the window is there to show. */
    if (!choice.window && !request->copy)
        sample_stack(lane, kt_sampler_weights[choice.odds]);
    kt_measure_open(lane, request, choice);
}

static void begin(kt_request *request)
{
    kt_call *call = &kt_this_call;
    call->in_driver = call->reached_driver = true;
    kt_lane *lane = join(request->kind, request);
    if (!lane)
        return;
    review(lane, request->kind);
    kt_known_site *site = find_site(lane, request);
    kt_entry *entry = site ? kt_lane_reserve(lane, request->kind, call->start_ns) : NULL;
    if (!entry) {
        lane->ended_ns = call->start_ns;
        kt_call_drop_detail();
        return;
    }
    kt_call_fill(lane, entry, site);
    if (!kt_may_be_timed(request->kind, &request->cargo))
        return;

    uint64_t random = kt_random(&lane->random);
    if (kt_checks_cost(random) && !kt_kind_is_call(request->kind))
        sample_untimed_stack(lane);
    if (site->favoured && request->kind == KERNTAPE_KERNEL)
        request->batch = kt_batch_of_launch(request->stream, request->context->device, &random);
    call->detail.batch = request->batch;
    call->detailed |= request->batch != 0;
    if (site->probed)
        kt_measure_seek_blocks(lane, request, site);
    kt_choice choice = kt_sampler_choose(site->stratum, site->merit, random);
    choice.odds = request->copy || request->capture ? KT_CERTAIN : choice.odds;
    if (choice.odds)
        time_call(lane, request, site, choice);
    if (kt_option.progress && !kt_kind_is_call(request->kind))
        kt_progress_open(lane, request, site->favoured);
}

bool kt_call_begin(kt_request *request)
{
    kt_call *call = &kt_this_call;
    if (call->in_driver)
        return false;
    int job_errno = errno;
    bool first = !call->settled;
    call->settled = true;
    if (first) {
        int64_t before_ns = kt_clock_ns();
        kt_recorder_meet_launch();
        call->own_ns += kt_clock_since(before_ns);
    }
    bool listening = kt_recorder_is_listening();
    if (listening) {
        bool second = call->entry; /* one runtime call has made two launches */
        if (second)
            kt_call_publish(kt_this_lane);
        if (!call->runtime_api || second)
            kt_call_start(kt_clock_ns());
        begin(request);
    } else if (first) {
        kt_measure_settle_in(request->stream);
    }

    errno = job_errno;
    return listening;
}

void kt_call_begin_errand(kt_request *request)
{
    int job_errno = errno;
    begin(request);
    errno = job_errno;
}

void kt_call_end(const kt_request *request, CUresult result)
{
    kt_this_call.in_driver = false;
    if (kt_this_call.bracket && kt_this_call.bracket->purpose == KT_FOR_PROGRESS)
        kt_progress_close(request, result);
    else if (kt_this_call.bracket)
        kt_measure_close(request, result);
    if (kt_this_call.entry)
        kt_call_returned(kt_this_lane, result);
}

void kt_call_add_detail(kt_lane *lane)
{
    int job_errno = errno;
    kt_call *call = &kt_this_call;
    kt_detail *detail = &call->detail;
    if (kt_call_was_slow(lane))
        kt_evidence_weigh(lane, lane->ended_ns - call->start_ns, detail);
    kt_evidence_stack_after(call->stack_reason, call->entry->host_ns, detail);
    if (detail->stack.native || detail->stack.python || detail->off_cpu_ns || detail->load_ns ||
        detail->gaps.ns || detail->batch)
        kt_lane_send_detail(lane, call->entry, detail);
    kt_call_drop_detail();
    int64_t own_ns = kt_clock_since(lane->ended_ns);
    call->own_ns += own_ns;
    lane->ended_ns += own_ns;
    errno = job_errno;
}

void kt_call_failed(int result)
{
    static KT_THREAD_LOCAL bool flushed;
    if (flushed || !kt_fatal_error_name(result))
        return;
    flushed = true;
    kt_recorder_flush();
}

void kt_call_note_cost(int64_t start_ns, bool is_launch)
{
    /* What was timed is about half of the way. */
    kt_budget_note_cost(kt_min(kt_clock_since(start_ns), MOST_LOOKUP_NS) * 2 *
                        KT_LAUNCHES_PER_COST_CHECK);
    if (is_launch)
        sample_untimed_stack(kt_this_lane);
}

void kt_call_note(const kt_site *site, int64_t start_ns, int64_t host_ns, const kt_detail *detail)
{
    kt_lane *lane = kt_this_lane;
    if (kt_this_call.entry && !kt_this_call.in_driver)
        kt_call_publish(lane);
    kt_entry *entry = NULL;
    if (!kt_this_call.in_driver)
        kt_ranges_send(lane);
    if (!kt_this_call.in_driver &&
        kt_lane_define(lane, KT_ENTRY_SITE, KT_SPARE_SITE, &(kt_definition){*site}))
        entry = kt_lane_reserve(lane, site->kind, start_ns + host_ns);
    else
        kt_losses_add(&lane->losses, site->kind, start_ns, lane->thread.tid);
    if (!entry)
        return;
    *entry = (kt_entry){
        .start_ns = start_ns, .host_ns = host_ns, .slot = KT_SPARE_SITE, .result = site->result};
    if (detail)
        kt_lane_send_detail(lane, entry, detail);
    kt_lane_publish(lane);
}

void kt_call_refused(kerntape_kind kind)
{
    int job_errno = errno;
    kt_lane *lane = join(kind, NULL);
    if (lane)
        review(lane, kind);
    kt_site site = blank_site(kind, NULL);
    const kt_known_site *known = lane ? define(lane, &site, NULL, 0) : NULL;
    kt_entry *entry = known ? kt_lane_reserve(lane, kind, kt_this_call.start_ns) : NULL;
    if (entry)
        kt_call_fill(lane, entry, known);
    errno = job_errno;
}
