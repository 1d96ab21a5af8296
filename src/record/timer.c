#include "record/timer.h"

#include "record/block_capture.h"
#include "record/budget.h"
#include "record/clock.h"
#include "record/options.h"
#include "record/say.h"
#include "record/worker.h"

/* A launch can block until the GPU has drained, so a gate must open by itself. */
#define GATE_LIMIT_NS (200 * KT_MICROSECOND)
#define SLOW_GATE_LIMIT_NS KT_MILLISECOND
#define PREPARE_WAIT_NS (2 * KT_SECOND)
/* Until it has been measured. */
#define GUESSED_COST_NS (5 * KT_MICROSECOND)

/* So many launches take the GPU far longer than a bracket takes us. */
enum { BACKLOG_LAUNCHES = 32, FIRST_PROBES = 7, BRACKETS_PER_PROBE = 24 };

kt_traffic_counter kt_traffic[KT_TRAFFIC_COUNTERS];

void kt_timer_ready(kt_timer *timer, kt_bracket *bracket, uint64_t stream, kt_purpose purpose)
{
    bracket->serial = ++timer->serial;
    bracket->stream = stream;
    bracket->queued_ns = kt_clock_ns();
    bracket->gate = NULL;
    bracket->copy = NULL;
    bracket->capture = NULL;
    bracket->gate_limit_ns = 0;
    bracket->purpose = purpose;
    bracket->spoilt = bracket->of_transfer = false;
    bracket->timing = KERNTAPE_UNFINISHED;
    bracket->error = CUDA_SUCCESS;
}

static kt_bracket *open_bracket(kt_timer *timer, kt_pool *pool, const kt_order *order,
                                uint32_t gate_limit_ns, kerntape_timing *timing)
{
    kt_context *context = order->context;
    kt_bracket *bracket = kt_pool_take(pool, context);
    *timing = KERNTAPE_POOL_EMPTY;
    if (!bracket)
        return NULL;
    bool needs_gate = gate_limit_ns || context->marks->gate_is_free;
    kt_timer_ready(timer, bracket, order->stream_id, KT_FOR_PROBE);
    if (needs_gate && !(bracket->gate = kt_instruments_take_gate(&context->instruments))) {
        kt_pool_shelve(pool, bracket);
        return NULL;
    }
    bracket->choice = order->choice;
    bracket->gate_limit_ns = gate_limit_ns;
    if (needs_gate) {
        /* Relaxed: the driver's own barriers come before the GPU can look. */
        atomic_store_explicit(&bracket->gate->start, 0, memory_order_relaxed);
        atomic_store_explicit(&bracket->gate->end, 0, memory_order_relaxed);
        atomic_store_explicit(&bracket->gate->open,
                              gate_limit_ns ? 0 : (uint64_t)bracket->queued_ns,
                              memory_order_relaxed);
    }
    if (order->capture)
        kt_capture_arm(order->capture, order->stream);
    if (context->marks->start(bracket, order->stream)) {
        bracket->capture = order->capture;
        *timing = KERNTAPE_UNFINISHED;
        return bracket;
    }
    if (needs_gate)
        bracket->gate->open = (uint64_t)bracket->queued_ns;
    kt_instruments_give_gate(&context->instruments, bracket->gate);
    *timing = KERNTAPE_DRIVER_ERROR;
    kt_pool_shelve(pool, bracket);
    return NULL;
}

void kt_timer_close(kt_bracket *bracket, CUstream stream)
{
    if (!bracket->context->marks->end(bracket, stream))
        bracket->timing = KERNTAPE_DRIVER_ERROR;
    bracket->closed_ns = kt_clock_ns();
    /* Sequentially consistent, which also drains the store that told the GPU of the end mark. */
    if (bracket->gate_limit_ns)
        bracket->gate->open = (uint64_t)bracket->closed_ns;
    if (bracket->capture)
        kt_capture_collect(bracket->capture, stream);
}

void kt_timer_submit(kt_pool *pool, kt_bracket *bracket)
{
    bracket->context->unsettled++;
    kt_pool_send(pool, KT_TO_RESOLVER, bracket);
}

int64_t kt_timer_gpu_cost_ns(const kt_bracket *bracket)
{
    const kt_context *context = bracket->context;
    bool gated = bracket->gate_limit_ns || context->marks->gate_is_free;
    int64_t cost_ns =
        gated ? context->calibration.gated_cost_ns : context->calibration.plain_cost_ns;
    return cost_ns ? cost_ns : GUESSED_COST_NS;
}

static void probe(kt_timer *timer, kt_pool *pool, const kt_order *order, uint32_t gate_limit_ns)
{
    kerntape_timing timing;
    kt_bracket *bracket = open_bracket(timer, pool, order, gate_limit_ns, &timing);
    if (!bracket)
        return;
    if (kt_instrument_launch(order->context->instruments.probe, order->stream, false, 0, 0) !=
        CUDA_SUCCESS)
        bracket->purpose = KT_FOR_NOTHING;
    kt_timer_close(bracket, order->stream);
    kt_sampler_pay(order->choice, kt_timer_gpu_cost_ns(bracket));
    kt_timer_submit(pool, bracket);
}

static void calibrate(kt_timer *timer, kt_pool *pool, const kt_order *order)
{
    kt_context *context = order->context;
    for (int i = 0; i < FIRST_PROBES; i++)
        probe(timer, pool, order, SLOW_GATE_LIMIT_NS);
    /* One more gate, held shut meanwhile, gives the next probes a backlog. */
    kt_gate *dam = kt_instruments_take_gate(&context->instruments);
    if (dam) {
        dam->open = 0;
        kt_instrument_launch(context->instruments.gate, order->stream, false, (uintptr_t)dam,
                             SLOW_GATE_LIMIT_NS);
        for (int i = 0; i < FIRST_PROBES; i++)
            probe(timer, pool, order, SLOW_GATE_LIMIT_NS);
        dam->open = (uint64_t)kt_clock_ns();
    }
}

static const kt_marks *choose_marks(const kt_context *context)
{
    const kt_instruments *instruments = &context->instruments;
    if (kt_option.bracket == KT_BRACKET_STAMPS && instruments->gates)
        return &kt_stamps;
    if (kt_option.bracket == KT_BRACKET_EVENTS || kt_option.launches_block ||
        kt_option.connections >= KT_USUAL_CONNECTIONS)
        return &kt_events;
    if (instruments->gates && instruments->programmatic)
        return &kt_stamps;
    if (kt_option.connections > 1)
        return &kt_events;
    kt_remark("device %d has no GPU times: under CUDA_DEVICE_MAX_CONNECTIONS=1 events would end "
              "the overlap of streams, and stamps need compute capability 9.0; "
              "KERNTAPE_BRACKET=events overrides this",
              context->device);
    return NULL;
}

static void prepare(kt_timer *timer, kt_pool *pool, const kt_order *order)
{
    kt_context *context = order->context;
    kt_visit visit;
    if (kt_option.launches_block) {
        kt_remark("launches wait for their kernels (CUDA_LAUNCH_BLOCKING or a profiler), so no "
                  "gate can be used, and GPU times are only upper bounds");
    } else if (kt_driver_enter(context->handle, &visit)) {
        kt_instruments_install(&context->instruments, context->device);
        if (context->instruments.gates)
            kt_calibration_launch_ruler(&context->calibration, &context->instruments,
                                        order->stream);
        kt_driver_leave(&visit);
    }
    context->marks = choose_marks(context);
    if (context->marks && context->instruments.gates)
        calibrate(timer, pool, order);
}

bool kt_timer_prepare(kt_timer *timer, kt_pool *pool, const kt_order *order)
{
    kt_context *context = order->context;
    if (context->prepared)
        return context->marks;
    int64_t start_ns = kt_clock_ns(), none = 0;
    if (atomic_compare_exchange_strong(&context->preparing_since_ns, &none, start_ns)) {
        prepare(timer, pool, order);
        kt_budget_note_cost(kt_clock_since(start_ns));
        context->prepared = true;
    }
    /* One that is stuck in the driver holds up the others once, and not at each launch. */
    while (!context->prepared && kt_nap_before(context->preparing_since_ns + PREPARE_WAIT_NS))
        continue;
    return context->prepared && context->marks;
}

/* A wrong yes costs one timing: the resolver checks that the backlog was real. */
static bool has_backlog(const kt_witness *witness, const kt_order *order)
{
    const kt_bracket *bracket = witness->bracket;
    return bracket && bracket->serial == witness->serial && bracket->stream == order->stream_id &&
           order->context->marks->is_pending(bracket);
}

kt_bracket *kt_timer_open(kt_timer *timer, kt_pool *pool, const kt_order *order,
                          kerntape_timing *timing)
{
    kt_context *context = order->context;
    kt_witness *older = &timer->witnesses[order->stream_id % KT_WITNESSED_STREAMS].older;
    kt_witness *newer = &timer->witnesses[order->stream_id % KT_WITNESSED_STREAMS].newer;
    uint32_t count = order->launches_before;
    bool renew = count - newer->count >= BACKLOG_LAUNCHES;
    if (renew)
        *older = *newer;

    /* In a window a gate would add the very idle time that the window is there to show. */
    bool backlogged = has_backlog(older, order);
    bool outline = order->ungated || order->choice.window;
    bool gated = !outline && context->instruments.gates &&
                 kt_clock_ns() >= context->gateless_until_ns &&
                 (context->marks->gate_is_free || !backlogged);
    uint32_t limit_ns = !gated ? 0 : order->slow ? SLOW_GATE_LIMIT_NS : GATE_LIMIT_NS;
    if (!outline && !order->capture && context->instruments.gates &&
        kt_draw(kt_random(&timer->random), BRACKETS_PER_PROBE))
        probe(timer, pool, order, limit_ns);

    kt_bracket *bracket = open_bracket(timer, pool, order, limit_ns, timing);
    if (bracket)
        bracket->backlogged = backlogged;
    if (bracket && renew)
        *newer = (kt_witness){bracket, bracket->serial, count};
    return bracket;
}
