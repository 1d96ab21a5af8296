/* The scripted job's verb that counts the recorder's live events, on the simulator or a GPU. */
#include <cudaTypedefs.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "drive.h"
#include "swap.h"

static PFN_cuEventCreate_v2000 real_create;
static PFN_cuEventDestroy_v4000 real_destroy;
static atomic_long live;

static CUresult create(CUevent *event, unsigned flags)
{
    CUresult result = real_create(event, flags);
    live += result == CUDA_SUCCESS;
    return result;
}

static CUresult destroy(CUevent event)
{
    CUresult result = real_destroy(event);
    live -= result == CUDA_SUCCESS;
    return result;
}

static void *intercept(const char *name, int version, void *ours)
{
    void *real = NULL;
    TRY(cuGetProcAddress(name, &real, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL));
    if (!real || !swap_in_recorder(real, ours)) {
        fprintf(stderr, "no recorder holds a pointer to %s\n", name);
        exit(2);
    }
    return real;
}

void print_live_events(char **a)
{
    (void)a;
    if (!real_create) {
        real_create = (PFN_cuEventCreate_v2000)intercept("cuEventCreate", 2000, create);
        real_destroy = (PFN_cuEventDestroy_v4000)intercept("cuEventDestroy", 4000, destroy);
    }
    printf("events %ld\n", live);
}
