/* The call that a thread is inside, and the long way: that of a launch or an errand that is new or
 * is timed, and of every graph and collective. errno is kept. */
#ifndef KT_RECORD_CALL_H
#define KT_RECORD_CALL_H

#include "record/evidence.h"
#include "record/options.h"
#include "record/recorder.h"
#include "record/thread.h"

typedef struct {
    const char *api;
    CUstream stream; /* 0 is the legacy stream: a per-thread variant says CU_STREAM_PER_THREAD */
    CUfunction function;
    union {
        kt_shape shape;
        kt_cargo cargo;
    };
    kerntape_kind kind;

    bool programmatic;          /* it may start before the kernel ahead of it has ended */
    struct kt_capture *capture; /* of its blocks; set by kt_call_begin */

    /* For errands. */
    bool streamless;
    bool only_if_slow; /* a lookup, which matters only if it had to load something */
    kt_poll_kind poll;

    /* For kt_replay. */
    bool captured, bracketed; /* these two and the context are set by kt_call_begin */
    uint32_t graph;
    kt_context *context;
    uint64_t batch;
    struct kt_listing *listing;
    struct kt_copy *copy; /* at the beginning, one that is to run; at the end, one that did */
} kt_request;

typedef struct {
    kt_entry *entry;         /* reserved, and not yet published */
    kt_bracket *bracket;     /* that entry's */
    const char *runtime_api; /* the runtime call that we are inside */
    int64_t start_ns;        /* of the outermost call */
    int64_t own_ns;
    bool in_driver; /* another interposer may lead one launch through our hooks twice */
    bool reached_driver;
    bool settled;  /* it has made a launch, if only while the recorder was paused */
    bool detailed; /* the rest is not all zeros */
    kt_stack_reason stack_reason;
    kt_detail detail;
} kt_call;

extern KT_THREAD_LOCAL kt_call kt_this_call;

/* Whether the host waits for the stream, so that a stack taken first costs nothing. */
KT_INLINE bool kt_call_waits(const kt_request *request)
{
    return request->kind == KERNTAPE_SYNC ||
           ((request->kind == KERNTAPE_COPY || request->kind == KERNTAPE_FILL) &&
            request->cargo.blocks);
}

/* Round a driver call. Call the second only if the first gave true. */
bool kt_call_begin(kt_request *request);
void kt_call_end(const kt_request *request, CUresult result);

/* The same for an errand, on a thread that has a lane and has called kt_call_start. */
void kt_call_begin_errand(kt_request *request);

/* Records a call that has returned, and for which nothing was begun. `detail` may be NULL. */
void kt_call_note(const kt_site *site, int64_t start_ns, int64_t host_ns, const kt_detail *detail);

/* The runtime refused the launch by itself, and the job should find that on the tape too. */
void kt_call_refused(kerntape_kind kind);

/* Now and then the short way times itself, from `start_ns`, for the tape's estimate of our cost. */
enum { KT_LAUNCHES_PER_COST_CHECK = 1024 };
KT_COLD void kt_call_note_cost(int64_t start_ns, bool is_launch);

KT_INLINE bool kt_checks_cost(uint64_t random)
{
    return (random >> 22) % KT_LAUNCHES_PER_COST_CHECK == 0;
}

/* The time since the thread's last call. A pause is no gap. */
KT_INLINE int64_t kt_call_gap_ns(const kt_lane *lane, int64_t now_ns)
{
    return now_ns -
           kt_max(lane->ended_ns, atomic_load_explicit(&kt_resumed_ns, memory_order_relaxed));
}

KT_INLINE void kt_call_start(int64_t now_ns)
{
    kt_this_call.start_ns = now_ns;
    kt_this_call.own_ns = 0;
}

KT_INLINE void kt_call_fill(kt_lane *lane, kt_entry *entry, const kt_known_site *site)
{
    uint16_t slot = (uint16_t)(site - lane->sites);
    int64_t start_ns = kt_this_call.start_ns;
    *entry = (kt_entry){.start_ns = start_ns, .slot = slot, .timing = KERNTAPE_NOT_SAMPLED};
    kt_this_call.entry = entry;
    /* Release: whoever sees one of these also sees that the call before has ended. */
    atomic_store_explicit(&lane->call.slot, slot, memory_order_release);
    atomic_store_explicit(&lane->call.stream, site->stream, memory_order_release);
    atomic_store_explicit(&lane->call.start_ns, start_ns, memory_order_release);
}

/* Gathers the evidence of a call that is slow or `detailed`, and sends it. */
KT_COLD void kt_call_add_detail(kt_lane *lane);

/* Flushes the tape when a thread first gets an error that ends its context: a job that learns of a
 * fault tends to abort before the next frame. */
KT_COLD void kt_call_failed(int result);

KT_INLINE void kt_call_stop(kt_lane *lane)
{
    kt_call *call = &kt_this_call;
    lane->ended_ns = kt_clock_ns();
    call->entry->host_ns = lane->ended_ns - call->start_ns - call->own_ns;
}

KT_INLINE bool kt_call_was_slow(const kt_lane *lane)
{
    return lane->ended_ns - kt_this_call.start_ns >= kt_slow_ns;
}

/* After kt_call_stop. */
KT_INLINE void kt_call_send(kt_lane *lane)
{
    kt_call *call = &kt_this_call;
    if (KT_UNLIKELY(call->detailed || kt_call_was_slow(lane)))
        kt_call_add_detail(lane);
    call->entry->own_ns = (uint32_t)kt_min(call->own_ns, UINT32_MAX);
    uint16_t result = call->entry->result;
    call->entry = NULL;
    /* Release: another thread's bracket sees our launch counted before it sees the call end. */
    atomic_store_explicit(&lane->call.start_ns, 0, memory_order_release);
    /* The launch goes first, so that the writer has it before its outcome. */
    kt_lane_publish(lane);
    if (KT_UNLIKELY(call->bracket)) {
        kt_timer_submit(&lane->pool, call->bracket);
        call->bracket = NULL;
    }
    if (KT_UNLIKELY(result))
        kt_call_failed(result);
}

KT_INLINE void kt_call_publish(kt_lane *lane)
{
    kt_call_stop(lane);
    kt_call_send(lane);
}

/* Forgets what was gathered for a call that is not to be recorded after all. */
KT_INLINE void kt_call_drop_detail(void)
{
    kt_this_call.detailed = false;
    kt_this_call.stack_reason = KT_NO_STACK;
    kt_this_call.detail = (kt_detail){0};
}

/* The driver call has returned, and has an entry. */
KT_INLINE void kt_call_returned(kt_lane *lane, CUresult result)
{
    kt_this_call.entry->result = (uint16_t)result;
    kt_traffic_add((uint64_t)atomic_load_explicit(&lane->call.stream, memory_order_relaxed));
    if (!kt_this_call.runtime_api)
        kt_call_publish(lane);
}

#endif
