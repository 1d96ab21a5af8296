/* A stand-in for libcudart.so.RUNTIME_MAJOR, with launches and little else. It reaches the driver
 * as the real one does: by dlopen, one dlsym, and cuGetProcAddress for the rest. */
#pragma GCC visibility push(default)
#include "runtime.h"
#pragma GCC visibility pop

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <driver_types.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define MAX_KERNELS 4096

enum default_stream { LEGACY, PER_THREAD };

/* Each function, and the version at which it is asked for. */
#define DRIVER_FUNCTIONS(X)             \
    X(cuInit, 2000)                     \
    X(cuCtxGetCurrent, 4000)            \
    X(cuCtxSetCurrent, 4000)            \
    X(cuCtxSynchronize, 2000)           \
    X(cuDevicePrimaryCtxRetain, 7000)   \
    X(cuDevicePrimaryCtxRelease, 11000) \
    X(cuDevicePrimaryCtxReset, 11000)   \
    X(cuLibraryLoadData, 12000)         \
    X(cuLibraryGetKernel, 12000)        \
    X(cuLaunchKernel, 4000)             \
    X(cuLaunchKernelEx, 11060)          \
    X(cuLaunchCooperativeKernel, 9000)  \
    X(cuGraphLaunch, 10000)

static struct driver {
#define DECLARE(name, version) PFN_##name##_v##version name;
    DRIVER_FUNCTIONS(DECLARE)
} drivers[2];
static const struct driver *const driver = &drivers[LEGACY];
static cudaError_t connection = cudaErrorInsufficientDriver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primary; /* of device 0, while this runtime holds a reference */
static CUlibrary library;
static size_t kernel_count;
static struct kernel {
    char *name;
    CUkernel handle;
} kernels[MAX_KERNELS];

/* The runtime's codes equal the driver's for every error that the simulator gives. */
#define TRY(call)                                  \
    do {                                           \
        cudaError_t failure = (cudaError_t)(call); \
        if (failure != cudaSuccess)                \
            return failure;                        \
    } while (0)

static bool find(PFN_cuGetProcAddress_v12000 lookup, const char *name, int version,
                 enum default_stream stream, void *address)
{
    cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT;
    if (stream == PER_THREAD) {
        flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        version = version < 7000 ? 7000 : version;
    }
    return lookup(name, address, version, flags, NULL) == CUDA_SUCCESS && *(void **)address;
}

static void connect_driver(void)
{
    void *libcuda = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 lookup = libcuda ? dlsym(libcuda, "cuGetProcAddress_v2") : NULL;
    bool found = lookup && find(lookup, "cuGetProcAddress", RUNTIME_MAJOR * 1000, LEGACY, &lookup);
    for (enum default_stream stream = LEGACY; stream <= PER_THREAD; stream++) {
#define FIND(name, version) \
    found = found && find(lookup, #name, version, stream, &drivers[stream].name);
        DRIVER_FUNCTIONS(FIND)
    }
    if (found)
        connection = (cudaError_t)driver->cuInit(0);
}

/* Gives the thread a context, unless it has made one current itself. */
static cudaError_t enter(void)
{
    static pthread_once_t connected = PTHREAD_ONCE_INIT;
    pthread_once(&connected, connect_driver);
    TRY(connection);
    CUcontext current;
    TRY(driver->cuCtxGetCurrent(&current));
    pthread_mutex_lock(&lock);
    CUresult result = primary ? CUDA_SUCCESS : driver->cuDevicePrimaryCtxRetain(&primary, 0);
    if (result == CUDA_SUCCESS && !current)
        result = driver->cuCtxSetCurrent(primary);
    pthread_mutex_unlock(&lock);
    return (cudaError_t)result;
}

const void *kt_sim_register(const char *name)
{
    pthread_mutex_lock(&lock);
    struct kernel *kernel = kernel_count < MAX_KERNELS ? &kernels[kernel_count] : NULL;
    if (kernel && (kernel->name = strdup(name)))
        kernel_count++;
    pthread_mutex_unlock(&lock);
    return kernel;
}

static cudaError_t load(struct kernel *kernel)
{
    if (!library)
        TRY(driver->cuLibraryLoadData(&library, "", NULL, NULL, 0, NULL, NULL, 0));
    if (!kernel->handle)
        TRY(driver->cuLibraryGetKernel(&kernel->handle, library, kernel->name));
    return cudaSuccess;
}

static cudaError_t prepare(const void *registered, CUfunction *function)
{
    size_t index = ((uintptr_t)registered - (uintptr_t)kernels) / sizeof *kernels;
    if (index >= MAX_KERNELS || !kernels[index].name)
        return cudaErrorInvalidDeviceFunction;
    TRY(enter());
    pthread_mutex_lock(&lock);
    cudaError_t result = load(&kernels[index]);
    *function = (CUfunction)kernels[index].handle;
    pthread_mutex_unlock(&lock);
    return result;
}

static cudaError_t launch(const struct driver *through, bool cooperative, const void *kernel,
                          dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                          cudaStream_t stream)
{
    CUfunction function;
    TRY(prepare(kernel, &function));
    if (cooperative)
        return (cudaError_t)through->cuLaunchCooperativeKernel(
            function, grid.x, grid.y, grid.z, block.x, block.y, block.z, (unsigned)shared_bytes,
            stream, arguments);
    return (cudaError_t)through->cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                                block.z, (unsigned)shared_bytes, stream, arguments,
                                                NULL);
}

static cudaError_t launch_configured(const struct driver *through, const cudaLaunchConfig_t *config,
                                     const void *kernel, void **arguments)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute),
                   "attributes pass unchanged");
    CUfunction function;
    if (!config)
        return cudaErrorInvalidValue;
    TRY(prepare(kernel, &function));
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig translated = {grid.x,
                                 grid.y,
                                 grid.z,
                                 block.x,
                                 block.y,
                                 block.z,
                                 (unsigned)config->dynamicSmemBytes,
                                 config->stream,
                                 (CUlaunchAttribute *)config->attrs,
                                 config->numAttrs};
    return (cudaError_t)through->cuLaunchKernelEx(&translated, function, arguments, NULL);
}

#define DEFINE_LAUNCH(name, through, cooperative)                                        \
    EXPORT cudaError_t name(const void *kernel, dim3 grid, dim3 block, void **arguments, \
                            size_t shared_bytes, cudaStream_t stream)                    \
    {                                                                                    \
        return launch(&drivers[through], cooperative, kernel, grid, block, arguments,    \
                      shared_bytes, stream);                                             \
    }

#define DEFINE_LAUNCHES(suffix, through)                                                   \
    DEFINE_LAUNCH(cudaLaunchKernel##suffix, through, false)                                \
    DEFINE_LAUNCH(cudaLaunchCooperativeKernel##suffix, through, true)                      \
    EXPORT cudaError_t cudaLaunchKernelExC##suffix(const cudaLaunchConfig_t *config,       \
                                                   const void *kernel, void **arguments)   \
    {                                                                                      \
        return launch_configured(&drivers[through], config, kernel, arguments);            \
    }                                                                                      \
    EXPORT cudaError_t cudaGraphLaunch##suffix(cudaGraphExec_t graph, cudaStream_t stream) \
    {                                                                                      \
        TRY(enter());                                                                      \
        return (cudaError_t)drivers[through].cuGraphLaunch(graph, stream);                 \
    }

DEFINE_LAUNCHES(, LEGACY)
DEFINE_LAUNCHES(_ptsz, PER_THREAD)
#if RUNTIME_MAJOR >= 13
DEFINE_LAUNCH(__cudaLaunchKernel, LEGACY, false)
DEFINE_LAUNCH(__cudaLaunchKernel_ptsz, PER_THREAD, false)
#endif

EXPORT cudaError_t cudaDeviceSynchronize(void)
{
    TRY(enter());
    return (cudaError_t)driver->cuCtxSynchronize();
}

EXPORT cudaError_t cudaDeviceReset(void)
{
    TRY(enter());
    pthread_mutex_lock(&lock);
    CUresult result = driver->cuDevicePrimaryCtxReset(0);
    if (result == CUDA_SUCCESS && primary) {
        primary = NULL;
        result = driver->cuDevicePrimaryCtxRelease(0);
    }
    pthread_mutex_unlock(&lock);
    return (cudaError_t)result;
}
