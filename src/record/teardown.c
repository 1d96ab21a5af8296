#include "record/teardown.h"

#include <errno.h>

#include "record/clock.h"
#include "record/kernels.h"
#include "record/recorder.h"
#include "record/resolver.h"
#include "record/sampler.h"
#include "record/streams.h"

/* How long kernels that are still running get to finish. Destroying a context waits for them
 * anyway, and exit does not. */
#define DESTROY_GRACE_NS KT_SECOND
#define EXIT_GRACE_NS (100 * KT_MILLISECOND)
/* How long the resolver gets for a round, should it be stuck in the driver. */
#define ROUND_WAIT_NS KT_SECOND

/* Waits for one round at least, and for more until the GPU has finished or the grace has passed. */
static void settle(const kt_context *context, int64_t grace_ends_ns, int64_t deadline_ns)
{
    while (context->unsettled && !context->holds && kt_worker_sync(&kt_resolver, deadline_ns) &&
           context->unsettled && kt_nap_before(grace_ends_ns))
        continue;
}

enum { NO_DEVICE = -2, EVERY_DEVICE = -1 };

/* Holds the context `doomed`, and those of `device`, whose primary one ends if that is `certain`.
 */
static void begin(kt_teardown *teardown, CUcontext doomed, CUdevice device, bool certain)
{
    teardown->count = 0;
    teardown->unsure = false;
    if (!kt_recorder_has_run())
        return;
    int job_errno = errno;
    int64_t start_ns = kt_clock_ns(), deadline_ns = start_ns + DESTROY_GRACE_NS + ROUND_WAIT_NS;
    kt_streams_forget();
    for (kt_context *context = kt_contexts_first();
         context && teardown->count < KT_TEARDOWN_CONTEXTS; context = context->next) {
        if (context->handle != doomed && context->device != device && device != EVERY_DEVICE)
            continue;
        bool dies = context->handle == doomed;
        settle(context, start_ns + (dies || certain ? DESTROY_GRACE_NS : 0), deadline_ns);
        kt_context_hold(context, deadline_ns);
        teardown->held[teardown->count].context = context;
        teardown->held[teardown->count++].doomed = dies;
    }
    errno = job_errno;
}

void kt_teardown_context(kt_teardown *teardown, CUcontext handle)
{
    begin(teardown, handle, NO_DEVICE, false);
}

/* It may hold the last reference to a primary context. */
void kt_teardown_green_context(kt_teardown *teardown, CUgreenCtx handle)
{
    CUcontext context = NULL;
    bool unsure = handle && kt_recorder_has_run() &&
                  kt_cuda.context_of_green(&context, handle) != CUDA_SUCCESS;
    begin(teardown, context, EVERY_DEVICE, false);
    teardown->unsure = unsure;
}

void kt_teardown_device(kt_teardown *teardown, CUdevice device, bool certain)
{
    begin(teardown, NULL, device < 0 ? NO_DEVICE : device, certain);
}

/* A primary context's handle outlives it, so it is safe to ask about. */
static bool survived(const kt_context *context)
{
    unsigned long long id;
    return kt_cuda.context_id(context->handle, &id) == CUDA_SUCCESS && id == context->id;
}

CUresult kt_teardown_end(kt_teardown *teardown, CUresult result)
{
    for (size_t i = 0; i < teardown->count; i++) {
        kt_context *context = teardown->held[i].context;
        if (teardown->held[i].doomed || (teardown->unsure && result == CUDA_SUCCESS) ||
            !survived(context)) {
            kt_context_bury(context);
            kt_streams_forget();
            kt_kernels_forget();
        }
        kt_context_release(context);
    }
    return result;
}

void kt_teardown_process(void)
{
    kt_sampler_stop();
    int64_t grace_ends_ns = kt_clock_ns() + EXIT_GRACE_NS;
    for (kt_context *context = kt_contexts_first(); context; context = context->next) {
        if (context->holds)
            continue;
        settle(context, grace_ends_ns, grace_ends_ns + ROUND_WAIT_NS);
        kt_context_hold(context, grace_ends_ns + ROUND_WAIT_NS);
    }
}
