/* The handlers of launches: each puts its arguments in one form for the core. */
#include "handlers.h"
#include "record/replay.h"

#define RECORD_DRIVER_CALL(request, call)         \
    bool recording = kt_launch_begin(&(request)); \
    CUresult result = call;                       \
    if (recording)                                \
        kt_launch_end(&(request), result);        \
    return result

#define RECORD_RUNTIME_CALL(kind, call)                   \
    bool recording = kt_runtime_call_begin(hook->symbol); \
    CUresult result = call;                               \
    if (recording)                                        \
        kt_runtime_call_end(kind, (int)result);           \
    return result

static kt_request request_of(const kt_hook *hook, kerntape_kind kind, CUstream stream)
{
    bool per_thread = !stream && hook->stream == KT_PER_THREAD;
    return (kt_request){
        .api = hook->symbol, .kind = kind, .stream = per_thread ? CU_STREAM_PER_THREAD : stream};
}

static kt_request kernel_request(const kt_hook *hook, KT_LAUNCH_COOPERATIVE_PARAMETERS)
{
    (void)parameters; /* never looked at */
    kt_request request = request_of(hook, KERNTAPE_KERNEL, stream);
    request.function = function;
    request.shape = (kt_shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, {0}, shared};
    return request;
}

KT_HANDLER(launch, LAUNCH)
{
    kt_request request = kernel_request(hook, KT_LAUNCH_COOPERATIVE_ARGUMENTS);
    RECORD_DRIVER_CALL(request, real(KT_LAUNCH_ARGUMENTS));
}

KT_HANDLER(launch_cooperative, LAUNCH_COOPERATIVE)
{
    kt_request request = kernel_request(hook, KT_LAUNCH_COOPERATIVE_ARGUMENTS);
    RECORD_DRIVER_CALL(request, real(KT_LAUNCH_COOPERATIVE_ARGUMENTS));
}

KT_HANDLER(launch_ex, LAUNCH_EX)
{
    if (!config)
        return real(KT_LAUNCH_EX_ARGUMENTS);
    kt_request request = kernel_request(
        hook, function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
        config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, NULL);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            request.shape.cluster[0] = attribute->value.clusterDim.x;
            request.shape.cluster[1] = attribute->value.clusterDim.y;
            request.shape.cluster[2] = attribute->value.clusterDim.z;
        } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            request.programmatic = attribute->value.programmaticStreamSerializationAllowed;
        }
    }
    RECORD_DRIVER_CALL(request, real(KT_LAUNCH_EX_ARGUMENTS));
}

KT_HANDLER(graph_launch, GRAPH_LAUNCH)
{
    kt_request request = request_of(hook, KERNTAPE_GRAPH, stream);
    return kt_replay(&request, real, graph, stream);
}

KT_HANDLER(runtime_launch, RUNTIME_LAUNCH)
{
    RECORD_RUNTIME_CALL(KERNTAPE_KERNEL, real(KT_RUNTIME_LAUNCH_ARGUMENTS));
}

KT_HANDLER(runtime_launch_ex, RUNTIME_LAUNCH_EX)
{
    RECORD_RUNTIME_CALL(KERNTAPE_KERNEL, real(KT_RUNTIME_LAUNCH_EX_ARGUMENTS));
}

KT_HANDLER(runtime_graph_launch, GRAPH_LAUNCH)
{
    RECORD_RUNTIME_CALL(KERNTAPE_GRAPH, real(KT_GRAPH_LAUNCH_ARGUMENTS));
}
