#include "graphs.h"

#include <string.h>

static const char ptx[] = PTX_HEADER PTX_SPIN("spin") PTX_STAMP;

struct fixture fixture;

void set_up_graphs(void)
{
    CUmodule module = NULL;
    CUlibrary library = NULL;
    OK(cuCtxGetCurrent(&fixture.context));
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&fixture.spin, module, "spin"));
    OK(cuModuleGetFunction(&fixture.stamp, module, "kerntape_stamp"));
    OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&fixture.stamp_kernel, library, "kerntape_stamp"));
    OK(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&fixture.other_stream, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&fixture.events[0], 0));
    OK(cuEventCreate(&fixture.events[1], 0));
    OK(cuMemHostAlloc((void **)&fixture.places, PLACES * sizeof(uint64_t),
                      CU_MEMHOSTALLOC_DEVICEMAP));
}

CUgraph new_graph(void)
{
    CUgraph graph = NULL;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

/* One copy serves all nodes, so a driver that kept the pointer would fail every check. */
static CUDA_KERNEL_NODE_PARAMS *kernel_params(CUfunction function, uint64_t value)
{
    static uint64_t argument;
    static void *arguments[] = {&argument};
    static CUDA_KERNEL_NODE_PARAMS params;
    argument = value;
    params = (CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 1, 1, 1, 0, arguments, NULL, NULL, NULL};
    return &params;
}

static CUdeviceptr address_of(int place)
{
    return (CUdeviceptr)&fixture.places[place];
}

CUDA_KERNEL_NODE_PARAMS *stamp_params(int place)
{
    return kernel_params(fixture.stamp, address_of(place));
}

CUDA_MEMSET_NODE_PARAMS fill_params(int place, unsigned value)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = address_of(place), .value = value, .elementSize = 4, .width = 1, .height = 1};
}

CUDA_MEMCPY3D copy_params(int to, int from)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = address_of(from),
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = address_of(to),
                           .WidthInBytes = sizeof(uint64_t),
                           .Height = 1,
                           .Depth = 1};
}

static void count(void *place)
{
    ++*(uint64_t *)place;
}

CUDA_HOST_NODE_PARAMS count_params(int place)
{
    return (CUDA_HOST_NODE_PARAMS){count, &fixture.places[place]};
}

static CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, CUDA_KERNEL_NODE_PARAMS *params)
{
    CUgraphNode node = NULL;
    OK(cuGraphAddKernelNode(&node, graph, after ? &after : NULL, after != NULL, params));
    return node;
}

CUgraphNode add_stamp(CUgraph graph, CUgraphNode after, int place)
{
    return add_kernel(graph, after, stamp_params(place));
}

CUgraphNode add_spin(CUgraph graph, CUgraphNode after, uint64_t duration_ns)
{
    return add_kernel(graph, after, kernel_params(fixture.spin, duration_ns));
}

CUgraphNode add_child(CUgraph graph, CUgraphNode after, CUgraph child)
{
    CUgraphNode node = NULL;
    OK(cuGraphAddChildGraphNode(&node, graph, after ? &after : NULL, after != NULL, child));
    return node;
}

void launch_stamp(CUstream stream, int place, bool programmatic)
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &attribute, programmatic};
    OK(cuLaunchKernelEx(&config, fixture.stamp, stamp_params(place)->kernelParams, NULL));
}

size_t node_count(CUgraph graph)
{
    size_t nodes = SIZE_MAX;
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    return nodes;
}

CUgraphNode only_root(CUgraph graph)
{
    CUgraphNode roots[2] = {NULL};
    size_t found = 2;
    OK(cuGraphGetRootNodes(graph, roots, &found));
    EQUAL(found, 1);
    return roots[0];
}

CUgraphNode only_dependent(CUgraphNode node, CUgraphEdgeData *data)
{
    CUgraphNode dependent = NULL;
    size_t found = 0;
    OK(cuGraphNodeGetDependentNodes_v2(node, NULL, NULL, &found));
    EQUAL(found, 1);
    found = 1;
    OK(cuGraphNodeGetDependentNodes_v2(node, &dependent, data, &found));
    return dependent;
}

CUgraph child_of(CUgraphNode node)
{
    CUgraph child = NULL;
    OK(cuGraphChildGraphNodeGetGraph(node, &child));
    return child;
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable = NULL;
    OK(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

void clear_places(void)
{
    memset(fixture.places, 0, PLACES * sizeof(uint64_t));
}

unsigned written_places(void)
{
    unsigned written = 0;
    for (int place = 0; place < PLACES; place++)
        written |= (unsigned)(fixture.places[place] != 0) << place;
    return written;
}

unsigned run_executable(CUgraphExec executable)
{
    clear_places();
    OK(cuGraphLaunch(executable, fixture.stream));
    OK(cuStreamSynchronize(fixture.stream));
    return written_places();
}

unsigned run_graph(CUgraph graph)
{
    CUgraphExec executable = instantiate(graph);
    unsigned written = run_executable(executable);
    OK(cuGraphExecDestroy(executable));
    return written;
}

int64_t ns_between(int from, int to)
{
    return (int64_t)(fixture.places[to] - fixture.places[from]);
}
