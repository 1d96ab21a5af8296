#include "record/contexts.h"

#include <pthread.h>
#include <stdlib.h>

#include "record/devices.h"
#include "record/worker.h"

/* The lock is for changing the list. An unlinked context keeps its `next`, so readers need none. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(kt_context *) list;
static kt_context *volatile buried; /* so that a job's leak checker does not report them */

kt_context *kt_contexts_first(void)
{
    return list;
}

static kt_context *find(unsigned long long id)
{
    kt_context *context = list;
    while (context && context->id != id)
        context = context->next;
    return context;
}

static bool device_of(CUcontext handle, CUdevice *device)
{
    kt_visit visit;
    if (!kt_driver_enter(handle, &visit))
        return false;
    bool known = kt_cuda.context_device(device) == CUDA_SUCCESS;
    kt_driver_leave(&visit);
    return known;
}

kt_context *kt_contexts_meet(CUcontext handle)
{
    unsigned long long id;
    if (kt_cuda.context_id(handle, &id) != CUDA_SUCCESS)
        return NULL;
    kt_context *known = find(id);
    CUdevice device;
    if (known || !device_of(handle, &device))
        return known;
    kt_devices_meet(device);

    pthread_mutex_lock(&list_lock);
    known = find(id);
    if (!known && (known = calloc(1, sizeof *known))) {
        known->handle = handle;
        known->id = id;
        known->device = device;
        known->next = list;
        list = known;
    }
    pthread_mutex_unlock(&list_lock);
    return known;
}

void kt_context_bury(kt_context *context)
{
    context->gone = true;
    pthread_mutex_lock(&list_lock);
    _Atomic(kt_context *) *link = &list;
    while (*link && *link != context)
        link = &(*link)->next;
    if (*link) {
        *link = context->next;
        context->next_buried = buried;
        buried = context;
    }
    pthread_mutex_unlock(&list_lock);
}

/* Each side raises its own flag and then reads the other's. Sequential consistency means that at
 * least one of them sees the other. */
bool kt_context_visit(kt_context *context)
{
    context->visited = true;
    if (!kt_context_is_recalled(context))
        return true;
    context->visited = false;
    return false;
}

void kt_context_leave(kt_context *context)
{
    context->visited = false;
}

void kt_context_hold(kt_context *context, int64_t deadline_ns)
{
    context->holds++;
    while (context->visited && kt_nap_before(deadline_ns))
        continue;
}

void kt_context_release(kt_context *context)
{
    context->holds--;
}
