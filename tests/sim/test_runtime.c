/* Both stand-in runtimes in one process. Usage: test_runtime LIBCUDART_12 LIBCUDART_13 */
#include "check.h"
#include "runtime.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>

struct runtime {
    void *library;
    const char *version;
    const void *kernel;
};

#define SYMBOL(runtime, type_of, name) \
    ((__typeof__(&(type_of)))dlvsym((runtime)->library, name, (runtime)->version))
#define FUNCTION(runtime, name) SYMBOL(runtime, name, #name)

static const dim3 one = {1, 1, 1};
static uint64_t duration_ns = MS;
static void *arguments[] = {&duration_ns};

static cudaError_t launch(const struct runtime *runtime, const char *name, const void *kernel)
{
    return SYMBOL(runtime, cudaLaunchKernel, name)(kernel, one, one, arguments, 0, NULL);
}

/* Capture shows which stream a launch went to: the legacy stream would invalidate it. */
static void test_per_thread_launches(const struct runtime *runtime,
                                     const cudaLaunchConfig_t *config, bool is_13)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    size_t nodes = 0;
    OK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(runtime, "cudaLaunchKernel_ptsz", runtime->kernel));
    OK(launch(runtime, "cudaLaunchCooperativeKernel_ptsz", runtime->kernel));
    OK(SYMBOL(runtime, cudaLaunchKernelExC, "cudaLaunchKernelExC_ptsz")(config, runtime->kernel,
                                                                        arguments));
    if (is_13)
        OK(launch(runtime, "__cudaLaunchKernel_ptsz", runtime->kernel));
    OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    EQUAL(nodes, 3 + is_13);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(FUNCTION(runtime, cudaGraphLaunch)(executable, NULL));
    OK(SYMBOL(runtime, cudaGraphLaunch, "cudaGraphLaunch_ptsz")(executable, NULL));
}

static void test_runtime(const struct runtime *runtime, const struct runtime *other, bool is_13)
{
    cudaLaunchConfig_t config = {.gridDim = one, .blockDim = one};
    int64_t before_ns = now_ns();
    OK(launch(runtime, "cudaLaunchKernel", runtime->kernel));
    OK(launch(runtime, "cudaLaunchCooperativeKernel", runtime->kernel));
    OK(FUNCTION(runtime, cudaLaunchKernelExC)(&config, runtime->kernel, arguments));
    OK(FUNCTION(runtime, cudaDeviceSynchronize)());
    HOLDS(now_ns() - before_ns >= 3 * MS);
    EQUAL(dlsym(runtime->library, "__cudaLaunchKernel") != NULL, is_13);
    EQUAL(launch(runtime, "cudaLaunchKernel", other->kernel), cudaErrorInvalidDeviceFunction);
    EQUAL(launch(runtime, "cudaLaunchKernel", NULL), cudaErrorInvalidDeviceFunction);
    test_per_thread_launches(runtime, &config, is_13);
    OK(FUNCTION(runtime, cudaDeviceReset)());
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(launch(runtime, "cudaLaunchKernel", runtime->kernel));
}

int main(int argc, char **argv)
{
    struct runtime runtimes[] = {{.version = "libcudart.so.12"}, {.version = "libcudart.so.13"}};
    for (int i = 0; i < 2; i++) {
        runtimes[i].library = argc == 3 ? dlopen(argv[i + 1], RTLD_NOW) : NULL;
        if (!runtimes[i].library) {
            printf("cannot open %s\n", runtimes[i].version);
            return 1;
        }
        runtimes[i].kernel = FUNCTION(&runtimes[i], kt_sim_register)("work");
    }
    test_runtime(&runtimes[0], &runtimes[1], false);
    test_runtime(&runtimes[1], &runtimes[0], true);
    return check_summary();
}
