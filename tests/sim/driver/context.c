#include "context.h"

#include "capture.h"
#include "device.h"
#include "log.h"
#include "settings.h"
#include "timeline.h"

#define STACK_DEPTH 64

struct sim_green {
    struct sim_object object;
    struct sim_context *context;
};

static struct sim_pool contexts = {.noun = "context", .object_size = sizeof(struct sim_context)};
static struct sim_pool greens = {.noun = "green context", .object_size = sizeof(struct sim_green)};
static struct sim_context *primaries[SIM_MAX_DEVICES];
static unsigned long long last_id;

static _Thread_local struct sim_context *stack[STACK_DEPTH];
static _Thread_local size_t depth;

static struct sim_context *top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

/* A thread may be left with a context that another has destroyed. That much is defined. */
static CUresult check_exists(const struct sim_context *context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->active && context->root->active ? CUDA_SUCCESS
                                                    : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_context_check(const struct sim_context *context)
{
    TRY(check_exists(context));
    return context->root->error;
}

CUresult sim_context_current(struct sim_context **context)
{
    *context = top();
    return sim_context_check(*context);
}

static struct sim_context *given_or_current(CUcontext handle)
{
    return handle ? sim_pool_find(&contexts, handle) : top();
}

CUresult sim_context_find(CUcontext handle, struct sim_context **context)
{
    *context = given_or_current(handle);
    return sim_context_check(*context);
}

static struct sim_context *new_context(CUdevice device)
{
    struct sim_context *context = sim_pool_take(&contexts);
    context->root = context;
    context->device = device;
    return context;
}

static void retain(struct sim_context *context)
{
    context->references++;
    if (!context->active)
        context->id = ++last_id;
    context->active = true;
}

static void deactivate(struct sim_context *context)
{
    while (sim_is_busy(context))
        sim_drain(context);
    sim_streams_forget(context);
    sim_events_forget(context);
    sim_modules_forget(context);
    sim_memory_forget(context);
    context->active = false;
    context->error = CUDA_SUCCESS;
}

static void destroy(struct sim_context *context)
{
    deactivate(context);
    if (top() == context)
        depth--;
    sim_pool_give(context);
}

static CUresult find_primary(CUdevice device, struct sim_context **context)
{
    TRY(sim_device_check(device));
    if (!primaries[device])
        primaries[device] = new_context(device);
    *context = primaries[device];
    return CUDA_SUCCESS;
}

CUresult sim_primary_retain(CUcontext *handle, CUdevice device)
{
    struct sim_context *context;
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_primary(device, &context));
    retain(context);
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult sim_primary_release(CUdevice device)
{
    struct sim_context *context;
    TRY(find_primary(device, &context));
    if (context->references == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->references == 0)
        deactivate(context);
    return CUDA_SUCCESS;
}

CUresult sim_primary_reset(CUdevice device)
{
    struct sim_context *context;
    TRY(find_primary(device, &context));
    deactivate(context);
    return CUDA_SUCCESS;
}

CUresult sim_primary_set_flags(CUdevice device, unsigned flags)
{
    struct sim_context *context;
    TRY(find_primary(device, &context));
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult sim_primary_state(CUdevice device, unsigned *flags, int *active)
{
    struct sim_context *context;
    if (!flags || !active)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_primary(device, &context));
    *flags = context->flags;
    *active = context->active;
    return CUDA_SUCCESS;
}

CUresult sim_context_create(CUcontext *handle, unsigned flags, CUdevice device)
{
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_device_check(device));
    struct sim_context *context = new_context(device);
    context->flags = flags;
    retain(context);
    *handle = (CUcontext)context;
    return sim_context_push(*handle);
}

CUresult sim_context_create_v3(CUcontext *handle, CUexecAffinityParam *affinities,
                               int affinity_count, unsigned flags, CUdevice device)
{
    if (affinities && affinity_count > 0)
        return CUDA_ERROR_NOT_SUPPORTED;
    return sim_context_create(handle, flags, device);
}

CUresult sim_context_create_v4(CUcontext *handle, CUctxCreateParams *options, unsigned flags,
                               CUdevice device)
{
    if (!options)
        return sim_context_create(handle, flags, device);
    return sim_context_create_v3(handle, options->execAffinityParams,
                                 options->numExecAffinityParams, flags, device);
}

static bool is_created(const struct sim_context *context)
{
    return context && context->root != primaries[context->device];
}

CUresult sim_context_destroy(CUcontext handle)
{
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_context *context = sim_pool_find(&contexts, handle);
    if (!is_created(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    destroy(context);
    return CUDA_SUCCESS;
}

CUresult sim_context_attach(CUcontext *handle, unsigned flags)
{
    struct sim_context *context;
    if (!handle || flags)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    if (is_created(context))
        retain(context);
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult sim_context_detach(CUcontext handle)
{
    struct sim_context *context = sim_pool_find(&contexts, handle);
    if (!context || context != top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (is_created(context) && --context->references == 0)
        destroy(context);
    return CUDA_SUCCESS;
}

CUresult sim_context_push(CUcontext handle)
{
    struct sim_context *context = sim_pool_find(&contexts, handle);
    if (!context)
        return handle ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_INVALID_VALUE;
    if (depth == STACK_DEPTH)
        sim_abort("%s: more than %d contexts were pushed and not popped", sim_call->name,
                  STACK_DEPTH);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult sim_context_pop(CUcontext *handle)
{
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        *handle = (CUcontext)top();
    depth--;
    return CUDA_SUCCESS;
}

CUresult sim_context_set_current(CUcontext handle)
{
    if (handle && !sim_pool_find(&contexts, handle))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (depth > 0)
        depth--;
    return handle ? sim_context_push(handle) : CUDA_SUCCESS;
}

CUresult sim_context_get_current(CUcontext *handle)
{
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = (CUcontext)top();
    return CUDA_SUCCESS;
}

CUresult sim_context_id(CUcontext handle, unsigned long long *id)
{
    struct sim_context *context = given_or_current(handle);
    if (!id)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_exists(context));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult sim_context_flags(unsigned *flags)
{
    struct sim_context *context;
    if (!flags)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult sim_context_device(CUdevice *device, CUcontext handle)
{
    struct sim_context *context = given_or_current(handle);
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_check(context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult sim_context_device_v1(CUdevice *device)
{
    return sim_context_device(device, NULL);
}

CUresult sim_context_synchronize(CUcontext handle)
{
    struct sim_context *context = given_or_current(handle);
    TRY(sim_context_check(context));
    TRY(sim_capture_check_context(context));
    sim_drain(context);
    sim_log_flush();
    return sim_context_check(context);
}

CUresult sim_context_synchronize_v1(void)
{
    return sim_context_synchronize(NULL);
}

CUresult sim_green_create(CUgreenCtx *handle, CUdevResourceDesc description, CUdevice device,
                          unsigned flags)
{
    struct sim_context *primary;
    if (!handle || !description || flags != CU_GREEN_CTX_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_primary(device, &primary));
    retain(primary);
    struct sim_context *context = new_context(device);
    retain(context);
    context->root = primary;
    context->green = sim_pool_take(&greens);
    context->green->context = context;
    *handle = (CUgreenCtx)context->green;
    return CUDA_SUCCESS;
}

CUresult sim_green_destroy(CUgreenCtx handle)
{
    struct sim_green *green = sim_pool_find(&greens, handle);
    if (!green)
        return CUDA_ERROR_INVALID_VALUE;
    CUdevice device = green->context->device;
    destroy(green->context);
    sim_pool_give(green);
    return sim_primary_release(device);
}

CUresult sim_green_context(CUcontext *context, CUgreenCtx handle)
{
    struct sim_green *green = sim_pool_find(&greens, handle);
    if (!context || !green)
        return CUDA_ERROR_INVALID_VALUE;
    *context = (CUcontext)green->context;
    return CUDA_SUCCESS;
}
