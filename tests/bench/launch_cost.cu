// What kerntape adds to one launch on a real GPU, from paused and recording blocks in turn.
// Run it under the preload; overhead.py does. It prints a name and nanoseconds on each line.
#include <cuda.h>
#include <kerntape/kerntape.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "../gpu/jobs/job.cuh"

enum { BLOCK = 200 };

__global__ void empty()
{
}

// The first 3 us need nothing from the kernel before, so a programmatic launch can hide them.
__global__ void staged()
{
#if __CUDA_ARCH__ >= 900
    spin(3000);
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
    spin(10000);
#endif
}

__global__ void hold(unsigned long long ns)
{
    spin(ns);
}

template <typename Block> static void compare(const char *name, int rounds, Block block)
{
    std::vector<double> bare, added;
    for (int round = 0; round < rounds; round++) {
        double ns[2];
        for (int turn = 0; turn < 2; turn++) {
            int recording = (turn + round) % 2;
            recording ? kerntape_resume() : kerntape_pause();
            ns[recording] = block() / BLOCK;
        }
        bare.push_back(ns[0]);
        added.push_back(ns[1] - ns[0]);
    }
    std::sort(bare.begin(), bare.end());
    std::sort(added.begin(), added.end());
    printf("%s\t%.0f\t%.0f\n", name, bare[rounds / 2], added[rounds / 2]);
}

template <typename Launch> static double host_ns(Launch launch)
{
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < BLOCK; i++)
        launch();
    double ns = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
    CHECK(cudaDeviceSynchronize());
    return ns;
}

// Behind a backlog, so that the host's time does not count.
static double gpu_ns(cudaStream_t stream, bool programmatic)
{
    static cudaEvent_t start, end;
    if (!start) {
        CHECK(cudaEventCreate(&start));
        CHECK(cudaEventCreate(&end));
    }
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 1, 0, stream, &early, programmatic};
    hold<<<1, 1, 0, stream>>>(4000000);
    CHECK(cudaEventRecord(start, stream));
    for (int i = 0; i < BLOCK; i++)
        CHECK(cudaLaunchKernelEx(&config, staged));
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaEventSynchronize(end));
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, end));
    return ms * 1e6;
}

int main(int argc, char **)
{
    cudaStream_t stream;
    CUfunction function;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaGetFuncBySymbol(&function, (void *)empty));
    auto by_driver = [&] {
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
    };
    if (argc > 1) {
        compare("host, driver call", 600, [&] { return host_ns(by_driver); });
        compare("host, runtime call", 600,
                [&] { return host_ns([&] { empty<<<1, 1, 0, stream>>>(); }); });
        return 0;
    }
    compare("host, driver call", 21, [&] { return host_ns(by_driver); });
    compare("GPU, ordinary kernel", 11, [&] { return gpu_ns(stream, false); });
    compare("GPU, programmatic kernel", 11, [&] { return gpu_ns(stream, true); });
    return 0;
}
