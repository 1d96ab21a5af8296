/* The job that tools/quickstart records when it is given none: a second of made-up training, with
 * gradients "exchanged" on a side stream. It runs on a GPU and on the simulator. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>

#define STEPS 100
#define LAYERS 6

/* Each kernel: its name, blocks, threads in a block, and microseconds. */
#define KERNELS(X)                      \
    X(embedding_lookup, 32, 256, 60)    \
    X(layer_norm, 32, 128, 15)          \
    X(attention_forward, 64, 256, 180)  \
    X(matmul_forward, 64, 256, 320)     \
    X(cross_entropy, 16, 512, 110)      \
    X(matmul_backward, 64, 256, 610)    \
    X(attention_backward, 64, 256, 390) \
    X(exchange_gradients, 8, 512, 450)  \
    X(adam_update, 48, 256, 240)

#define AS_PTX(name, ...) PTX_SPIN(#name)
#define AS_INDEX(name, ...) name,
#define AS_ROW(name, ...) {#name, __VA_ARGS__, NULL},

enum kernel_index { KERNELS(AS_INDEX) KERNEL_COUNT };
static const char ptx[] = PTX_HEADER KERNELS(AS_PTX);
static struct kernel {
    const char *name;
    unsigned blocks, threads, duration_us;
    CUfunction function;
} kernels[] = {KERNELS(AS_ROW)};

static CUstream compute, side;
static CUevent handoff;

#define MUST(call) must(call, #call)
static void must(CUresult result, const char *call)
{
    const char *name;
    if (result == CUDA_SUCCESS)
        return;
    if (cuGetErrorName(result, &name) != CUDA_SUCCESS)
        name = "an unknown error";
    fprintf(stderr, "example: %s gave %s\n", call, name);
    exit(1);
}

static void launch(enum kernel_index index, CUstream stream)
{
    const struct kernel *kernel = &kernels[index];
    uint64_t duration_ns = kernel->duration_us * UINT64_C(1000);
    void *parameters[] = {&duration_ns};
    MUST(cuLaunchKernel(kernel->function, kernel->blocks, 1, 1, kernel->threads, 1, 1, 0, stream,
                        parameters, NULL));
}

static void hand_off(CUstream from, CUstream to)
{
    MUST(cuEventRecord(handoff, from));
    MUST(cuStreamWaitEvent(to, handoff, 0));
}

static void train_step(void)
{
    launch(embedding_lookup, compute);
    for (int layer = 0; layer < LAYERS; layer++) {
        launch(layer_norm, compute);
        launch(attention_forward, compute);
        launch(matmul_forward, compute);
    }
    launch(cross_entropy, compute);
    for (int layer = 0; layer < LAYERS; layer++) {
        launch(matmul_backward, compute);
        launch(attention_backward, compute);
        hand_off(compute, side);
        launch(exchange_gradients, side);
    }
    hand_off(side, compute);
    launch(adam_update, compute);
    MUST(cuStreamSynchronize(compute));
}

int main(void)
{
    CUcontext context;
    CUmodule module;
    char device[256];
    MUST(cuInit(0));
    MUST(cuDeviceGetName(device, sizeof device, 0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, ptx));
    for (int i = 0; i < KERNEL_COUNT; i++)
        MUST(cuModuleGetFunction(&kernels[i].function, module, kernels[i].name));
    MUST(cuStreamCreate(&compute, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    MUST(cuEventCreate(&handoff, CU_EVENT_DISABLE_TIMING));
    for (int step = 0; step < STEPS; step++)
        train_step();
    printf("example: trained for %d steps on %s\n", STEPS, device);
    MUST(cuDevicePrimaryCtxRelease(0));
    return 0;
}
