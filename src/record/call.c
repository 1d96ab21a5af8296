#include "record/call.h"

#include <errno.h>

#include "record/budget.h"
#include "record/listing.h"
#include "record/recorder.h"

/* Our calls may be descheduled or, behind a backlog, block on a full queue, as the job's own would
 * have. What a lookup or a bracket takes beyond these is such a wait, and no cost of ours. */
#define MOST_LOOKUP_NS KT_MICROSECOND
#define MOST_BRACKET_NS (150 * KT_MICROSECOND)
#define MOST_BACKLOGGED_BRACKET_NS (15 * KT_MICROSECOND)

KT_THREAD_LOCAL kt_call kt_this_call;

/* Of the open bracket. */
static KT_THREAD_LOCAL struct {
    int64_t opening_ns;       /* how long that took */
    int64_t opened_ns;        /* when it was done */
    uint32_t launches_before; /* in its stream */
} timed;

static kt_lane *join(void)
{
    if (kt_this_lane)
        return kt_this_lane;
    int64_t before_ns = kt_clock_ns();
    kt_lane *lane = kt_thread_lane();
    if (!lane && kt_recorder_is_running())
        kt_losses_add(&kt_laneless_losses, before_ns, 0);
    kt_this_call.own_ns += kt_clock_since(before_ns);
    return lane;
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
        kt_losses_add(&lane->losses, kt_this_call.start_ns, lane->thread.tid);
        return NULL;
    }
    *known = (kt_known_site){
        .key = key ? *key : (kt_site_key){0},
        .stream = site->stream,
        .epoch = epoch,
        .stratum = kt_stratum_of(site),
        .favoured = site->kind == KERNTAPE_GRAPH || (site->kernel && site->kernel->collective),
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

static kt_known_site *learn(kt_lane *lane, const kt_request *request, kt_site site,
                            const kt_site_key *key, uint32_t epoch)
{
    site.shape = request->shape;
    site.graph = request->graph;
    if (request->context)
        site.device = (int8_t)request->context->device;
    if (request->kind == KERNTAPE_GRAPH)
        site.listing = kt_listing_hold(request->listing);
    else if (request->context)
        site.kernel = kt_kernels_find(&lane->kernels, request->function, request->context);

    bool lasting = key->function && site.kernel;
    kt_known_site *known = define(lane, &site, lasting ? key : NULL, epoch);
    if (!known && request->kind == KERNTAPE_GRAPH)
        kt_listing_release(site.listing);
    return known;
}

/* NULL if the launch is not to be recorded. */
static kt_known_site *find_site(kt_request *request)
{
    kt_lane *lane = join();
    if (!lane)
        return NULL;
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

    const kt_site_key key = kt_site_key_of(request->function, request->stream, &request->shape,
                                           kt_this_call.runtime_api, request->api);
    kt_known_site *known = request->context ? kt_site_find(lane->sites, &key, epoch) : NULL;
    return known ? known : learn(lane, request, site, &key, epoch);
}

static void open_bracket(kt_lane *lane, kt_entry *entry, kt_request *request, kt_choice choice)
{
    kt_call *call = &kt_this_call;
    int64_t stream = lane->call.stream;
    timed.launches_before = kt_traffic_count((uint64_t)stream);
    const kt_order order = {
        .context = request->context,
        .stream = request->stream,
        .stream_id = (uint64_t)stream,
        .launches_before = timed.launches_before,
        .choice = choice,
        .slow = request->kind == KERNTAPE_GRAPH || kt_sampler_is_first_choice(choice.stratum),
        .ungated = request->copy,
    };
    kerntape_timing timing = order.context ? KERNTAPE_NOT_TIMED : KERNTAPE_DRIVER_ERROR;
    if (order.context && kt_timer_prepare(&lane->timer, &lane->pool, &order)) {
        int64_t prepared_ns = kt_clock_ns();
        call->bracket = kt_timer_open(&lane->timer, &lane->pool, &order, &timing);
        timed.opening_ns = kt_clock_since(prepared_ns);
        entry->odds = choice.odds;
        entry->window = choice.window;
    }
    entry->timing = (uint8_t)timing;
    if (call->bracket)
        entry->bracket = kt_pool_index(&lane->pool, call->bracket);
    request->bracketed = call->bracket;
}

/* Whether no other thread launched into the stream while the bracket was open. One that did is
 * either still in its call, or has been counted. */
static bool was_alone(uint64_t stream)
{
    for (const kt_lane *lane = kt_lanes_first(); lane; lane = lane->next)
        if (lane != kt_this_lane && lane->call.start_ns && lane->call.stream == (int64_t)stream)
            return false;
    return kt_traffic_count(stream) == timed.launches_before;
}

static int64_t cost_ns(const kt_bracket *bracket, const kt_request *request, int64_t host_ns,
                       int64_t driver_ns)
{
    /* A bracket also ends a programmatic launch's overlap with the kernel ahead of it. */
    int64_t gpu_ns = kt_timer_gpu_cost_ns(bracket) * (request->programmatic ? 2 : 1);
    /* The GPU starts on a graph while the call is still under way, unless a gate holds it. */
    if (request->kind == KERNTAPE_GRAPH)
        gpu_ns += kt_min(driver_ns, bracket->gate_limit_ns);
    return gpu_ns +
           kt_min(host_ns, bracket->backlogged ? MOST_BACKLOGGED_BRACKET_NS : MOST_BRACKET_NS);
}

static void close_bracket(const kt_request *request, CUresult result)
{
    int job_errno = errno;
    kt_call *call = &kt_this_call;
    kt_bracket *bracket = call->bracket;
    int64_t returned_ns = kt_clock_ns(), driver_ns = kt_max(1, returned_ns - timed.opened_ns);
    kt_timer_close(bracket, request->stream);
    bracket->purpose = result == CUDA_SUCCESS ? KT_FOR_LAUNCH : KT_FOR_NOTHING;
    bracket->copy = request->copy;
    bracket->spoilt = !was_alone(bracket->stream) || request->copy;
    bracket->driver_ns = driver_ns;
    if (!request->copy)
        kt_sampler_pay(
            bracket->choice,
            cost_ns(bracket, request, timed.opening_ns + kt_clock_since(returned_ns), driver_ns));
    call->own_ns += kt_clock_since(returned_ns);
    errno = job_errno;
}

static void begin(kt_request *request)
{
    kt_call *call = &kt_this_call;
    kt_known_site *site = find_site(request);
    kt_lane *lane = kt_this_lane;
    kt_entry *entry = site ? kt_lane_reserve(lane, call->start_ns) : NULL;
    if (!entry)
        return;
    kt_call_fill(lane, entry, site);
    kt_choice choice = kt_sampler_choose(site->stratum, site->merit, kt_random(&lane->random));
    choice.odds = request->copy ? KT_CERTAIN : choice.odds;
    if (!choice.odds)
        return;
    int64_t before_ns = kt_clock_ns();
    site->merit = kt_sampler_merit(site->stratum, site->favoured);
    open_bracket(lane, entry, request, choice);
    timed.opened_ns = kt_clock_ns();
    call->own_ns += kt_max(0, timed.opened_ns - before_ns);
}

/* Loading our kernels can wait for the GPU, which later on may itself be waiting for this launch.
 * So it is done before a thread's first launch, even in a pause. */
static void settle_in(CUstream stream)
{
    kt_lane *lane = kt_thread_lane();
    kt_order order = {.stream = stream};
    int64_t id;
    if (!lane || kt_sampler_has_stopped() || kt_stream_mode_of(stream) != KT_STREAM_RUNS ||
        !(order.context = kt_streams_find(&lane->streams, stream, &id)))
        return;
    order.stream_id = (uint64_t)id;
    kt_timer_prepare(&lane->timer, &lane->pool, &order);
}

bool kt_call_begin(kt_request *request)
{
    kt_call *call = &kt_this_call;
    if (call->in_driver)
        return false;
    int job_errno = errno;
    bool first = !call->settled;
    call->settled = true;
    if (!kt_recorder_is_listening()) {
        if (first)
            settle_in(request->stream);
        errno = job_errno;
        return false;
    }
    bool second = call->entry; /* one runtime call has made two launches */
    if (second)
        kt_call_publish(kt_this_lane);
    if (!call->runtime_api || second)
        kt_call_start(kt_clock_ns());
    call->in_driver = call->reached_driver = true;
    begin(request);
    errno = job_errno;
    return true;
}

void kt_call_end(const kt_request *request, CUresult result)
{
    kt_this_call.in_driver = false;
    if (kt_this_call.bracket)
        close_bracket(request, result);
    if (kt_this_call.entry)
        kt_call_returned(kt_this_lane, result);
}

void kt_call_note_cost(int64_t start_ns)
{
    /* What was timed is about half of the way. */
    kt_budget_note_cost(kt_min(kt_clock_since(start_ns), MOST_LOOKUP_NS) * 2 *
                        KT_LAUNCHES_PER_COST_CHECK);
}

void kt_call_refused(kerntape_kind kind)
{
    int job_errno = errno;
    kt_lane *lane = join();
    kt_site site = blank_site(kind, NULL);
    const kt_known_site *known = lane ? define(lane, &site, NULL, 0) : NULL;
    kt_entry *entry = known ? kt_lane_reserve(lane, kt_this_call.start_ns) : NULL;
    if (entry)
        kt_call_fill(lane, entry, known);
    errno = job_errno;
}
