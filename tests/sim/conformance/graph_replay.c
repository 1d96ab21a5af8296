/* Instantiating and launching graphs: what runs, and in which order. */
#include "graphs.h"

#include <math.h>

/* Stamps `place`, spins, and stamps the next place. Returns the last node. */
static CUgraphNode add_bracket(CUgraph graph, CUgraphNode after, int place, uint64_t duration_ns)
{
    return add_stamp(graph, add_spin(graph, add_stamp(graph, after, place), duration_ns),
                     place + 1);
}

static void test_branches(void)
{
    CUgraph graph = new_graph(), child = new_graph();
    add_bracket(child, NULL, 3, LONG_NS / 2);
    CUgraphNode root = add_stamp(graph, NULL, 0), join = NULL;
    CUgraphNode ends[] = {add_bracket(graph, root, 1, LONG_NS), add_child(graph, root, child)};
    OK(cuGraphAddEmptyNode(&join, graph, ends, 2));
    add_stamp(graph, join, 5);
    EQUAL(run_graph(graph), 0x3f);
    BETWEEN(ns_between(0, 1), 0, INFINITY);
    BETWEEN(ns_between(0, 3), 0, INFINITY);
    BETWEEN(ns_between(1, 2), 0.99 * LONG_NS, INFINITY);
    BETWEEN(ns_between(3, 2), 0.25 * LONG_NS,
            INFINITY); /* each starts well before the other ends */
    BETWEEN(ns_between(1, 4), 0.25 * LONG_NS, INFINITY);
    BETWEEN(ns_between(2, 5), 0, INFINITY);
    BETWEEN(ns_between(4, 5), 0, INFINITY);
    OK(cuGraphDestroy(graph));
    OK(cuGraphDestroy(child));
}

static void test_order_of_launches(bool same_executable)
{
    CUgraph graph = new_graph();
    add_bracket(graph, NULL, 0, LONG_NS / 4);
    CUgraphExec first = instantiate(graph), second = instantiate(graph);
    run_executable(first);
    run_executable(second);
    clear_places();
    int64_t began_ns = now_ns();
    OK(spin(fixture.spin, fixture.stream, LONG_NS));
    launch_stamp(fixture.stream, 2, false);
    OK(cuGraphLaunch(first, fixture.stream));
    launch_stamp(fixture.stream, 3, false);
    OK(cuGraphLaunch(same_executable ? first : second, fixture.other_stream));
    launch_stamp(fixture.other_stream, 4, false);
    bool stalled = now_ns() - began_ns > LONG_NS / 2;
    OK(cuGraphExecDestroy(first)); /* in flight */
    OK(cuGraphExecDestroy(second));
    OK(cuCtxSynchronize());
    EQUAL(written_places(), 0x1f);
    BETWEEN(ns_between(2, 3), 0.99 * LONG_NS / 4, INFINITY);
    if (same_executable)
        BETWEEN(ns_between(2, 4), 0.99 * LONG_NS / 2, INFINITY);
    else if (!stalled)
        BETWEEN(ns_between(2, 4), -INFINITY, 0);
    OK(cuGraphDestroy(graph));
}

static void test_event_nodes(void)
{
    CUgraph graph = new_graph();
    CUgraphNode wait = NULL, record = NULL;
    CUevent read = NULL;
    float ms = NAN;
    OK(cuGraphAddEventWaitNode(&wait, graph, NULL, 0, fixture.events[1]));
    CUgraphNode work = add_spin(graph, add_stamp(graph, wait, 1), 5 * MS);
    OK(cuGraphAddEventRecordNode(&record, graph, &work, 1, fixture.events[0]));
    OK(cuGraphEventWaitNodeSetEvent(wait, fixture.events[0]));
    OK(cuGraphEventRecordNodeSetEvent(record, fixture.events[1]));
    OK(cuGraphEventWaitNodeGetEvent(wait, &read));
    EQUAL(read, fixture.events[0]);
    OK(cuGraphEventRecordNodeGetEvent(record, &read));
    EQUAL(read, fixture.events[1]);
    CUgraphExec executable = instantiate(graph);

    for (int swapped = 0; swapped < 2; swapped++) {
        CUevent before = fixture.events[swapped], after = fixture.events[!swapped];
        if (swapped) {
            OK(cuGraphExecEventWaitNodeSetEvent(executable, wait, before));
            OK(cuGraphExecEventRecordNodeSetEvent(executable, record, after));
        }
        launch_stamp(fixture.other_stream, 0, false);
        OK(spin(fixture.spin, fixture.other_stream, 20 * MS));
        OK(cuEventRecord(before, fixture.other_stream));
        OK(cuGraphLaunch(executable, fixture.stream));
        OK(cuCtxSynchronize());
        BETWEEN(ns_between(0, 1), 19.9 * MS, INFINITY);
        OK(cuEventElapsedTime(&ms, before, after));
        BETWEEN(ms, 4.9, INFINITY);
    }
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void test_instantiation(void)
{
    const cuuint64_t unreported = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    CUgraph graph = new_graph();
    EQUAL(run_graph(graph), 0);
    add_stamp(graph, NULL, 0);
    CUgraphExec executable = NULL;
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {unreported | CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
                                            fixture.stream, NULL, CUDA_GRAPH_INSTANTIATE_ERROR};
    cuuint64_t flags = 1;
    OK(cuGraphInstantiateWithParams(&executable, graph, &params));
    EQUAL(params.result_out, CUDA_GRAPH_INSTANTIATE_SUCCESS);
    OK(cuGraphExecGetFlags(executable, &flags));
    EQUAL(flags, 0);
    OK(cuGraphUpload(executable, fixture.stream));
    OK(cuStreamSynchronize(fixture.stream));
    EQUAL(written_places(), 0);
    add_stamp(graph, NULL, 1); /* too late */
    EQUAL(run_executable(executable), 0x1);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

void test_graph_replay(void)
{
    test_branches();
    test_order_of_launches(true);
    test_order_of_launches(false);
    test_event_nodes();
    test_instantiation();
}
