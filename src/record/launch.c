#include "record/launch.h"

#include <errno.h>

#include "record/budget.h"
#include "record/clock.h"
#include "record/listing.h"
#include "record/recorder.h"
#include "record/thread.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Our calls may be descheduled or, behind a backlog, block on a full queue, as the job's own would
 * have. What a bracket or a lookup takes beyond these is such a wait, and no cost of ours. */
#define MOST_BRACKET_NS (150 * KT_MICROSECOND)
#define MOST_BACKLOGGED_BRACKET_NS (15 * KT_MICROSECOND)
#define MOST_LOOKUP_NS (2 * KT_MICROSECOND)
enum { LAUNCHES_PER_COST_CHECK = 1024 };

static KT_THREAD_LOCAL struct {
    kt_entry *entry;          /* reserved, and not yet published */
    kt_bracket *bracket;      /* that entry's */
    uint32_t launches_before; /* in the bracket's stream */
    int64_t entered_ns;       /* the driver call */
    int64_t own_ns;
    int64_t bracket_ns;      /* the part of own_ns that the budget pays for */
    const char *runtime_api; /* the runtime call that we are inside */
    int64_t runtime_entered_ns;
    bool in_driver;
    bool reached_driver;
} self;

__attribute__((cold)) static kt_lane *join(void)
{
    kt_lane *lane = kt_thread_lane();
    if (!lane && kt_recorder_is_running())
        kt_losses_add(&kt_laneless_losses, kt_clock_ns(), 0);
    return lane;
}

static uint32_t saturated(int64_t ns)
{
    return (uint32_t)kt_min(kt_max(ns, 0), UINT32_MAX);
}

static void publish(kt_lane *lane)
{
    /* The launch goes first, so that the writer has it before its outcome. */
    kt_ring_push(&lane->ring);
    self.entry = NULL;
    if (UNLIKELY(self.bracket)) {
        kt_timer_submit(&lane->pool, self.bracket);
        self.bracket = NULL;
    }
}

static kt_context *find_stream(kt_lane *lane, CUstream handle, kt_site *site)
{
    uint64_t epoch = atomic_load_explicit(&kt_streams_epoch, memory_order_relaxed);
    kt_handle_slot *slot = kt_streams_slot(&lane->streams, handle, epoch);
    if (UNLIKELY(!slot->epoch)) {
        int64_t before_ns = kt_clock_ns();
        kt_streams_learn(slot, handle, epoch);
        self.own_ns += kt_clock_since(before_ns);
    }
    kt_context *context = slot->thing;
    if (context) {
        site->stream = (int64_t)slot->number;
        site->device = (int8_t)context->device;
    }
    return context;
}

static void show_call(kt_open_call *call, const kt_site *site)
{
    /* Release: a writer that sees any of these also sees that the call before has ended. */
    atomic_store_explicit(&call->api, site->driver_api, memory_order_release);
    atomic_store_explicit(&call->kernel, site->kernel, memory_order_release);
    atomic_store_explicit(&call->stream, site->stream, memory_order_release);
    atomic_store_explicit(&call->start_ns, self.entered_ns, memory_order_release);
}

__attribute__((noinline)) static void open_bracket(kt_lane *lane, kt_entry *entry,
                                                   kt_request *request, kt_choice choice)
{
    int64_t before_ns = kt_clock_ns();
    const kt_order order = {
        .context = request->context,
        .stream = request->stream,
        .stream_id = (uint64_t)entry->site.stream,
        .launches_before = self.launches_before = kt_traffic_count((uint64_t)entry->site.stream),
        .choice = choice,
        .slow = request->kind == KERNTAPE_GRAPH || kt_sampler.strata[choice.stratum].chosen <= 1,
        .ungated = request->copy,
    };
    kerntape_timing timing = KERNTAPE_NOT_TIMED;
    if (kt_timer_prepare(&lane->timer, &lane->pool, &order)) {
        int64_t prepared_ns = kt_clock_ns();
        self.bracket = kt_timer_open(&lane->timer, &lane->pool, &order, &timing);
        self.bracket_ns = kt_clock_since(prepared_ns);
        entry->weight = choice.weight;
        entry->window = choice.window;
    }
    entry->timing = (uint8_t)timing;
    if (self.bracket)
        entry->bracket = kt_pool_index(&lane->pool, self.bracket);
    request->bracketed = self.bracket;
    self.own_ns += kt_clock_since(before_ns);
}

static void sample(kt_lane *lane, kt_entry *entry, kt_request *request)
{
    const kt_site *site = &entry->site;
    uint64_t random = kt_random(&lane->timer.random);
    if (UNLIKELY((random >> 32) % LAUNCHES_PER_COST_CHECK == 0))
        kt_budget_note_cost(LAUNCHES_PER_COST_CHECK *
                            kt_min(kt_clock_since(self.entered_ns), MOST_LOOKUP_NS));
    bool favoured = site->graph || (site->kernel && site->kernel->collective);
    kt_choice choice = kt_sampler_choose(kt_stratum_of(site), favoured, (uint32_t)random);
    if (UNLIKELY(request->copy))
        choice.weight = 1;
    if (UNLIKELY(choice.weight))
        open_bracket(lane, entry, request, choice);
    else if (atomic_load_explicit(&kt_sampler.pressure, memory_order_relaxed) != KT_NEVER)
        entry->timing = KERNTAPE_NOT_SAMPLED;
}

static kt_entry *start_entry(kt_lane *lane, kerntape_kind kind, const char *api, int64_t start_ns)
{
    kt_entry *entry = kt_lane_reserve(lane, start_ns);
    if (entry)
        *entry = (kt_entry){
            .site = {.kind = (uint8_t)kind,
                     .api = api,
                     .stream = KERNTAPE_UNKNOWN,
                     .device = KERNTAPE_UNKNOWN},
            .start_ns = start_ns,
        };
    return self.entry = entry;
}

static void begin(kt_request *request)
{
    self.entered_ns = kt_clock_ns();
    self.own_ns = 0;
    kt_lane *lane = kt_this_lane;
    if (UNLIKELY(!lane)) {
        if (!(lane = join()))
            return;
        self.own_ns = kt_clock_since(self.entered_ns);
    }
    if (UNLIKELY(self.entry))
        publish(lane); /* one runtime call has made a second launch */

    CUstreamCaptureStatus capture;
    bool usable = kt_cuda.stream_is_capturing(request->stream, &capture) == CUDA_SUCCESS;
    request->captured = usable && capture != CU_STREAM_CAPTURE_STATUS_NONE;
    if (request->captured)
        return; /* nothing runs now, and the stream must not be touched */
    kt_entry *entry = start_entry(lane, request->kind, request->api, self.entered_ns);
    if (UNLIKELY(!entry))
        return;

    kt_site *site = &entry->site;
    site->driver_api = request->api;
    site->shape = request->shape;
    site->graph = request->graph;
    request->context = usable ? find_stream(lane, request->stream, site) : NULL;
    if (request->context && request->kind == KERNTAPE_KERNEL)
        site->kernel = kt_kernels_find(&lane->kernels, request->function, request->context);
    show_call(&lane->call, site);
    if (UNLIKELY(!request->context)) {
        entry->timing = kt_sampler_has_stopped() ? KERNTAPE_NOT_TIMED : KERNTAPE_DRIVER_ERROR;
        return;
    }

    sample(lane, entry, request);
}

bool kt_launch_begin(kt_request *request)
{
    if (self.in_driver || !kt_recorder_is_listening())
        return false;
    int job_errno = errno;
    self.in_driver = true;
    self.reached_driver = true;
    begin(request);
    errno = job_errno;
    return true;
}

bool kt_launch_is_under_way(void)
{
    return self.in_driver;
}

/* Whether no other thread launched into the stream while the bracket was open. One that did is
 * either still in its call, or has been counted. */
static bool was_alone(int64_t stream)
{
    for (const kt_lane *lane = kt_lanes_first(); lane; lane = lane->next)
        if (lane != kt_this_lane && lane->call.start_ns && lane->call.stream == stream)
            return false;
    return kt_traffic_count((uint64_t)stream) == self.launches_before;
}

static int64_t cost_ns(const kt_bracket *bracket, const kt_request *request, int64_t driver_ns)
{
    /* A bracket also ends a programmatic launch's overlap with its neighbours. */
    int64_t gpu_ns = kt_timer_gpu_cost_ns(bracket) * (request->programmatic ? 2 : 1);
    /* The GPU starts on a graph while the call is still under way, unless a gate holds it. */
    if (request->kind == KERNTAPE_GRAPH)
        gpu_ns += kt_min(driver_ns, bracket->gate_limit_ns);
    return gpu_ns + kt_min(self.bracket_ns,
                           bracket->backlogged ? MOST_BACKLOGGED_BRACKET_NS : MOST_BRACKET_NS);
}

__attribute__((noinline)) static void close_bracket(const kt_request *request, CUresult result,
                                                    int64_t returned_ns)
{
    int job_errno = errno;
    kt_bracket *bracket = self.bracket;
    kt_timer_close(bracket, request->stream);
    bracket->purpose = result == CUDA_SUCCESS ? KT_FOR_LAUNCH : KT_FOR_NOTHING;
    bracket->copy = request->copy;
    bracket->spoilt = !was_alone(self.entry->site.stream) || request->copy;
    int64_t closing_ns = kt_clock_since(returned_ns);
    self.own_ns += closing_ns;
    self.bracket_ns += closing_ns;
    if (!request->copy)
        kt_sampler_pay(bracket->choice, cost_ns(bracket, request, self.entry->driver_ns));
    errno = job_errno;
}

void kt_launch_end(const kt_request *request, CUresult result)
{
    self.in_driver = false;
    kt_entry *entry = self.entry;
    if (UNLIKELY(!entry))
        return;
    int64_t returned_ns = kt_clock_ns();
    entry->driver_ns = kt_max(0, returned_ns - self.entered_ns - self.own_ns);
    entry->site.result = (uint16_t)result;
    if (UNLIKELY(result != CUDA_SUCCESS)) {
        entry->timing = KERNTAPE_NOT_TIMED;
    } else if (UNLIKELY(request->listing)) {
        entry->site.listing = kt_listing_hold(request->listing);
        entry->copy = request->copy;
    }
    if (UNLIKELY(self.bracket))
        close_bracket(request, result, returned_ns);
    kt_traffic_add((uint64_t)entry->site.stream);
    entry->own_ns = saturated(self.own_ns);
    /* Release: was_alone sees the count move before it sees the call end. */
    atomic_store_explicit(&kt_this_lane->call.start_ns, 0, memory_order_release);
    if (!self.runtime_api)
        publish(kt_this_lane);
}

bool kt_runtime_call_begin(const char *api)
{
    if (self.runtime_api || self.in_driver || !kt_recorder_is_listening())
        return false;
    self.runtime_api = api;
    self.reached_driver = false;
    self.runtime_entered_ns = kt_clock_ns();
    return true;
}

/* The runtime refused the launch by itself, and the job should find that on the tape too. */
__attribute__((cold)) static void start_refused_entry(kerntape_kind kind)
{
    int job_errno = errno;
    kt_lane *lane = join();
    if (lane)
        start_entry(lane, kind, self.runtime_api, self.runtime_entered_ns);
    errno = job_errno;
}

void kt_runtime_call_end(kerntape_kind kind, int result)
{
    int64_t whole_ns = kt_clock_ns() - self.runtime_entered_ns;
    if (UNLIKELY(!self.reached_driver && result != 0))
        start_refused_entry(kind);
    kt_entry *entry = self.entry;
    if (entry) {
        entry->site.api = self.runtime_api;
        entry->site.result = (uint16_t)result;
        entry->start_ns = self.runtime_entered_ns;
        entry->runtime_ns = saturated(whole_ns - entry->driver_ns - entry->own_ns);
        publish(kt_this_lane);
    }
    self.runtime_api = NULL;
}

void kt_launch_mark(kerntape_kind kind)
{
    /* A signal handler may have interrupted a launch. */
    if (self.in_driver || self.runtime_api || !kt_recorder_is_running())
        return;
    int job_errno = errno;
    kt_lane *lane = kt_thread_lane();
    if (lane && start_entry(lane, kind, NULL, kt_clock_ns()))
        publish(lane);
    errno = job_errno;
}
