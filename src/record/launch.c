#include "record/launch.h"

#include <errno.h>
#include <pthread.h>

#include "record/clock.h"
#include "record/graphs.h"
#include "record/lane.h"
#include "record/recorder.h"
#include "record/sampler.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The initial-exec model makes this a plain load, with no call that could allocate. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    kt_lane *lane;
    kt_entry *entry;     /* reserved, and not yet published */
    kt_bracket *bracket; /* that entry's */
    int64_t entered_ns;  /* the driver call */
    int64_t own_ns;
    const char *runtime_api; /* the runtime call that we are inside */
    int64_t runtime_entered_ns;
    bool in_driver; /* another interposer may lead one launch through our hooks twice */
    bool reached_driver;
} self;

static pthread_key_t exit_key;
static bool have_exit_key;

static void thread_ends(void *lane)
{
    self.lane = NULL;
    kt_lane_vacate(lane);
}

static void make_exit_key(void)
{
    have_exit_key = pthread_key_create(&exit_key, thread_ends) == 0;
}

__attribute__((cold)) static kt_lane *join(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!kt_recorder_start())
        return NULL;
    pthread_once(&once, make_exit_key);
    self.lane = kt_lane_occupy();
    if (!self.lane)
        kt_losses_add(&kt_laneless_losses, kt_clock_ns(), 0);
    else if (have_exit_key)
        pthread_setspecific(exit_key, self.lane);
    return self.lane;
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
    if (!self.bracket)
        return;
    self.bracket->context->unsettled++;
    kt_pool_send(&lane->pool, KT_TO_RESOLVER, self.bracket);
    self.bracket = NULL;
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

static void open_bracket(kt_lane *lane, kt_entry *entry, kt_context *context, CUstream stream)
{
    int64_t before_ns = kt_clock_ns();
    kt_bracket *bracket = kt_pool_take(&lane->pool, context);
    if (!bracket) {
        entry->timing = KERNTAPE_POOL_EMPTY;
    } else if (!kt_bracket_open(bracket, stream)) {
        entry->timing = KERNTAPE_DRIVER_ERROR;
        kt_pool_shelve(&lane->pool, bracket);
    } else {
        entry->timing = KERNTAPE_UNFINISHED;
        entry->bracket = kt_pool_index(&lane->pool, bracket);
        bracket->stream = (uint64_t)entry->site.stream;
        self.bracket = bracket;
    }
    self.own_ns += kt_clock_since(before_ns);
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

static void begin(const kt_request *request)
{
    self.entered_ns = kt_clock_ns();
    self.own_ns = 0;
    kt_lane *lane = self.lane;
    if (UNLIKELY(!lane)) {
        if (!(lane = join()))
            return;
        self.own_ns = kt_clock_since(self.entered_ns);
    }
    if (UNLIKELY(self.entry))
        publish(lane); /* one runtime call has made a second launch */

    CUstreamCaptureStatus capture;
    bool usable = kt_cuda.stream_is_capturing(request->stream, &capture) == CUDA_SUCCESS;
    if (usable && capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return; /* nothing runs now, and the stream must not be touched */
    kt_entry *entry = start_entry(lane, request->kind, request->api, self.entered_ns);
    if (UNLIKELY(!entry))
        return;

    kt_site *site = &entry->site;
    site->driver_api = request->api;
    site->shape = request->shape;
    kt_context *context = usable ? find_stream(lane, request->stream, site) : NULL;
    if (request->graph)
        site->graph = kt_graphs_number(request->graph);
    else if (context)
        site->kernel = kt_kernels_find(&lane->kernels, request->function, context);
    show_call(&lane->call, site);
    if (!kt_sampler_wants())
        return;
    if (context)
        open_bracket(lane, entry, context, request->stream);
    else
        entry->timing = KERNTAPE_DRIVER_ERROR;
}

bool kt_launch_begin(const kt_request *request)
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

void kt_launch_end(const kt_request *request, CUresult result)
{
    self.in_driver = false;
    kt_entry *entry = self.entry;
    if (UNLIKELY(!entry))
        return;
    int64_t returned_ns = kt_clock_ns();
    entry->driver_ns = kt_max(0, returned_ns - self.entered_ns - self.own_ns);
    entry->site.result = (uint16_t)result;
    if (result != CUDA_SUCCESS)
        entry->timing = KERNTAPE_NOT_TIMED;
    if (self.bracket) {
        int job_errno = errno;
        self.bracket->wanted = result == CUDA_SUCCESS;
        kt_bracket_close(self.bracket, request->stream);
        self.own_ns += kt_clock_since(returned_ns);
        errno = job_errno;
    }
    entry->own_ns = saturated(self.own_ns);
    atomic_store_explicit(&self.lane->call.start_ns, 0, memory_order_relaxed);
    if (!self.runtime_api)
        publish(self.lane);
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
    if (self.lane || join())
        start_entry(self.lane, kind, self.runtime_api, self.runtime_entered_ns);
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
        publish(self.lane);
    }
    self.runtime_api = NULL;
}
