/* The driver functions that the recorder itself calls. They bypass our hooks. */
#ifndef KT_RECORD_DRIVER_H
#define KT_RECORD_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

/* The newest release whose headers were checked for new forms of the calls that we hook, and for
 * new ways to change an executable graph. */
#define KT_NEWEST_CUDA 13050

/* CALL(our name, the driver's name, the version of its signature). One that an older driver lacks
 * returns CUDA_ERROR_NOT_SUPPORTED. */
#define KT_DRIVER_CALLS(CALL)                                             \
    CALL(version, cuDriverGetVersion, 2020)                               \
    CALL(device_name, cuDeviceGetName, 2000)                              \
    CALL(device_attribute, cuDeviceGetAttribute, 2000)                    \
    CALL(device_uuid, cuDeviceGetUuid, 9020)                              \
    CALL(device_instance_uuid, cuDeviceGetUuid, 11040)                    \
    CALL(device_pci_bus_id, cuDeviceGetPCIBusId, 4010)                    \
    CALL(context_current, cuCtxGetCurrent, 4000)                          \
    CALL(context_push, cuCtxPushCurrent, 4000)                            \
    CALL(context_pop, cuCtxPopCurrent, 4000)                              \
    CALL(context_id, cuCtxGetId, 12000)                                   \
    CALL(context_device, cuCtxGetDevice, 2000)                            \
    CALL(context_of_green, cuCtxFromGreenCtx, 12040)                      \
    CALL(stream_is_capturing, cuStreamIsCapturing, 10000)                 \
    CALL(capture_info, cuStreamGetCaptureInfo, 12030)                     \
    CALL(stream_id, cuStreamGetId, 12000)                                 \
    CALL(stream_context, cuStreamGetCtx, 9020)                            \
    CALL(stream_contexts, cuStreamGetCtx, 12050)                          \
    CALL(stream_wait_event, cuStreamWaitEvent, 3020)                      \
    CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
    CALL(event_create, cuEventCreate, 2000)                               \
    CALL(event_destroy, cuEventDestroy, 4000)                             \
    CALL(event_record, cuEventRecord, 2000)                               \
    CALL(event_query, cuEventQuery, 2000)                                 \
    CALL(event_elapsed, cuEventElapsedTime, 2000)                         \
    CALL(kernel_function, cuKernelGetFunction, 12000)                     \
    CALL(kernel_name, cuKernelGetName, 12030)                             \
    CALL(function_name, cuFuncGetName, 12030)                             \
    CALL(function_attribute, cuFuncGetAttribute, 2020)                    \
    CALL(function_load, cuFuncLoad, 12040)                                \
    CALL(function_module, cuFuncGetModule, 11000)                         \
    CALL(module_global, cuModuleGetGlobal, 3020)                          \
    CALL(device_alloc, cuMemAlloc, 3020)                                  \
    CALL(module_load, cuModuleLoadData, 2000)                             \
    CALL(module_function, cuModuleGetFunction, 2000)                      \
    CALL(host_alloc, cuMemHostAlloc, 2020)                                \
    CALL(pointer_attributes, cuPointerGetAttributes, 7000)                \
    CALL(launch, cuLaunchKernelEx, 11060)                                 \
    CALL(graph_create, cuGraphCreate, 10000)                              \
    CALL(graph_clone, cuGraphClone, 10000)                                \
    CALL(graph_destroy, cuGraphDestroy, 10000)                            \
    CALL(graph_nodes, cuGraphGetNodes, 10000)                             \
    CALL(graph_instantiate, cuGraphInstantiateWithFlags, 11040)           \
    CALL(graph_launch, cuGraphLaunch, 10000)                              \
    CALL(executable_destroy, cuGraphExecDestroy, 10000)                   \
    CALL(add_kernel_node, cuGraphAddKernelNode, 12000)                    \
    CALL(add_child_node, cuGraphAddChildGraphNode, 10000)                 \
    CALL(add_edges, cuGraphAddDependencies, 12030)                        \
    CALL(remove_edges, cuGraphRemoveDependencies, 12030)                  \
    CALL(node_type, cuGraphNodeGetType, 10000)                            \
    CALL(node_in_clone, cuGraphNodeFindInClone, 10000)                    \
    CALL(node_dependencies, cuGraphNodeGetDependencies, 12030)            \
    CALL(node_dependents, cuGraphNodeGetDependentNodes, 12030)            \
    CALL(node_destroy, cuGraphDestroyNode, 10000)                         \
    CALL(node_enable, cuGraphNodeSetEnabled, 11060)                       \
    CALL(node_set, cuGraphNodeSetParams, 12020)                           \
    CALL(kernel_node_get, cuGraphKernelNodeGetParams, 12000)              \
    CALL(kernel_node_set, cuGraphKernelNodeSetParams, 12000)              \
    CALL(kernel_node_attribute, cuGraphKernelNodeGetAttribute, 11000)     \
    CALL(copy_node_set, cuGraphMemcpyNodeSetParams, 10000)                \
    CALL(fill_node_set, cuGraphMemsetNodeSetParams, 10000)                \
    CALL(child_node_graph, cuGraphChildGraphNodeGetGraph, 10000)

#define KT_DRIVER_FIELD(ours, theirs, version) PFN_##theirs##_v##version ours;
typedef struct {
    KT_DRIVER_CALLS(KT_DRIVER_FIELD)
} kt_driver;

extern kt_driver kt_cuda;

/* For a call that the job is owed, since it undoes or orders what we did: whether one of a few
 * tries succeeds. */
#define KT_INSIST(call) ((call) == CUDA_SUCCESS || (call) == CUDA_SUCCESS || (call) == CUDA_SUCCESS)

/* Fills kt_cuda. False if the job has loaded no driver of CUDA 12 or later. */
bool kt_driver_load(void);

/* A visit to a context by a job's thread, for calls that need it current. It also relaxes the
 * thread's capture mode, so that nothing we do there can break a capture on another stream. */
typedef struct {
    bool pushed;
    CUstreamCaptureMode mode;
} kt_visit;

/* Leave only if this succeeds. */
bool kt_driver_enter(CUcontext context, kt_visit *visit);
void kt_driver_leave(kt_visit *visit);

/* During a visit: makes a module of our own PTX, and loads the kernels of these names. */
CUresult kt_driver_load_kernels(const char *ptx, size_t count, const char *const *names,
                                CUfunction *const *kernels);

#endif
