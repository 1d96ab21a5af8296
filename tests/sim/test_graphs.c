/* What only the simulated driver promises of graphs: exact times in any graph, the oldest entry
 * points, flat memory, and no harm from a host function that blocks or a context that dies. */
#include "conformance/graphs.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GAP_NS 300

static uint64_t *allocate_stamps(size_t count)
{
    uint64_t *stamps = NULL;
    OK(cuMemAllocHost((void **)&stamps, count * sizeof *stamps));
    return stamps;
}

/* Every task starts just when its last dependency ends: nothing is early, and nothing waits in
 * vain. */
static void random_graph_runs_on_time(unsigned seed)
{
    enum { TASKS = 60 };
    CUgraph graph = new_graph();
    CUgraphNode ends[TASKS];
    int64_t start_ns[TASKS] = {0}, end_ns[TASKS];
    uint64_t *stamps = allocate_stamps(TASKS);
    for (int task = 0; task < TASKS; task++) {
        CUgraphNode dependencies[TASKS], stamp = NULL;
        size_t count = 0;
        for (int earlier = 0; earlier < task; earlier++) {
            if (rand_r(&seed) % (task - earlier + 2) != 0)
                continue;
            dependencies[count++] = ends[earlier];
            if (start_ns[task] < end_ns[earlier])
                start_ns[task] = end_ns[earlier];
        }
        CUDA_KERNEL_NODE_PARAMS *params = stamp_params(0);
        *(uint64_t **)params->kernelParams[0] = &stamps[task];
        OK(cuGraphAddKernelNode(&stamp, graph, dependencies, count, params));
        int64_t duration_ns = rand_r(&seed) % 10000;
        ends[task] = add_spin(graph, stamp, (uint64_t)duration_ns);
        end_ns[task] = start_ns[task] + GAP_NS + duration_ns + GAP_NS;
    }
    run_graph(graph);
    for (int task = 0; task < TASKS; task++)
        EQUAL(stamps[task] - stamps[0], start_ns[task]);
    OK(cuGraphDestroy(graph));
    OK(cuMemFreeHost(stamps));
}

#define OLD(name, version) ((PFN_##name##_v##version)dlsym(RTLD_DEFAULT, #name))

static void oldest_entry_points_work(void)
{
    CUgraph graph = new_graph();
    CUgraphNode first = NULL, second = NULL, found = NULL;
    CUgraphExecUpdateResult result = CU_GRAPH_EXEC_UPDATE_ERROR;
    CUDA_KERNEL_NODE_PARAMS_v1
        params = {fixture.stamp, 1, 1, 1, 1, 1, 1, 0, stamp_params(0)->kernelParams, NULL},
        read = {0};
    OK(OLD(cuGraphAddKernelNode, 10000)(&first, graph, NULL, 0, &params));
    OK(OLD(cuGraphAddNode, 12020)(&second, graph, &first, 1,
                                  &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY}));
    OK(OLD(cuGraphRemoveDependencies, 10000)(graph, &first, &second, 1));
    OK(OLD(cuGraphAddDependencies, 10000)(graph, &second, &first, 1));
    OK(OLD(cuGraphNodeGetDependencies, 10000)(first, &found, &(size_t){1}));
    EQUAL(found, second);
    OK(OLD(cuGraphNodeGetDependentNodes, 10000)(second, &found, &(size_t){1}));
    EQUAL(found, first);
    OK(OLD(cuGraphKernelNodeGetParams, 10000)(first, &read));
    EQUAL(read.func, fixture.stamp);

    CUgraphExec executable = instantiate(graph);
    stamp_params(1);
    OK(OLD(cuGraphExecKernelNodeSetParams, 10010)(executable, first, &params));
    EQUAL(run_executable(executable), 0x2);
    stamp_params(2);
    OK(OLD(cuGraphKernelNodeSetParams, 10000)(first, &params));
    OK(OLD(cuGraphExecUpdate, 10020)(executable, graph, &found, &result));
    EQUAL(result, CU_GRAPH_EXEC_UPDATE_SUCCESS);
    EQUAL(run_executable(executable), 0x4);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void use_a_graph_of_each_kind(void)
{
    CUgraph graph = NULL, parent = new_graph();
    CUgraphNode node = NULL, release;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.bytesize = 4096};
    OK(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_stamp(fixture.stream, 0, false);
    OK(cuLaunchHostFunc(fixture.stream, count_params(1).fn, count_params(1).userData));
    OK(cuStreamEndCapture(fixture.stream, &graph));
    add_child(parent, NULL, graph);
    OK(cuGraphAddMemAllocNode(&node, parent, NULL, 0, &allocation));
    OK(cuGraphAddMemFreeNode(&release, parent, &node, 1, allocation.dptr));
    CUgraphExec executable = instantiate(parent);
    OK(cuGraphLaunch(executable, fixture.stream));
    OK(cuGraphExecDestroy(executable) || cuGraphDestroy(parent) || cuGraphDestroy(graph));
    OK(cuStreamSynchronize(fixture.stream));
}

static void memory_stays_flat(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    clear_places();
    use_a_graph_of_each_kind();
    size_t before = mallinfo2().uordblks;
    for (int round = 1; round < 1000; round++)
        use_a_graph_of_each_kind();
    BETWEEN(mallinfo2().uordblks, 0, before + 16384);
    EQUAL(fixture.places[1], 1000);
    OK(cuMemGetInfo(&free_bytes, &total_bytes));
    EQUAL(free_bytes, total_bytes);
}

static void wait_for_post(void *semaphore)
{
    sem_wait(semaphore);
}

static void blocked_host_function_holds_only_its_stream(void)
{
    static sem_t semaphore;
    OK(sem_init(&semaphore, 0, 0));
    clear_places();
    OK(cuLaunchHostFunc(fixture.stream, wait_for_post, &semaphore));
    launch_stamp(fixture.stream, 0, false);
    OK(spin(fixture.spin, fixture.other_stream, 5 * MS));
    launch_stamp(fixture.other_stream, 1, false);
    while (!__atomic_load_n(&fixture.places[1], __ATOMIC_ACQUIRE))
        usleep(100);
    EQUAL(cuStreamQuery(fixture.stream), CUDA_ERROR_NOT_READY);
    OK(sem_post(&semaphore));
    OK(cuStreamSynchronize(fixture.stream));
    EQUAL(written_places(), 0x3);
}

static void graphs_outlive_their_context(void)
{
    CUgraph graph = new_graph();
    CUgraphNode node = add_stamp(graph, NULL, 0);
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &(CUDA_MEM_ALLOC_NODE_PARAMS){.bytesize = 1}));
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphLaunch(executable, fixture.stream));
    OK(cuDevicePrimaryCtxReset(0));
    OK(cuDevicePrimaryCtxRetain(&fixture.context, 0));
    EQUAL(cuGraphLaunch(executable, NULL), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

int main(void)
{
    char gap[16];
    snprintf(gap, sizeof gap, "%d", GAP_NS);
    setenv("KERNTAPE_SIM_GRAPH_GAP_TIME", gap, 1);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&fixture.context, 0));
    OK(cuCtxSetCurrent(fixture.context));
    set_up_graphs();
    for (unsigned seed = 1; seed <= 50; seed++)
        random_graph_runs_on_time(seed);
    oldest_entry_points_work();
    memory_stays_flat();
    blocked_host_function_holds_only_its_stream();
    graphs_outlive_their_context();
    return check_summary();
}
