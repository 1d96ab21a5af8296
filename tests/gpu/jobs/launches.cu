// Launches through the CUDA runtime in every way that it offers, then ends as argv[1] says.
#include <cooperative_groups.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <thread>

#include "job.cuh"

__device__ unsigned total;

__device__ void work(unsigned long long ns)
{
    spin(ns);
    atomicAdd(&total, 1);
}

__global__ void chevrons(unsigned long long ns)
{
    work(ns);
}
__global__ void plain(unsigned long long ns)
{
    work(ns);
}
__global__ void extended(unsigned long long ns)
{
    work(ns);
}
__global__ void threaded(unsigned long long ns)
{
    work(ns);
}
__global__ void last(unsigned long long ns)
{
    work(ns);
}

__global__ void cooperative(unsigned long long ns)
{
    work(ns);
    cooperative_groups::this_grid().sync();
}

static void launch_in_every_way(unsigned long long ns)
{
    void *arguments[] = {&ns};
    chevrons<<<dim3(2, 3), 32, 128>>>(ns);
    CHECK(cudaGetLastError());
    CHECK(cudaLaunchKernel((void *)plain, 1, 1, arguments, 0, 0));
    CHECK(cudaLaunchCooperativeKernel((void *)cooperative, 4, 32, arguments, 0, 0));

    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {4, 32, 0, 0, &cluster, major >= 9};
    CHECK(cudaLaunchKernelExC(&config, (void *)extended, arguments));
}

int main(int argc, char **argv)
{
    const char *ending = argc > 1 ? argv[1] : "exit";
    for (int i = 0; i < 50; i++)
        launch_in_every_way(200000);
    std::thread threads[4];
    for (auto &thread : threads)
        thread = std::thread([] {
            for (int i = 0; i < 25; i++)
                threaded<<<1, 1>>>(20000);
        });
    for (auto &thread : threads)
        thread.join();

    chevrons<<<1, 4096>>>(0);
    printf("a block too large: %s\n", cudaGetErrorName(cudaGetLastError()));
    CHECK(cudaDeviceSynchronize());
    unsigned result;
    CHECK(cudaMemcpyFromSymbol(&result, total, sizeof result));
    printf("total: %u\n", result);
    fflush(stdout);

    last<<<1, 1>>>(1000000);
    if (!strcmp(ending, "reset")) {
        CHECK(cudaDeviceReset());
        last<<<1, 1>>>(1000000);
        CHECK(cudaDeviceReset());
        return 0;
    }
    CHECK(cudaDeviceSynchronize());
    if (!strcmp(ending, "_exit"))
        _exit(0);
    if (!strcmp(ending, "kill")) {
        sleep(1);
        raise(SIGKILL);
    }
    return 0;
}
