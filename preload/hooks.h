/* The one table of everything that we interpose in CUDA. Each line gives a function's wrappers
 * and its place at all three doors: linked symbols, dlsym and cuGetProcAddress.
 *
 * HOOK(library, symbol, name, since, until, stream, SIGNATURE, handler)
 *   name, since, until  how cuGetProcAddress is asked for it: since <= version < until
 *   stream              what stream 0 means: LEGACY or PER_THREAD; ANY if it has no such twin
 *   SIGNATURE           KT_SIGNATURE_PARAMETERS and KT_SIGNATURE_ARGUMENTS below
 *   handler             takes the hook, the real function and the arguments; see handlers.h
 */
#ifndef KT_PRELOAD_HOOKS_H
#define KT_PRELOAD_HOOKS_H

#include <cuda.h>
#include <driver_types.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <vector_types.h>

#include "record/driver.h"

/* cuda.h renames these to their newest versions, and we need each version under its own name. */
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuGetProcAddress
#undef cuGraphExecKernelNodeSetParams
#undef cuGraphExecUpdate
#undef cuGraphInstantiate
#undef cuStreamBeginCapture
#undef cuStreamDestroy

#define KT_NEWEST (KT_NEWEST_CUDA + 1)

#define KT_TWINS(HOOK, library, name, since, SIGNATURE, handler)            \
    HOOK(library, name, name, since, KT_NEWEST, LEGACY, SIGNATURE, handler) \
    HOOK(library, name##_ptsz, name, since, KT_NEWEST, PER_THREAD, SIGNATURE, handler)
#define KT_SINGLE(HOOK, name, since, SIGNATURE, handler) \
    HOOK(DRIVER, name, name, since, KT_NEWEST, ANY, SIGNATURE, handler)
#define KT_CHANGED(HOOK, name, since, v2_since, SIGNATURE, handler, V2_SIGNATURE, v2_handler) \
    HOOK(DRIVER, name, name, since, v2_since, ANY, SIGNATURE, handler)                        \
    HOOK(DRIVER, name##_v2, name, v2_since, KT_NEWEST, ANY, V2_SIGNATURE, v2_handler)
#define KT_REVISED(HOOK, name, since, v2_since, SIGNATURE, handler) \
    KT_CHANGED(HOOK, name, since, v2_since, SIGNATURE, handler, SIGNATURE, handler)

/* clang-format off */
#define KT_HOOKS(HOOK) \
    KT_TWINS(HOOK, RUNTIME, cudaLaunchKernel, 0, RUNTIME_LAUNCH, runtime_launch) \
    KT_TWINS(HOOK, RUNTIME, __cudaLaunchKernel, 0, RUNTIME_LAUNCH, runtime_launch) \
    KT_TWINS(HOOK, RUNTIME, cudaLaunchCooperativeKernel, 0, RUNTIME_LAUNCH, runtime_launch) \
    KT_TWINS(HOOK, RUNTIME, cudaLaunchKernelExC, 0, RUNTIME_LAUNCH_EX, runtime_launch_ex) \
    KT_TWINS(HOOK, RUNTIME, cudaGraphLaunch, 0, GRAPH_LAUNCH, runtime_graph_launch) \
    KT_TWINS(HOOK, DRIVER, cuLaunchKernel, 4000, LAUNCH, launch) \
    KT_TWINS(HOOK, DRIVER, cuLaunchKernelEx, 11060, LAUNCH_EX, launch_ex) \
    KT_TWINS(HOOK, DRIVER, cuLaunchCooperativeKernel, 9000, LAUNCH_COOPERATIVE, launch_cooperative) \
    KT_TWINS(HOOK, DRIVER, cuGraphLaunch, 10000, GRAPH_LAUNCH, graph_launch) \
    HOOK(DRIVER, cuStreamBeginCapture, cuStreamBeginCapture, 10000, 10010, LEGACY, WORDS, begin_capture) \
    HOOK(DRIVER, cuStreamBeginCapture_ptsz, cuStreamBeginCapture, 10000, 10010, PER_THREAD, WORDS, begin_capture) \
    HOOK(DRIVER, cuStreamBeginCapture_v2, cuStreamBeginCapture, 10010, KT_NEWEST, LEGACY, WORDS, begin_capture) \
    HOOK(DRIVER, cuStreamBeginCapture_v2_ptsz, cuStreamBeginCapture, 10010, KT_NEWEST, PER_THREAD, WORDS, begin_capture) \
    KT_TWINS(HOOK, DRIVER, cuStreamBeginCaptureToGraph, 12030, WORDS, begin_capture) \
    KT_TWINS(HOOK, DRIVER, cuStreamBeginCaptureToCig, 13010, WORDS, begin_capture) \
    KT_TWINS(HOOK, DRIVER, cuStreamBeginRecaptureToGraph, 13030, WORDS, begin_capture) \
    KT_REVISED(HOOK, cuGraphInstantiate, 10000, 11000, INSTANTIATE, instantiate) \
    KT_SINGLE(HOOK, cuGraphInstantiateWithFlags, 11040, INSTANTIATE_FLAGS, instantiate_flags) \
    KT_TWINS(HOOK, DRIVER, cuGraphInstantiateWithParams, 12000, INSTANTIATE_PARAMS, instantiate_params) \
    KT_CHANGED(HOOK, cuGraphExecUpdate, 10020, 12000, UPDATE, update, UPDATE_V2, update_v2) \
    KT_CHANGED(HOOK, cuGraphExecKernelNodeSetParams, 10010, 12000, SET, set_kernel, SET, set_kernel_v2) \
    KT_SINGLE(HOOK, cuGraphExecMemcpyNodeSetParams, 10020, SET_IN_CONTEXT, set_copy) \
    KT_SINGLE(HOOK, cuGraphExecMemsetNodeSetParams, 10020, SET_IN_CONTEXT, set_fill) \
    KT_SINGLE(HOOK, cuGraphExecChildGraphNodeSetParams, 11010, SET, set_child) \
    KT_SINGLE(HOOK, cuGraphExecNodeSetParams, 12020, SET, set_any) \
    KT_SINGLE(HOOK, cuGraphNodeSetEnabled, 11060, ENABLE, set_enabled) \
    KT_SINGLE(HOOK, cuGraphExecDestroy, 10000, HANDLE, graph_destroy) \
    KT_SINGLE(HOOK, cuModuleUnload, 2000, HANDLE, code_unload) \
    KT_SINGLE(HOOK, cuLibraryUnload, 12000, HANDLE, code_unload) \
    KT_REVISED(HOOK, cuStreamDestroy, 2000, 4000, HANDLE, stream_destroy) \
    KT_REVISED(HOOK, cuCtxDestroy, 2000, 4000, HANDLE, context_destroy) \
    KT_SINGLE(HOOK, cuCtxDetach, 2000, HANDLE, context_destroy) \
    KT_SINGLE(HOOK, cuGreenCtxDestroy, 12040, HANDLE, green_context_destroy) \
    KT_REVISED(HOOK, cuDevicePrimaryCtxReset, 7000, 11000, DEVICE, device_reset) \
    KT_REVISED(HOOK, cuDevicePrimaryCtxRelease, 7000, 11000, DEVICE, device_release) \
    KT_CHANGED(HOOK, cuGetProcAddress, 11030, 12000, RESOLVE, resolve, RESOLVE_V2, resolve_v2)

#define KT_RUNTIME_LAUNCH_PARAMETERS \
    const void *function, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream
#define KT_RUNTIME_LAUNCH_ARGUMENTS function, grid, block, parameters, shared, stream
#define KT_RUNTIME_LAUNCH_EX_PARAMETERS const void *config, const void *function, void **parameters
#define KT_RUNTIME_LAUNCH_EX_ARGUMENTS config, function, parameters
#define KT_LAUNCH_COOPERATIVE_PARAMETERS \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
    unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **parameters
#define KT_LAUNCH_COOPERATIVE_ARGUMENTS \
    function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters
#define KT_LAUNCH_PARAMETERS KT_LAUNCH_COOPERATIVE_PARAMETERS, void **extra
#define KT_LAUNCH_ARGUMENTS KT_LAUNCH_COOPERATIVE_ARGUMENTS, extra
#define KT_LAUNCH_EX_PARAMETERS \
    const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra
#define KT_LAUNCH_EX_ARGUMENTS config, function, parameters, extra
#define KT_GRAPH_LAUNCH_PARAMETERS CUgraphExec graph, CUstream stream
#define KT_GRAPH_LAUNCH_ARGUMENTS graph, stream
#define KT_INSTANTIATE_PARAMETERS \
    CUgraphExec *graph, CUgraph source, CUgraphNode *failed, char *log, size_t log_bytes
#define KT_INSTANTIATE_ARGUMENTS graph, source, failed, log, log_bytes
#define KT_INSTANTIATE_FLAGS_PARAMETERS CUgraphExec *graph, CUgraph source, unsigned long long flags
#define KT_INSTANTIATE_FLAGS_ARGUMENTS graph, source, flags
#define KT_INSTANTIATE_PARAMS_PARAMETERS \
    CUgraphExec *graph, CUgraph source, CUDA_GRAPH_INSTANTIATE_PARAMS *options
#define KT_INSTANTIATE_PARAMS_ARGUMENTS graph, source, options
#define KT_UPDATE_V2_PARAMETERS CUgraphExec graph, CUgraph source, void *report
#define KT_UPDATE_V2_ARGUMENTS graph, source, report
#define KT_UPDATE_PARAMETERS KT_UPDATE_V2_PARAMETERS, void *verdict
#define KT_UPDATE_ARGUMENTS KT_UPDATE_V2_ARGUMENTS, verdict
#define KT_SET_PARAMETERS CUgraphExec graph, CUgraphNode node, void *value
#define KT_SET_ARGUMENTS graph, node, value
#define KT_SET_IN_CONTEXT_PARAMETERS KT_SET_PARAMETERS, CUcontext context
#define KT_SET_IN_CONTEXT_ARGUMENTS KT_SET_ARGUMENTS, context
#define KT_ENABLE_PARAMETERS CUgraphExec graph, CUgraphNode node, unsigned enabled
#define KT_ENABLE_ARGUMENTS graph, node, enabled
/* Passes on any function's arguments unread, if they are at most six integers and pointers. */
#define KT_WORDS_PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f
#define KT_WORDS_ARGUMENTS a, b, c, d, e, f
#define KT_HANDLE_PARAMETERS void *handle /* NOLINT(bugprone-macro-parentheses) */
#define KT_HANDLE_ARGUMENTS handle
#define KT_DEVICE_PARAMETERS CUdevice device
#define KT_DEVICE_ARGUMENTS device
#define KT_RESOLVE_PARAMETERS const char *name, void **function, int version, cuuint64_t flags
#define KT_RESOLVE_ARGUMENTS name, function, version, flags
#define KT_RESOLVE_V2_PARAMETERS KT_RESOLVE_PARAMETERS, CUdriverProcAddressQueryResult *status
#define KT_RESOLVE_V2_ARGUMENTS KT_RESOLVE_ARGUMENTS, status
/* clang-format on */

typedef enum { KT_DRIVER, KT_RUNTIME } kt_library;
typedef enum { KT_ANY, KT_LEGACY, KT_PER_THREAD } kt_stream_meaning;

/* The doors may lead to different functions, as when another interposer stands at one of them. So
 * each has a wrapper of its own, which calls what the job would have got there. */
typedef enum { KT_LINKED, KT_DLSYM, KT_PROC_ADDRESS, KT_DOORS } kt_door;

typedef struct {
    const char *symbol;
    const char *name;
    kt_library library;
    kt_stream_meaning stream;
    int since, until;
    void *wrappers[KT_DOORS];
    _Atomic(void *) real[KT_DOORS];
} kt_hook;

#define KT_HOOK_ID(library, symbol, ...) KT_HOOK_##symbol,
enum { KT_HOOKS(KT_HOOK_ID) KT_HOOK_COUNT };

extern kt_hook kt_hooks[KT_HOOK_COUNT];

#endif
