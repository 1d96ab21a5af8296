// Replays graphs in ways that would show a stale or misordered copy, and prints what they computed.
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "job.cuh"

enum { REPLAYS = 120 };

// Reads, waits and writes, so that two launches that overlap lose an update.
__global__ void fold(uint64_t *state, uint64_t value)
{
    uint64_t before = *(volatile uint64_t *)state;
    spin(30000);
    *state = before * 1000003 + value;
}

__global__ void fold_twice(uint64_t *state, uint64_t value)
{
    *state = (*state * 1000003 + value) * 1000003 + value;
}

__global__ void gather(uint64_t *state, uint64_t count)
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    for (uint64_t i = 1; i <= count; i++)
        state[0] = state[0] * 31 + state[i];
}

static uint64_t *state; // the result, a branch's, a filled word, a copied word, and constants
static cudaStream_t streams[2];

struct Kernel {
    uint64_t *place, value;
    void *arguments[2] = {&place, &value};
    cudaKernelNodeParams parameters;

    Kernel(void (*function)(uint64_t *, uint64_t), uint64_t *place, uint64_t value)
        : place(place), value(value), parameters{(void *)function, 1, 1, 0, arguments, nullptr}
    {
    }

    const cudaKernelNodeParams *get() const
    {
        return &parameters;
    }
};

static cudaMemsetParams fill(unsigned value)
{
    return {state + 2, 0, value, 4, 1, 1};
}

static cudaGraph_t child_graph(uint64_t value)
{
    cudaGraph_t graph;
    cudaGraphNode_t first, second;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, Kernel(fold, state + 1, value).get()));
    CHECK(
        cudaGraphAddKernelNode(&second, graph, &first, 1, Kernel(fold_twice, state + 1, 5).get()));
    return graph;
}

// Four branches, and a kernel that joins them.
struct Diamond {
    cudaGraph_t graph;
    cudaGraphNode_t kernel, child, memset, memcpy, join;

    explicit Diamond(uint64_t value)
    {
        cudaGraph_t inner = child_graph(value);
        cudaMemsetParams filling = fill(value);
        CHECK(cudaGraphCreate(&graph, 0));
        CHECK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, Kernel(fold, state, value).get()));
        CHECK(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, inner));
        CHECK(cudaGraphAddMemsetNode(&memset, graph, nullptr, 0, &filling));
        CHECK(cudaGraphAddMemcpyNode1D(&memcpy, graph, nullptr, 0, state + 3, state + 4, 8,
                                       cudaMemcpyDefault));
        cudaGraphNode_t branches[] = {kernel, child, memset, memcpy};
        CHECK(cudaGraphAddKernelNode(&join, graph, branches, 4, Kernel(gather, state, 3).get()));
        CHECK(cudaGraphDestroy(inner));
    }
};

static void set_one_node(cudaGraphExec_t executable, const Diamond &source, unsigned turn)
{
    cudaMemsetParams filling = fill(turn);
    cudaGraph_t inner = child_graph(turn);
    Kernel kernel(turn % 4 ? fold : fold_twice, state, turn);
    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel = {(void *)fold, 1, 1, 0, kernel.arguments, nullptr};
    switch (turn % 7) {
    case 0:
        CHECK(cudaGraphExecKernelNodeSetParams(executable, source.kernel, kernel.get()));
        break;
    case 1:
        CHECK(cudaGraphExecMemsetNodeSetParams(executable, source.memset, &filling));
        break;
    case 2:
        CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, source.memcpy, state + 3,
                                                 state + 4 + turn % 3, 8, cudaMemcpyDefault));
        break;
    case 3:
        CHECK(cudaGraphExecChildGraphNodeSetParams(executable, source.child, inner));
        break;
    case 4:
        CHECK(cudaGraphExecNodeSetParams(executable, source.kernel, &any));
        break;
    default:
        CHECK(cudaGraphNodeSetEnabled(executable, source.kernel, turn % 7 == 6));
    }
    CHECK(cudaGraphDestroy(inner));
}

static cudaGraph_t captured(bool allocating)
{
    cudaGraph_t graph;
    void *scratch;
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 1, 0, streams[0], &early, major >= 9};
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    if (allocating)
        CHECK(cudaMallocAsync(&scratch, 64, streams[0]));
    fold<<<1, 1, 0, streams[0]>>>(state + 1, 7);
    CHECK(cudaLaunchKernelEx(&config, gather, state, 1));
    if (allocating)
        CHECK(cudaFreeAsync(scratch, streams[0]));
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    return graph;
}

int main(int, char **argv)
{
    auto is = [&](const char *scenario) { return !strcmp(argv[1], scenario); };
    const uint64_t start[] = {1, 2, 3, 4, 11, 13, 17};
    CHECK(cudaMalloc(&state, sizeof start));
    CHECK(cudaMemcpy(state, start, sizeof start, cudaMemcpyDefault));
    for (auto &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    Diamond source(1);
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, is("programmatic") || is("allocating")
                                                ? captured(is("allocating"))
                                                : source.graph));

    for (unsigned turn = 0; turn < REPLAYS; turn++) {
        if (is("setters"))
            set_one_node(executable, source, turn);
        if (is("hot_setter"))
            set_one_node(executable, source, 7 * turn + 3);
        if (is("updates") && turn % 3 == 0) {
            Diamond next(turn);
            cudaGraphExecUpdateResultInfo info;
            CHECK(cudaGraphExecUpdate(executable, next.graph, &info));
            CHECK(cudaGraphDestroy(next.graph));
        }
        if (is("updates") && turn % 12 == 1)
            set_one_node(executable, source, 7 * turn);
        // Nothing but the graph's own ordering keeps these apart.
        for (unsigned i = 0; i < 3; i++)
            CHECK(cudaGraphLaunch(executable, streams[(turn + i) % 2]));
        usleep(8000); // lets the recorder take a copy back, so that many turns run one
    }
    CHECK(cudaGraphLaunch(executable, streams[0]));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaDeviceSynchronize());
    uint64_t result;
    CHECK(cudaMemcpy(&result, state, sizeof result, cudaMemcpyDefault));
    printf("%016lx\n", result);
    return 0;
}
