/* CUDA orders the launches of one executable graph even across streams, but not those of a copy.
 * So the copy is chosen one launch ahead: the fence is recorded after that launch, the copy waits
 * for it and records it again, and the next launch waits in turn. That last wait is owed even if
 * the recorder has been paused or stopped meanwhile. */
#include "record/replay.h"

#include <errno.h>

#include "record/budget.h"
#include "record/captured.h"
#include "record/clock.h"
#include "record/copy.h"
#include "record/recorder.h"
#include "record/thread.h"

/* The waits, fences and bracket of one launch of a copy, on host and GPU. */
#define FIXED_COST_NS (20 * KT_MICROSECOND)
/* For how many launches a copy that is due waits for setters to bring its twin up to date. */
enum { PATIENCE = 4, MOST_WEIGHT = 1 << 24 };

static int64_t running_cost_ns(const kt_graph *graph)
{
    /* A stamp costs what a bracket of two stamps reads, and a little on the host. */
    return FIXED_COST_NS +
           graph->listing->count * graph->context->calibration.graph_bias_ns * 5 / 4;
}

/* The usual time between launches of any graph that could be copied. */
static int64_t launch_interval_ns(void)
{
    static _Atomic int64_t last_ns, usual_ns; /* a lost update only changes the odds */
    int64_t now_ns = kt_clock_ns(), usual = usual_ns;
    int64_t interval_ns =
        kt_min(now_ns - atomic_exchange(&last_ns, now_ns), 4 * usual + KT_MILLISECOND);
    usual_ns = usual += (interval_ns - usual) / 16;
    return kt_max(1, usual);
}

/* The odds against running a copy next. They are at least 2 after the first run, since the graph's
 * time as a whole comes from the other launches. A launch that had no chance at all would bias the
 * totals, so the odds lengthen, but stay finite, as the balance and the idle copies run out. */
static uint32_t odds(const kt_graph *graph)
{
    double interval_ns = (double)launch_interval_ns(), weight = 2;
    int64_t balance_ns = kt_budget_balance_ns(KT_FOR_GRAPHS);
    int64_t credit_ns = kt_budget_credit_ns(KT_FOR_GRAPHS);
    if (!graph->copies_run && balance_ns > 0)
        return 1;
    if (balance_ns <= credit_ns / 2) {
        /* Spend the balance in a second: it then settles at a second's income. */
        int64_t cost_ns = running_cost_ns(graph) + (graph->copies[0] ? 0 : graph->build_ns);
        int64_t spare_ns =
            kt_max(balance_ns, credit_ns / 64 / (1 + kt_max(0, -balance_ns) / credit_ns));
        double affordable = (double)cost_ns * KT_SECOND / ((double)(spare_ns + 1) * interval_ns);
        weight = affordable > weight ? affordable : weight;
    }
    for (size_t i = 0; i < KT_COPIES; i++)
        weight *= graph->copies[i] && kt_copy_is_in_flight(graph->copies[i]) ? 8 : 1;
    return weight < MOST_WEIGHT ? (uint32_t)weight : MOST_WEIGHT;
}

static bool can_be_copied(const kt_graph *graph)
{
    const kt_context *context = graph->context;
    return !graph->barred && (graph->twin || graph->updated) && graph->listing &&
           graph->listing->count && !kt_sampler_has_stopped() && context->prepared &&
           context->marks && context->instruments.gates;
}

static kt_copy *due_copy(kt_graph *graph, kt_lane *lane)
{
    if (!graph->due_weight || !lane || !kt_recorder_is_listening() || !can_be_copied(graph) ||
        !graph->twin || graph->stale_nodes)
        return NULL;
    kt_copy **copy = graph->copies;
    while (*copy && kt_copy_is_in_flight(*copy))
        if (++copy == graph->copies + KT_COPIES)
            return NULL;
    kt_visit visit;
    if (!*copy && kt_driver_enter(graph->context->handle, &visit)) {
        int64_t start_ns = kt_clock_ns();
        *copy = kt_copy_build(graph, &lane->kernels);
        if (!*copy && copy == graph->copies)
            kt_graph_bar(graph, "edges or a size that stamps could not be added to");
        kt_driver_leave(&visit);
        graph->build_ns = kt_clock_since(start_ns);
        kt_budget_spend(KT_FOR_GRAPHS, graph->build_ns);
    }
    return *copy;
}

static bool wait_for_fence(const kt_graph *graph, CUstream stream)
{
    CUstreamCaptureStatus capture;
    return !graph->context->gone && KT_INSIST(kt_cuda.stream_is_capturing(stream, &capture)) &&
           capture == CU_STREAM_CAPTURE_STATUS_NONE &&
           KT_INSIST(kt_cuda.stream_wait_event(stream, graph->fence, 0));
}

static bool record_fence(kt_graph *graph, CUstream stream)
{
    kt_visit visit;
    if (!graph->fence && kt_driver_enter(graph->context->handle, &visit)) {
        if (kt_cuda.event_create(&graph->fence, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
            graph->fence = NULL;
        kt_driver_leave(&visit);
    }
    return graph->fence && KT_INSIST(kt_cuda.event_record(graph->fence, stream));
}

static void plan_next(kt_graph *graph, const kt_request *request, bool ran_copy)
{
    graph->launches++;
    graph->copies_run += ran_copy;
    graph->fenced_copy = ran_copy;
    bool waiting = !ran_copy && graph->due_weight && graph->patience--;
    if (!request->context || request->context != graph->context || !can_be_copied(graph)) {
        graph->due_weight = 0;
    } else if (!waiting) {
        uint32_t weight = odds(graph);
        graph->due_weight = kt_draw(kt_random(&kt_this_lane->random), weight) ? weight : 0;
        graph->patience = PATIENCE;
    }
    if ((graph->due_weight || ran_copy) && !record_fence(graph, request->stream)) {
        graph->due_weight = 0;
        kt_graph_bar(graph, "met an error while its copy was being ordered");
    }
}

static CUresult launch_claimed(kt_graph *graph, kt_request *request, PFN_cuGraphLaunch_v10000 real,
                               CUstream stream)
{
    int job_errno = errno;
    kt_copy *copy = due_copy(graph, kt_this_lane);
    if ((copy || graph->fenced_copy) && !wait_for_fence(graph, request->stream))
        copy = NULL;
    request->listing = graph->listing;
    request->copy = copy;
    request->batch = graph->batches.size ? kt_batch_new() : 0;
    errno = job_errno;

    bool recording = kt_call_begin(request);
    bool ran_copy = false;
    if (copy && request->bracketed && request->context == graph->context) {
        kt_copy_take_off(copy, graph->due_weight);
        ran_copy = real(copy->executable, stream) == CUDA_SUCCESS;
        if (!ran_copy) {
            kt_copy_release(copy);
            kt_graph_bar(graph, "a copy that the driver would not launch");
        }
    }
    CUresult result = ran_copy ? CUDA_SUCCESS : real(graph->handle, stream);
    request->copy = ran_copy ? copy : NULL;
    if (recording)
        kt_call_end(request, result);

    job_errno = errno;
    if (ran_copy)
        kt_budget_spend(KT_FOR_GRAPHS, running_cost_ns(graph));
    if (result == CUDA_SUCCESS && !request->captured)
        plan_next(graph, request, ran_copy);
    if (result == CUDA_SUCCESS && !request->captured && request->batch &&
        !kt_recorder_has_stopped()) {
        bool recorded = recording && kt_this_lane;
        kt_captured_replay(&graph->batches, graph->number, recorded ? request->batch : 0,
                           kt_this_call.start_ns,
                           recorded ? kt_this_lane->call.stream : KERNTAPE_UNKNOWN);
    }
    errno = job_errno;
    return result;
}

CUresult kt_replay(kt_request *request, PFN_cuGraphLaunch_v10000 real, CUgraphExec handle,
                   CUstream stream)
{
    if (kt_this_call.in_driver)
        return real(handle, stream);
    kt_graph *graph = kt_graphs_find(handle);
    if (!graph && handle && kt_recorder_is_listening()) {
        kt_graphs_instantiated(handle, NULL, 0);
        graph = kt_graphs_find(handle);
    }
    request->graph = graph ? graph->number : 0;
    if (graph && kt_graph_claim(graph)) {
        CUresult result = launch_claimed(graph, request, real, stream);
        kt_graph_unclaim(graph);
        return result;
    }
    bool recording = kt_call_begin(request);
    CUresult result = real(handle, stream);
    if (recording)
        kt_call_end(request, result);
    return result;
}
