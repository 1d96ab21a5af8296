// Kernels whose results depend on how they were launched: cooperatively, in clusters, and on the
// few SMs of a green context.
#include <cooperative_groups.h>
#include <cuda.h>

#include <string>

#include "job.cuh"

#define DRIVER(call) CHECK((cudaError_t)(call))

namespace groups = cooperative_groups;
enum { BLOCKS = 64, ROUNDS = 500, SMS = 16 };

__device__ unsigned values[BLOCKS], used_sms[8];

__global__ void pass_round_the_grid()
{
    const unsigned next = values[(blockIdx.x + 1) % BLOCKS];
    groups::this_grid().sync();
    values[blockIdx.x] = next * 31 + blockIdx.x;
}

__global__ void pass_round_the_cluster()
{
#if __CUDA_ARCH__ >= 900
    __shared__ unsigned own;
    groups::cluster_group cluster = groups::this_cluster();
    own = values[blockIdx.x];
    cluster.sync();
    const unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
    values[blockIdx.x] = *cluster.map_shared_rank(&own, next) * 31 + blockIdx.x;
    cluster.sync();
#endif
}

__global__ void note_sm()
{
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    atomicOr(&used_sms[sm / 32], 1u << sm % 32);
    values[blockIdx.x] = values[blockIdx.x] * 31 + blockIdx.x;
    spin(5000);
}

static cudaStream_t green_stream(unsigned *sms)
{
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    unsigned parts = 1;
    DRIVER(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    DRIVER(cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, SMS));
    DRIVER(cuDevResourceGenerateDesc(&description, &part, 1));
    DRIVER(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    DRIVER(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    *sms = part.sm.smCount;
    return stream;
}

int main(int argc, char **argv)
{
    const std::string scenario = argc > 1 ? argv[1] : "";
    CHECK(cudaSetDevice(0));
    unsigned allowed_sms = 0;
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config = {BLOCKS, 1, 0, nullptr, &attribute, 1};
    void (*kernel)() = pass_round_the_grid;
    if (scenario == "cluster") {
        attribute.id = cudaLaunchAttributeClusterDimension;
        attribute.val.clusterDim = {4, 1, 1};
        kernel = pass_round_the_cluster;
    } else if (scenario == "green") {
        config = {BLOCKS, 1, 0, green_stream(&allowed_sms)};
        kernel = note_sm;
    } else if (scenario != "cooperative") {
        fputs("usage: teamwork cooperative|cluster|green\n", stderr);
        return 2;
    }
    for (int round = 0; round < ROUNDS; round++)
        CHECK(cudaLaunchKernelEx(&config, kernel));
    CHECK(cudaStreamSynchronize(config.stream));

    unsigned results[BLOCKS], masks[8], sms = 0;
    CHECK(cudaMemcpyFromSymbol(results, values, sizeof results));
    CHECK(cudaMemcpyFromSymbol(masks, used_sms, sizeof masks));
    for (unsigned mask : masks)
        sms += __builtin_popcount(mask);
    for (unsigned result : results)
        printf("%u\n", result);
    return sms > allowed_sms;
}
