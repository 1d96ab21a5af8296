#include "record/errand.h"

#include <errno.h>

#include "record/launch.h"
#include "record/measure.h"

bool kt_errand_is_wanted(void)
{
    if (!kt_launch_is_wanted())
        return false;
    if (kt_this_lane)
        return true;
    int job_errno = errno;
    if (!kt_thread_lane() && kt_recorder_misses_calls())
        kt_losses_add(&kt_laneless_losses, KERNTAPE_SYNC, kt_clock_ns(), 0);
    errno = job_errno;
    return kt_this_lane;
}

/* The runtime makes a context and loads code inside a launch. */
static void step_inside(kt_errand *errand)
{
    kt_call *call = &kt_this_call;
    if (call->entry)
        kt_call_publish(kt_this_lane);
    errand->outer = *call;
    *call = (kt_call){.settled = call->settled};
}

static void step_outside(const kt_errand *errand)
{
    kt_call *call = &kt_this_call;
    int64_t own_ns = call->own_ns, host_ns = kt_clock_since(call->start_ns) - own_ns;
    kerntape_kind kind = errand->request.kind;
    *call = errand->outer;
    call->own_ns += own_ns;
    if ((kind == KERNTAPE_MODULE || kind == KERNTAPE_CONTEXT) && host_ns >= kt_slow_ns / 4) {
        call->detail.load_ns += host_ns;
        call->detailed = true;
    }
}

void kt_errand_begin(kt_errand *errand, const kt_request *described)
{
    kt_call *call = &kt_this_call;
    kt_request *request = &errand->request;
    *request = *described;
    errand->stack_ns = 0;
    errand->nested = call->runtime_api;
    if (errand->nested)
        step_inside(errand);
    const kt_site_key key =
        kt_errand_key_of(request->api, !request->streamless, request->stream, &request->cargo);
    if (!kt_launch_begin(&key, request->stream, !request->streamless,
                         kt_may_be_timed(request->kind, &request->cargo))) {
        kt_call_start(kt_clock_ns());
        kt_call_begin_errand(request);
    }
    if (!call->entry || !kt_call_waits(request))
        return;
    if (request->kind == KERNTAPE_SYNC) /* it adds nothing to its stream, and spoils no bracket */
        kt_this_lane->call.stream = KERNTAPE_UNKNOWN;
    int job_errno = errno;
    call->own_ns += errand->stack_ns = kt_evidence_stack_before(kt_this_lane, &call->detail);
    call->detailed |= errand->stack_ns != 0;
    errno = job_errno;
}

static bool needs_no_record(kt_lane *lane, const kt_errand *errand, CUresult result)
{
    const kt_entry *entry = kt_this_call.entry;
    if (result == CUDA_ERROR_DEINITIALIZED) /* the runtime tidies up after the driver has ended */
        return true;
    if (entry->host_ns >= kt_slow_ns)
        return false;
    if (errand->request.kind != KERNTAPE_POLL)
        return errand->request.only_if_slow;
    return (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) &&
           kt_polls_add(&lane->polls[errand->request.poll], errand->request.api, lane->thread.tid,
                        entry->start_ns, kt_max(0, entry->host_ns));
}

static void finish(kt_lane *lane, const kt_errand *errand, CUresult result)
{
    kt_call *call = &kt_this_call;
    if (call->bracket)
        kt_measure_close(&errand->request, result);
    kt_call_stop(lane);
    call->entry->result = (uint16_t)result;
    int64_t stream = atomic_load_explicit(&lane->call.stream, memory_order_relaxed); /* ours */
    if (stream >= 0)
        kt_traffic_add((uint64_t)stream);
    kt_evidence_pay_for_wait(errand->stack_ns, call->entry->host_ns);
    if (errand->request.kind > KERNTAPE_POLL && call->entry->host_ns >= KT_LONG_GAP_NS) {
        lane->workless_ns += call->entry->host_ns; /* an allocation or a load */
        lane->review_ns = 0;
    }
    if (!needs_no_record(lane, errand, result)) {
        kt_call_send(lane);
        return;
    }
    call->entry = NULL;
    atomic_store_explicit(&lane->call.start_ns, 0, memory_order_release); /* as in kt_call_send */
    if (call->detailed)
        kt_call_drop_detail();
}

CUresult kt_errand_end(kt_errand *errand, CUresult result)
{
    kt_this_call.in_driver = false;
    if (kt_this_call.entry)
        finish(kt_this_lane, errand, result);
    if (errand->nested)
        step_outside(errand);
    return result;
}

kerntape_memory kt_errand_memory_at(uintptr_t pointer, int64_t *bytes)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0, managed = 0;
    size_t size = 0;
    int job_errno = errno;
    /* Unlike the call for one attribute, this one succeeds for memory that CUDA does not know. */
    CUresult result = kt_cuda.pointer_attributes(bytes ? 3 : 2, asked,
                                                 (void *[]){&type, &managed, &size}, pointer);
    errno = job_errno;
    if (bytes)
        *bytes = size ? (int64_t)size : KERNTAPE_UNKNOWN;
    return result != CUDA_SUCCESS         ? KERNTAPE_MEMORY_UNKNOWN
           : managed                      ? KERNTAPE_MEMORY_MANAGED
           : type == CU_MEMORYTYPE_DEVICE ? KERNTAPE_MEMORY_DEVICE
           : type == CU_MEMORYTYPE_HOST   ? KERNTAPE_MEMORY_PINNED
                                          : KERNTAPE_MEMORY_PAGEABLE;
}
