/* Changing graphs and executables: what a change reaches, and what it leaves alone. */
#include "graphs.h"

static void test_kernel_setter(void)
{
    CUgraph graph = new_graph(), clone = NULL;
    CUgraphNode node = add_stamp(graph, NULL, 0);
    OK(cuGraphClone(&clone, graph));
    CUgraphExec executable = instantiate(graph), sibling = instantiate(graph);
    OK(cuGraphExecKernelNodeSetParams(executable, node, stamp_params(1)));
    EQUAL(run_executable(executable), 0x2);
    EQUAL(run_executable(sibling), 0x1);
    EQUAL(run_graph(graph), 0x1);
    EQUAL(run_graph(clone), 0x1);
    EQUAL(cuGraphExecKernelNodeSetParams(executable, only_root(clone), stamp_params(2)),
          CUDA_ERROR_INVALID_VALUE);

    clear_places();
    OK(spin(fixture.spin, fixture.stream, 20 * MS));
    OK(cuGraphLaunch(executable, fixture.stream));
    OK(cuGraphExecKernelNodeSetParams(executable, node, stamp_params(2)));
    OK(cuGraphLaunch(executable, fixture.stream));
    OK(cuStreamSynchronize(fixture.stream));
    EQUAL(written_places(), 0x6); /* the queued launch kept its parameter */

    CUDA_KERNEL_NODE_PARAMS *stamp = stamp_params(3);
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3){stamp->func,         1,    1,    1,   1, 1, 1, 0,
                                                 stamp->kernelParams, NULL, NULL, NULL};
    OK(cuGraphExecNodeSetParams(executable, node, &params));
    stamp_params(4);
    OK(cuGraphNodeSetParams(node, &params));
    EQUAL(run_executable(executable), 0x08);
    EQUAL(run_graph(graph), 0x10);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphExecDestroy(sibling));
    OK(cuGraphDestroy(graph));
    OK(cuGraphDestroy(clone));
}

static void test_other_setters(void)
{
    CUgraph graph = new_graph();
    CUgraphNode fill_node = NULL, copy_node = NULL, host_node = NULL;
    CUDA_MEMSET_NODE_PARAMS fill = fill_params(0, 10);
    CUDA_MEMCPY3D copy = copy_params(1, 0);
    CUDA_HOST_NODE_PARAMS host = count_params(1);
    OK(cuGraphAddMemsetNode(&fill_node, graph, NULL, 0, &fill, fixture.context));
    OK(cuGraphAddMemcpyNode(&copy_node, graph, &fill_node, 1, &copy, fixture.context));
    OK(cuGraphAddHostNode(&host_node, graph, &copy_node, 1, &host));
    CUgraphExec executable = instantiate(graph);

    fill = fill_params(2, 20), copy = copy_params(3, 2), host = count_params(3);
    OK(cuGraphMemsetNodeSetParams(fill_node, &fill));
    OK(cuGraphMemcpyNodeSetParams(copy_node, &copy));
    OK(cuGraphHostNodeSetParams(host_node, &host));
    EQUAL(run_executable(executable), 0x03);
    EQUAL(fixture.places[1], 11);

    fill = fill_params(4, 30), copy = copy_params(5, 4), host = count_params(5);
    OK(cuGraphExecMemsetNodeSetParams(executable, fill_node, &fill, fixture.context));
    OK(cuGraphExecMemcpyNodeSetParams(executable, copy_node, &copy, fixture.context));
    OK(cuGraphExecHostNodeSetParams(executable, host_node, &host));
    EQUAL(cuGraphExecHostNodeSetParams(executable, fill_node, &host), CUDA_ERROR_INVALID_VALUE);
    EQUAL(run_executable(executable), 0x30);
    EQUAL(fixture.places[5], 31);
    EQUAL(run_graph(graph), 0x0c);
    EQUAL(fixture.places[3], 21);

    OK(cuGraphMemsetNodeGetParams(fill_node, &fill));
    OK(cuGraphMemcpyNodeGetParams(copy_node, &copy));
    OK(cuGraphHostNodeGetParams(host_node, &host));
    EQUAL(fill.value, 20);
    EQUAL(copy.WidthInBytes, sizeof(uint64_t));
    EQUAL(host.userData, &fixture.places[3]);
    REFUSED(cuGraphNodeSetEnabled(executable, host_node, 0));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static CUgraph chain_of_stamps(int first_place, int count)
{
    CUgraph graph = new_graph();
    CUgraphNode last = NULL;
    for (int i = 0; i < count; i++)
        last = add_stamp(graph, last, first_place + i);
    return graph;
}

static void test_child_setter(void)
{
    CUgraph graph = new_graph(), child = chain_of_stamps(0, 1);
    CUgraph alike = chain_of_stamps(1, 1), longer = chain_of_stamps(2, 2);
    CUgraphNode node = add_child(graph, NULL, child);
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphExecChildGraphNodeSetParams(executable, node, alike));
    REFUSED(cuGraphExecChildGraphNodeSetParams(executable, node, longer));
    EQUAL(run_executable(executable), 0x02);
    OK(cuGraphExecKernelNodeSetParams(executable, only_root(child_of(node)), stamp_params(4)));
    EQUAL(run_executable(executable), 0x10);
    EQUAL(run_graph(graph), 0x01);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph) || cuGraphDestroy(child) || cuGraphDestroy(alike) ||
       cuGraphDestroy(longer));
}

static void test_disabled_node(void)
{
    CUgraph graph = chain_of_stamps(0, 2), alike = chain_of_stamps(2, 2);
    CUgraphExec executable = instantiate(graph);
    unsigned enabled = 1;
    OK(cuGraphNodeSetEnabled(executable, only_root(graph), 0));
    OK(cuGraphNodeGetEnabled(executable, only_root(graph), &enabled));
    EQUAL(enabled, 0);
    EQUAL(run_executable(executable), 0x2);
    OK(cuGraphExecUpdate(executable, alike, &(CUgraphExecUpdateResultInfo){0}));
    EQUAL(run_executable(executable), 0x8); /* an update enables nothing */
    OK(cuGraphNodeSetEnabled(executable, only_root(graph), 1));
    EQUAL(run_executable(executable), 0xc);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph) || cuGraphDestroy(alike));
}

/* Destroys the graph. */
static void check_update(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResult expected)
{
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    EQUAL(cuGraphExecUpdate(executable, graph, &info),
          expected ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS);
    EQUAL(info.result, expected);
    OK(cuGraphDestroy(graph));
}

static void test_whole_update(void)
{
    CUgraph graph = chain_of_stamps(0, 2), backwards = new_graph(), parallel = new_graph();
    CUgraphExec executable = instantiate(graph);
    CUgraphNode last = add_stamp(backwards, NULL, 3), first = add_stamp(backwards, NULL, 2);
    OK(cuGraphAddDependencies_v2(backwards, &first, &last, NULL, 1));
    check_update(executable, backwards, CU_GRAPH_EXEC_UPDATE_SUCCESS);
    EQUAL(run_executable(executable), 0x0c);
    /* Nodes pair by their edges and not by age, and still go by their first handles. */
    OK(cuGraphExecKernelNodeSetParams(executable, only_root(graph), stamp_params(4)));
    EQUAL(run_executable(executable), 0x18);

    CUgraph retyped = chain_of_stamps(5, 1);
    CUDA_MEMSET_NODE_PARAMS fill = fill_params(6, 1);
    OK(cuGraphAddMemsetNode(&last, retyped, (CUgraphNode[]){only_root(retyped)}, 1, &fill,
                            fixture.context));
    add_stamp(parallel, NULL, 5);
    add_stamp(parallel, NULL, 6);
    check_update(executable, chain_of_stamps(5, 3), CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    check_update(executable, parallel, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    check_update(executable, retyped, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    EQUAL(run_executable(executable), 0x18); /* a refused update changes nothing */
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

void test_graph_updates(void)
{
    test_kernel_setter();
    test_other_setters();
    test_child_setter();
    test_disabled_node();
    test_whole_update();
}
