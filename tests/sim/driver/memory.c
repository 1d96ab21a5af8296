#include "memory.h"

#include "context.h"
#include "device.h"
#include "timeline.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ALIGNMENT 256

struct sim_region {
    struct sim_object object;
    struct sim_context *context;
    enum sim_memory_kind kind;
    CUdeviceptr start;
    size_t size;
    bool allocated, of_graph;
    size_t holders;
};

static struct sim_pool regions = {.noun = "allocation", .object_size = sizeof(struct sim_region)};
static void *regions_by_address;

/* Ranges that overlap compare equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct sim_region *a = left, *b = right;
    if (a->start + a->size <= b->start)
        return -1;
    return b->start + b->size <= a->start;
}

static struct sim_region *overlapping(CUdeviceptr start, size_t size)
{
    struct sim_region **found = tfind(&(struct sim_region){.start = start, .size = size},
                                      &regions_by_address, compare_ranges);
    return found ? *found : NULL;
}

enum sim_memory_kind sim_memory_kind(CUdeviceptr start, size_t size)
{
    struct sim_region *region = overlapping(start, size);
    if (!region)
        return SIM_PAGEABLE;
    return start >= region->start && start + size <= region->start + region->size ? region->kind
                                                                                  : SIM_OVERRUN;
}

bool sim_memory_reachable(CUdeviceptr start, size_t size)
{
    enum sim_memory_kind kind = sim_memory_kind(start, size);
    return size == 0 || (kind != SIM_PAGEABLE && kind != SIM_OVERRUN);
}

static void add_region(struct sim_context *context, enum sim_memory_kind kind, void *start,
                       size_t size)
{
    struct sim_region *region = sim_pool_take(&regions);
    region->context = context->root;
    region->kind = kind;
    region->start = (CUdeviceptr)start;
    region->size = size;
    region->allocated = true;
    sim_need(tsearch(region, &regions_by_address, compare_ranges));
}

static void remove_region(struct sim_region *region)
{
    region->allocated = false;
    if (region->holders > 0)
        return;
    tdelete(region, &regions_by_address, compare_ranges);
    if (region->kind == SIM_PINNED)
        munmap((void *)region->start, region->size);
    else if (region->kind == SIM_DEVICE)
        free((void *)region->start);
    sim_pool_give(region);
}

void sim_memory_forget(const struct sim_context *context)
{
    struct sim_region *region;
    for (size_t cursor = 0; (region = sim_pool_next(&regions, &cursor));)
        if (region->context == context)
            remove_region(region);
}

static size_t free_bytes(CUdevice device)
{
    size_t bytes = SIM_MEMORY_BYTES;
    struct sim_region *region;
    for (size_t cursor = 0; (region = sim_pool_next(&regions, &cursor));)
        if (region->kind == SIM_DEVICE && region->context->device == device)
            bytes -= region->size;
    return bytes;
}

/* Pinned memory has pages of its own, so that touching it after its death faults, as on a GPU. */
static bool obtain(void **start, size_t size, enum sim_memory_kind kind)
{
    if (kind == SIM_DEVICE)
        return posix_memalign(start, ALIGNMENT, size) == 0;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED)
        *start = pages;
    return pages != MAP_FAILED;
}

static CUresult allocate(void **start, size_t size, enum sim_memory_kind kind)
{
    struct sim_context *context;
    if (!start || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    if ((kind == SIM_DEVICE && size > free_bytes(context->device)) || !obtain(start, size, kind))
        return CUDA_ERROR_OUT_OF_MEMORY;
    add_region(context, kind, *start, size);
    return CUDA_SUCCESS;
}

/* Waits for the context first, as the real driver does: queued work may still use the memory. */
static CUresult release(CUdeviceptr start, enum sim_memory_kind kind, CUresult if_unknown)
{
    struct sim_region *region = overlapping(start, 1);
    if (region) {
        sim_drain(region->context);
        region = overlapping(start, 1);
    }
    if (!region || region->start != start || region->kind != kind || !region->allocated)
        return if_unknown;
    TRY(sim_context_check(region->context));
    remove_region(region);
    return CUDA_SUCCESS;
}

CUresult sim_region_reserve(struct sim_region **region, CUdeviceptr *start, size_t size)
{
    TRY(sim_memory_allocate(start, size));
    *region = overlapping(*start, 1);
    (*region)->allocated = false;
    (*region)->of_graph = true;
    return CUDA_SUCCESS;
}

CUresult sim_region_find(struct sim_region **region, CUdeviceptr start)
{
    *region = overlapping(start, 1);
    return *region && (*region)->of_graph && (*region)->start == start ? CUDA_SUCCESS
                                                                       : CUDA_ERROR_INVALID_VALUE;
}

void sim_region_hold(struct sim_region *region)
{
    region->holders++;
}

void sim_region_release(struct sim_region *region)
{
    if (--region->holders == 0 && !region->allocated)
        remove_region(region);
}

static void settle_region(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    struct sim_region *region = program->target;
    region->allocated = program->values[0];
    sim_region_release(region);
}

void sim_region_queue(struct sim_region *region, bool allocates, struct sim_queue *queue)
{
    sim_region_hold(region);
    sim_queue_push(queue, &(struct sim_program){
                              .end = settle_region, .target = region, .values = {allocates}});
}

CUresult sim_memory_info(size_t *available, size_t *total)
{
    struct sim_context *context;
    TRY(sim_context_current(&context));
    if (available)
        *available = free_bytes(context->device);
    if (total)
        *total = SIM_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult sim_memory_allocate(CUdeviceptr *pointer, size_t size)
{
    void *start;
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(allocate(&start, size, SIM_DEVICE));
    *pointer = (CUdeviceptr)start;
    return CUDA_SUCCESS;
}

CUresult sim_memory_free(CUdeviceptr pointer)
{
    return pointer ? release(pointer, SIM_DEVICE, CUDA_ERROR_INVALID_VALUE) : CUDA_SUCCESS;
}

CUresult sim_host_allocate(void **pointer, size_t size)
{
    return allocate(pointer, size, SIM_PINNED);
}

CUresult sim_host_allocate_with_flags(void **pointer, size_t size, unsigned flags)
{
    (void)flags; /* with unified addressing, all pinned memory is mapped and portable */
    return sim_host_allocate(pointer, size);
}

CUresult sim_host_free(void *pointer)
{
    return pointer ? release((CUdeviceptr)pointer, SIM_PINNED, CUDA_ERROR_INVALID_VALUE)
                   : CUDA_SUCCESS;
}

CUresult sim_host_register(void *pointer, size_t size, unsigned flags)
{
    (void)flags;
    struct sim_context *context;
    if (!pointer || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(sim_context_current(&context));
    if (overlapping((CUdeviceptr)pointer, size))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add_region(context, SIM_REGISTERED, pointer, size);
    return CUDA_SUCCESS;
}

CUresult sim_host_unregister(void *pointer)
{
    return release((CUdeviceptr)pointer, SIM_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult sim_host_device_pointer(CUdeviceptr *device_pointer, void *pointer, unsigned flags)
{
    struct sim_context *context;
    TRY(sim_context_current(&context));
    enum sim_memory_kind kind = sim_memory_kind((CUdeviceptr)pointer, 1);
    if (!device_pointer || flags || (kind != SIM_PINNED && kind != SIM_REGISTERED))
        return CUDA_ERROR_INVALID_VALUE;
    *device_pointer = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}
