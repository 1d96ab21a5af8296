/* A short job that makes the recorder use nearly every call that it has. It prints each call that
 * fails, its data and its thread's state, and no two of its kernels overlap: so all of that can be
 * held against a run without the library.
 *
 * With an argument, another thread does the same first, under other names and in silence. The job
 * begins once the file of that name is there. If the other thread ends first, the status is 3.
 */
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "../sim/spin.h"

#define SAY(...) (void)(is_rival || printf(__VA_ARGS__))
#define TRY(call)                                         \
    do {                                                  \
        CUresult result_ = (call);                        \
        if (result_ != CUDA_SUCCESS)                      \
            SAY("line %d: %d\n", __LINE__, (int)result_); \
    } while (0)

enum { WORDS = 1024, BYTES = WORDS * 4, US = 1000, MS = 1000000 };

static _Thread_local bool is_rival;
static _Thread_local int launches;
static _Thread_local CUcontext primary;
static _Thread_local CUmodule module;
static _Thread_local CUstream streams[2];
static _Thread_local CUdeviceptr buffers[2];
static _Thread_local uint32_t *host;
static _Atomic(CUstream) rivals_stream; /* in which it captures */

static const char *own(const char *name)
{
    static _Thread_local char text[64];
    snprintf(text, sizeof text, "%s%s", is_rival ? "rival_" : "", name);
    return text;
}

static CUfunction kernel_in(CUmodule where, const char *name)
{
    CUfunction function = NULL;
    TRY(cuModuleGetFunction(&function, where, own(name)));
    return function;
}

static CUfunction kernel(const char *name)
{
    return kernel_in(module, name);
}

static void run(CUfunction function, CUstream stream, uint64_t ns)
{
    TRY(spin(function, stream, ns));
    launches++;
}

/* In turn on two streams, so that only the graph itself keeps its launches apart. */
static void replay(CUgraphExec executable, int count)
{
    for (int i = 0; i < count; i++, launches++)
        TRY(cuGraphLaunch(executable, streams[i % 2]));
    TRY(cuCtxSynchronize());
}

static void tell_state(const char *part)
{
    CUcontext current = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    TRY(cuCtxPopCurrent(&current));
    CUcontext below = NULL;
    TRY(cuCtxGetCurrent(&below));
    TRY(cuCtxPushCurrent(current));
    TRY(cuThreadExchangeStreamCaptureMode(&mode));
    TRY(cuCtxSynchronize());
    TRY(cuMemcpyDtoH(host, buffers[1], BYTES));
    SAY("%s: context %d %d, mode %d, data %u %u\n", part, current == primary, !below, (int)mode,
        host[0], host[WORDS - 1]);
}

static void use_streams(void)
{
    CUlibrary library;
    CUkernel of_library = NULL;
    TRY(cuLibraryLoadData(&library, PTX_HEADER, NULL, NULL, 0, NULL, NULL, 0));
    TRY(cuLibraryGetKernel(&of_library, library, own("of_library")));
    run(kernel("legacy"), NULL, US);
    TRY(cuCtxSynchronize());
    usleep(11000); /* so that progress marks are due */
    run(kernel("overdue"), streams[0], (uint64_t)300 * MS);
    for (int i = 0; i < 70; i++)
        run(kernel("queued"), streams[0], US);
    run((CUfunction)of_library, streams[0], US);
    run(kernel("probed"), streams[0], US);
    for (uint32_t i = 0; i < WORDS; i++)
        host[i] = i + 1;
    TRY(cuMemcpyHtoDAsync(buffers[0], host, BYTES, streams[0]));
    TRY(cuMemcpyDtoDAsync(buffers[1], buffers[0], BYTES, streams[0]));
    TRY(cuMemsetD32Async(buffers[1], 7, WORDS / 2, streams[0]));
    TRY(cuStreamSynchronize(streams[0]));
    TRY(cuLibraryUnload(library));
}

static CUgraph capture(const char *name, uint64_t ns)
{
    CUgraph graph = NULL;
    if (is_rival)
        rivals_stream = streams[0];
    /* Only a relaxed capture can be ended by another thread. */
    TRY(cuStreamBeginCapture(streams[0], is_rival ? CU_STREAM_CAPTURE_MODE_RELAXED
                                                  : CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(spin(kernel(name), streams[0], ns));
    run(kernel(ns % 2 ? "beside_one_capture" : "beside_another"), streams[1], US);
    TRY(spin(kernel("last"), streams[0], ns));
    TRY(cuStreamEndCapture(streams[0], &graph));
    TRY(cuCtxSynchronize());
    return graph;
}

static void use_captured_graph(void)
{
    CUgraph graph = capture("first", MS), newer = capture("updated", MS + 1);
    CUgraphExec executable = NULL;
    CUgraphExecUpdateResultInfo report;
    TRY(cuGraphInstantiate(&executable, graph, 0));
    replay(executable, 4);
    TRY(cuGraphExecUpdate(executable, newer, &report));
    replay(executable, 4);
    TRY(cuGraphExecDestroy(executable));
    TRY(cuGraphDestroy(graph));
    TRY(cuGraphDestroy(newer));
}

static CUDA_KERNEL_NODE_PARAMS kernel_node(const char *name)
{
    static uint64_t ns = MS;
    static void *arguments[] = {&ns};
    return (CUDA_KERNEL_NODE_PARAMS){kernel(name), 1,    1,    1,   1, 1, 1, 0,
                                     arguments,    NULL, NULL, NULL};
}

static CUgraph child_of(const char *name)
{
    CUgraph child = NULL;
    CUgraphNode node;
    const CUDA_KERNEL_NODE_PARAMS parameters = kernel_node(name);
    TRY(cuGraphCreate(&child, 0));
    TRY(cuGraphAddKernelNode(&node, child, NULL, 0, &parameters));
    return child;
}

static void use_changed_graph(void)
{
    enum { FILL, KERNEL, CHILD, COPY, GENERIC, DISABLED, NODES };
    CUgraphNode nodes[NODES];
    CUgraph graph = NULL, child = child_of("old_child"), new_child = child_of("child");
    CUgraphExec executable = NULL;
    CUDA_KERNEL_NODE_PARAMS old = kernel_node("old"), set = kernel_node("set");
    CUDA_MEMSET_NODE_PARAMS fill = {buffers[0], 0, 11, 4, WORDS, 1};
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = buffers[0],
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = buffers[1],
                          .WidthInBytes = BYTES / 2,
                          .Height = 1,
                          .Depth = 1};
    TRY(cuGraphCreate(&graph, 0));
    TRY(cuGraphAddMemsetNode(&nodes[FILL], graph, NULL, 0, &fill, primary));
    TRY(cuGraphAddKernelNode(&nodes[KERNEL], graph, &nodes[FILL], 1, &old));
    TRY(cuGraphAddChildGraphNode(&nodes[CHILD], graph, &nodes[KERNEL], 1, child));
    TRY(cuGraphAddMemcpyNode(&nodes[COPY], graph, &nodes[CHILD], 1, &copy, primary));
    TRY(cuGraphAddKernelNode(&nodes[GENERIC], graph, &nodes[COPY], 1, &old));
    TRY(cuGraphAddKernelNode(&nodes[DISABLED], graph, &nodes[GENERIC], 1, &old));
    TRY(cuGraphInstantiate(&executable, graph, 0));

    fill.value = 13;
    copy.WidthInBytes = BYTES;
    CUgraphNodeParams generic_fill = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                                      .memset = {buffers[0], 0, 17, 4, WORDS, 1, primary}};
    TRY(cuGraphExecKernelNodeSetParams(executable, nodes[KERNEL], &set));
    TRY(cuGraphExecChildGraphNodeSetParams(executable, nodes[CHILD], new_child));
    TRY(cuGraphExecMemcpyNodeSetParams(executable, nodes[COPY], &copy, primary));
    TRY(cuGraphExecMemsetNodeSetParams(executable, nodes[FILL], &fill, primary));
    TRY(cuGraphNodeSetEnabled(executable, nodes[DISABLED], 0));
    replay(executable, 2);
    tell_state("setters");
    TRY(cuGraphExecNodeSetParams(executable, nodes[FILL], &generic_fill));
    replay(executable, 2);
    TRY(cuGraphExecDestroy(executable));
    TRY(cuGraphDestroy(graph));
    TRY(cuGraphDestroy(child));
    TRY(cuGraphDestroy(new_child));
}

/* It is not current for its launches, and ends before their brackets have been read. */
static void use_another_context(void)
{
    CUcontext context = NULL;
    CUmodule its_module = NULL;
    CUstream stream = NULL;
    TRY(cuDevicePrimaryCtxRetain(&context, is_rival ? 2 : 1));
    TRY(cuCtxPushCurrent(context));
    TRY(cuModuleLoadData(&its_module, PTX_HEADER));
    TRY(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUfunction function = kernel_in(its_module, "elsewhere");
    TRY(cuCtxPopCurrent(&context));
    for (int i = 0; i < 3; i++)
        run(function, stream, US);
    TRY(cuStreamSynchronize(stream));
    TRY(cuDevicePrimaryCtxRelease(is_rival ? 2 : 1));
}

static void use_green_context(void)
{
    CUdevResource sms;
    CUdevResourceDesc description;
    CUgreenCtx green = NULL;
    CUcontext context = NULL;
    if (cuDeviceGetDevResource(0, &sms, CU_DEV_RESOURCE_TYPE_SM) != CUDA_SUCCESS)
        return;
    TRY(cuDevResourceGenerateDesc(&description, &sms, 1));
    TRY(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    TRY(cuCtxFromGreenCtx(&context, green));
    TRY(cuCtxPushCurrent(context));
    run(kernel("green"), NULL, US);
    TRY(cuCtxSynchronize());
    TRY(cuCtxPopCurrent(&context));
    TRY(cuGreenCtxDestroy(green));
}

static void work(void)
{
    TRY(cuDevicePrimaryCtxRetain(&primary, 0));
    TRY(cuCtxSetCurrent(primary));
    TRY(cuModuleLoadData(&module, PTX_HEADER));
    TRY(cuMemHostAlloc((void **)&host, BYTES, 0));
    for (size_t i = 0; i < 2; i++) {
        TRY(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
        TRY(cuMemAlloc(&buffers[i], BYTES));
    }
#define PART(part) (part(), tell_state(#part))
    PART(use_streams);
    PART(use_captured_graph);
    PART(use_changed_graph);
    PART(use_another_context);
    PART(use_green_context);
    SAY("%d launches\n", launches);
}

static atomic_bool rival_has_ended;

static void *rival(void *unused)
{
    is_rival = true;
    work();
    rival_has_ended = true;
    return unused;
}

/* With or without the library, a context cannot be synchronised while a stream of it captures. */
static void end_any_capture_of_the_rival(void)
{
    CUgraph graph = NULL;
    if (rivals_stream && cuStreamEndCapture(rivals_stream, &graph) == CUDA_SUCCESS)
        TRY(cuGraphDestroy(graph));
}

int main(int argc, char **argv)
{
    TRY(cuInit(0));
    pthread_t thread;
    if (argc > 1 && (pthread_create(&thread, NULL, rival, NULL) || pthread_detach(thread)))
        return 2;
    for (; argc > 1 && access(argv[1], F_OK) != 0; usleep(10000))
        if (rival_has_ended)
            return 3;
    end_any_capture_of_the_rival();
    work();
    return 0;
}
