/* Building, capturing, walking and cloning graphs. */
#include "graphs.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <math.h>

static CUresult link_nodes(CUgraph graph, CUgraphNode from, CUgraphNode to)
{
    return cuGraphAddDependencies_v2(graph, &from, &to, NULL, 1);
}

static size_t edge_count(CUgraph graph)
{
    size_t count = SIZE_MAX;
    OK(cuGraphGetEdges_v2(graph, NULL, NULL, NULL, &count));
    return count;
}

static CUgraphNodeType type_of(CUgraphNode node)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    OK(cuGraphNodeGetType(node, &type));
    return type;
}

static CUgraphNode in_clone(CUgraphNode node, CUgraph clone)
{
    CUgraphNode found = NULL;
    OK(cuGraphNodeFindInClone(&found, node, clone));
    return found;
}

static CUgraph clone_of(CUgraph graph)
{
    CUgraph clone = NULL;
    OK(cuGraphClone(&clone, graph));
    return clone;
}

static void test_edges(void)
{
    CUgraph graph = new_graph(), other = new_graph();
    CUgraphExec executable;
    CUgraphNode a = add_stamp(graph, NULL, 0), b = add_stamp(graph, a, 1), c = NULL, refused;
    CUgraphNode from[3] = {a, a, a}, to[3] = {a, a, a};
    size_t count = 3;
    OK(cuGraphGetEdges_v2(graph, from, to, NULL, &count));
    HOLDS(count == 1 && from[0] == a && to[0] == b && !from[1] && !to[2]);
    EQUAL(link_nodes(graph, a, b), CUDA_ERROR_INVALID_VALUE);
    EQUAL(link_nodes(graph, a, add_stamp(other, NULL, 0)), CUDA_ERROR_INVALID_VALUE);
    REFUSED(cuGraphRemoveDependencies_v2(graph, &b, &a, NULL, 1));
    REFUSED(cuGraphAddEmptyNode(&refused, other,
                                (CUgraphNode[]){only_root(other), only_root(other)}, 2));

    OK(cuGraphAddEmptyNode(&c, graph, (CUgraphNode[]){b, a}, 2));
    EQUAL(type_of(c), CU_GRAPH_NODE_TYPE_EMPTY);
    count = 3;
    OK(cuGraphNodeGetDependencies_v2(c, from, NULL, &count));
    HOLDS(count == 2 && from[0] == b && from[1] == a);
    EQUAL(only_root(graph), a);
    EQUAL(only_dependent(b, NULL), c);
    OK(cuGraphDestroyNode(b));
    EQUAL(node_count(graph), 2);
    EQUAL(edge_count(graph), 1);

    OK(link_nodes(graph, c, a)); /* a cycle is found only at instantiation */
    EQUAL(cuGraphInstantiate(&executable, graph, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphDestroy(graph));
    OK(cuGraphDestroy(other));
}

static void test_kernel_node(void)
{
    CUgraph graph = new_graph();
    CUgraphNode node = NULL;
    CUfunction function = NULL;
    CUDA_KERNEL_NODE_PARAMS *params = stamp_params(2), read = {0};
    params->func = NULL;
    params->kern = fixture.stamp_kernel;
    params->ctx = fixture.context;
    params->gridDimX = 2;
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, params));
    stamp_params(0);
    OK(cuGraphKernelNodeGetParams(node, &read));
    OK(cuKernelGetFunction(&function, fixture.stamp_kernel));
    EQUAL(read.func, function);
    EQUAL(read.gridDimX, 2);
    HOLDS(read.kernelParams && *(uint64_t **)read.kernelParams[0] == &fixture.places[2]);
    OK(cuGraphKernelNodeSetParams(node, &read));
    EQUAL(run_graph(graph), 1 << 2);
    OK(cuGraphKernelNodeSetParams(node, stamp_params(3)));
    EQUAL(run_graph(graph), 1 << 3);
    EQUAL(cuGraphMemsetNodeGetParams(node, &(CUDA_MEMSET_NODE_PARAMS){0}),
          CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphDestroy(graph));
}

static CUkernelNodeAttrValue attribute_of(CUgraphNode node, CUkernelNodeAttrID id)
{
    CUkernelNodeAttrValue value = {.pad = {0}};
    OK(cuGraphKernelNodeGetAttribute(node, id, &value));
    return value;
}

static void test_attributes(bool has_clusters)
{
    const CUkernelNodeAttrID updatable = CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
                             cluster = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                             priority = CU_LAUNCH_ATTRIBUTE_PRIORITY;
    CUgraph graph = new_graph();
    CUgraphNode node = add_stamp(graph, NULL, 0);
    CUDA_KERNEL_NODE_PARAMS *params = stamp_params(0);
    params->gridDimX = 2;
    OK(cuGraphKernelNodeSetParams(node, params));
    BETWEEN(attribute_of(node, cluster).clusterDim.x, 0, 1);
    OK(cuGraphKernelNodeSetAttribute(node, priority, &(CUkernelNodeAttrValue){.priority = -1}));
    if (has_clusters)
        OK(cuGraphKernelNodeSetAttribute(node, cluster,
                                         &(CUkernelNodeAttrValue){.clusterDim = {2, 1, 1}}));
    CUgraph clone = clone_of(graph);
    EQUAL(attribute_of(only_root(clone), priority).priority, -1);
    if (has_clusters)
        EQUAL(attribute_of(only_root(clone), cluster).clusterDim.x, 2);
    OK(cuGraphDestroy(clone));
    OK(cuGraphDestroy(graph));

    graph = new_graph();
    node = add_stamp(graph, NULL, 0);
    EQUAL(attribute_of(node, updatable).deviceUpdatableKernelNode.deviceUpdatable, 0);
    OK(cuGraphKernelNodeSetAttribute(
        node, updatable, &(CUkernelNodeAttrValue){.deviceUpdatableKernelNode = {1, NULL}}));
    EQUAL(attribute_of(node, updatable).deviceUpdatableKernelNode.deviceUpdatable, 1);
    REFUSED(cuGraphKernelNodeSetAttribute(node, updatable, &(CUkernelNodeAttrValue){.pad = {0}}));
    CUgraphExec executable = instantiate(graph), second;
    REFUSED(cuGraphInstantiate(&second, graph, 0));
    REFUSED(cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0}));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void test_clone(void)
{
    enum { NODES = 4 };
    CUgraph graph = new_graph();
    CUgraphNode added[NODES], nodes[NODES] = {NULL}, copies[NODES] = {NULL}, found;
    for (int i = 0; i < NODES; i++)
        added[i] = add_stamp(graph, NULL, i);
    OK(link_nodes(graph, added[3],
                  added[0])); /* so that no topological order is that of creation */
    OK(link_nodes(graph, added[2], added[1]));
    CUgraph clone = clone_of(graph), second = clone_of(clone);
    OK(cuGraphGetNodes(graph, nodes, &(size_t){NODES}));
    OK(cuGraphGetNodes(clone, copies, &(size_t){NODES}));
    for (int i = 0; i < NODES; i++) {
        EQUAL(nodes[i], added[i]);
        EQUAL(in_clone(nodes[i], clone), copies[i]);
        HOLDS(copies[i] != nodes[i]);
    }
    EQUAL(only_dependent(in_clone(added[3], clone), NULL), in_clone(added[0], clone));
    EQUAL(cuGraphNodeFindInClone(&found, nodes[0], second), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphKernelNodeSetParams(in_clone(in_clone(added[0], clone), second), stamp_params(4)));

    CUgraphExec executable = instantiate(graph);
    OK(cuGraphDestroy(graph));
    EQUAL(run_executable(executable), 0x0f);
    EQUAL(run_graph(clone), 0x0f);
    OK(cuGraphDestroy(clone));
    EQUAL(run_graph(second), 0x1e);
    OK(cuGraphDestroy(second));
    OK(cuGraphExecDestroy(executable));
}

static void test_child_graph(void)
{
    CUgraph graph = new_graph(), child = new_graph();
    add_stamp(child, NULL, 0);
    CUgraphNode node = add_child(graph, NULL, child);
    add_stamp(child, NULL, 7); /* too late: the node has a copy */
    OK(cuGraphDestroy(child));
    EQUAL(type_of(node), CU_GRAPH_NODE_TYPE_GRAPH);

    CUgraph clone = clone_of(graph), embedded = child_of(in_clone(node, clone));
    HOLDS(embedded != child_of(node));
    EQUAL(in_clone(only_root(child_of(node)), embedded), only_root(embedded));
    OK(cuGraphKernelNodeSetParams(only_root(embedded), stamp_params(1)));
    add_stamp(embedded, only_root(embedded), 2);
    EQUAL(node_count(child_of(node)), 1);
    EQUAL(run_graph(graph), 0x1);
    EQUAL(run_graph(clone), 0x6);
    OK(cuGraphDestroy(graph));
    OK(cuGraphDestroy(clone));
}

static void test_memory_nodes(void)
{
    CUgraph graph = new_graph(), parent = new_graph(), clone;
    CUgraphNode allocation = NULL, fill = NULL, copy = NULL, release = NULL, refused;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
        .bytesize = sizeof(uint64_t)};
    OK(cuGraphAddMemAllocNode(&allocation, graph, NULL, 0, &params));
    CUDA_MEMSET_NODE_PARAMS halves = {params.dptr, 0, 0x0102, 2, 4, 1};
    CUDA_MEMCPY3D out = copy_params(0, 0);
    out.srcDevice = params.dptr;
    OK(cuGraphAddMemsetNode(&fill, graph, &allocation, 1, &halves, fixture.context));
    OK(cuGraphAddMemcpyNode(&copy, graph, &fill, 1, &out, fixture.context));
    OK(cuGraphAddMemFreeNode(&release, graph, &copy, 1, params.dptr));
    EQUAL(type_of(allocation), CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    EQUAL(type_of(release), CU_GRAPH_NODE_TYPE_MEM_FREE);
    EQUAL(cuGraphAddMemFreeNode(&refused, graph, &release, 1, params.dptr),
          CUDA_ERROR_INVALID_VALUE);
    REFUSED(cuGraphClone(&clone, graph));
    REFUSED(cuGraphAddChildGraphNode(&refused, parent, NULL, 0, graph));
    REFUSED(cuGraphRemoveDependencies_v2(graph, &fill, &copy, NULL, 1));
    CUgraphExec executable = instantiate(graph), second;
    REFUSED(cuGraphInstantiate(&second, graph, 0));
    OK(cuGraphDestroy(graph));
    for (int run = 0; run < 2; run++) {
        run_executable(executable);
        EQUAL(fixture.places[0], 0x0102010201020102);
    }
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(parent));
}

static void test_conditional_node(unsigned value)
{
    CUgraph graph = new_graph(), clone;
    CUgraphNode node = NULL;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    params.conditional.type = CU_GRAPH_COND_TYPE_IF;
    params.conditional.size = 1;
    params.conditional.ctx = fixture.context;
    OK(cuGraphConditionalHandleCreate(&params.conditional.handle, graph, fixture.context, value,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    OK(cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &params));
    if (params.conditional.phGraph_out)
        add_stamp(params.conditional.phGraph_out[0], NULL, 0);
    REFUSED(cuGraphClone(&clone, graph));
    EQUAL(run_graph(graph), value);
    OK(cuGraphDestroy(graph));
}

static void test_captured_fork(void)
{
    CUgraph graph = NULL;
    CUgraphNode branches[3] = {NULL};
    size_t count = 3;
    OK(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_stamp(fixture.stream, 0, false);
    OK(cuEventRecord(fixture.events[0], fixture.stream));
    launch_stamp(fixture.stream, 1, false);
    OK(cuStreamWaitEvent(fixture.other_stream, fixture.events[0], 0));
    OK(cuMemsetD32Async(fill_params(2, 0).dst, 1, 1, fixture.other_stream));
    OK(cuEventRecord(fixture.events[1], fixture.other_stream));
    OK(cuStreamWaitEvent(fixture.stream, fixture.events[1], 0));
    OK(cuLaunchHostFunc(fixture.stream, count_params(3).fn, count_params(3).userData));
    OK(cuEventRecordWithFlags(fixture.events[0], fixture.stream, CU_EVENT_RECORD_EXTERNAL));
    OK(cuStreamEndCapture(fixture.stream, &graph));

    EQUAL(node_count(graph), 5);
    EQUAL(edge_count(graph), 5);
    OK(cuGraphNodeGetDependentNodes_v2(only_root(graph), branches, NULL, &count));
    EQUAL(count, 2);
    EQUAL(1 << type_of(branches[0]) | 1 << type_of(branches[1]),
          1 << CU_GRAPH_NODE_TYPE_KERNEL | 1 << CU_GRAPH_NODE_TYPE_MEMSET);
    CUgraphNode join = only_dependent(branches[0], NULL);
    EQUAL(only_dependent(branches[1], NULL), join);
    EQUAL(type_of(join), CU_GRAPH_NODE_TYPE_HOST);
    EQUAL(type_of(only_dependent(join, NULL)), CU_GRAPH_NODE_TYPE_EVENT_RECORD);
    EQUAL(run_graph(graph), 0xf);
    OK(cuGraphDestroy(graph));
}

static void test_programmatic_edge(void)
{
    PFN_cuGraphGetEdges_v10000 get_edges_v1 = dlsym(RTLD_DEFAULT, "cuGraphGetEdges");
    CUgraph graph = NULL;
    CUgraphEdgeData data = {0};
    CUgraphNode from, to;
    OK(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(spin(fixture.spin, fixture.stream, MS));
    launch_stamp(fixture.stream, 1, true);
    OK(cuStreamEndCapture(fixture.stream, &graph));
    CUgraph clone = clone_of(graph);
    CUgraphNode first = only_root(clone), second = only_dependent(first, &data);
    EQUAL(data.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
    EQUAL(data.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
    EQUAL(get_edges_v1(clone, &from, &to, &(size_t){1}), CUDA_ERROR_LOSSY_QUERY);
    EQUAL(cuGraphNodeGetDependencies_v2(second, &from, NULL, &(size_t){1}), CUDA_ERROR_LOSSY_QUERY);

    OK(cuGraphRemoveDependencies_v2(clone, &first, &second, NULL, 1));
    REFUSED(cuGraphRemoveDependencies_v2(clone, &first, &second, &data, 1));
    OK(link_nodes(clone, add_spin(clone, add_stamp(clone, first, 0), 5 * MS), second));
    EQUAL(run_graph(clone), 0x3);
    BETWEEN(ns_between(0, 1), 4.9 * MS, INFINITY);
    EQUAL(run_graph(graph), 0x2);
    OK(cuGraphDestroy(clone));
    OK(cuGraphDestroy(graph));
}

void test_graph_structure(void)
{
    int major = 0;
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    test_edges();
    test_kernel_node();
    test_attributes(major >= 9);
    test_clone();
    test_child_graph();
    test_memory_nodes();
    test_conditional_node(0);
    test_conditional_node(1);
    test_captured_fork();
    if (major >= 9)
        test_programmatic_edge();
}
