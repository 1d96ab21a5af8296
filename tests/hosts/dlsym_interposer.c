/* Another tool's preload, which takes dlsym over as GPU sharing tools do, and hands out its own
 * cuLaunchKernel. With DLSYM_INTERPOSER=chain it calls the next dlsym, and otherwise glibc's. */
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *name);

static PFN_cuLaunchKernel_v4000 real_launch;
static int calls;

static CUresult launch(CUfunction f, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                       CUstream stream, void **parameters, void **extra)
{
    calls++;
    return real_launch(f, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream,
                       parameters, extra);
}

/* A sanitizer's runtime calls this before it is ready, and has its own strcmp and getenv. */
static int same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static dlsym_function *next;

__attribute__((constructor)) static void choose_next(void)
{
    dlsym_function *glibcs = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    const char *manner = getenv("DLSYM_INTERPOSER");
    next = manner && same(manner, "chain") ? (dlsym_function *)glibcs(RTLD_NEXT, "dlsym") : glibcs;
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    dlsym_function *find = next ? next : (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || !same(name, "cuLaunchKernel"))
        return find(handle, name); /* a jump, which keeps the caller's scope */
    real_launch = (PFN_cuLaunchKernel_v4000)find(handle, name);
    return real_launch ? (void *)launch : NULL;
}

__attribute__((destructor)) static void report(void)
{
    printf("interposed %d\n", calls);
}
