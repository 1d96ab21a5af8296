/* Launches at a steady rate, on the simulator or a GPU, and prints what the process used.
 * Usage: launch_load THREADS LAUNCHES RATE. recorder_load.py runs it with and without the preload.
 */
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../sim/spin.h"

enum { KERNELS = 4, SHAPES = 50, BURST = 50, REPORTS = 10 };

static const char *const names[KERNELS] = {"attention", "matmul", "norm", "softmax"};
static CUcontext context;
static CUfunction kernels[KERNELS];
static long launches_each;
static double burst_period_ns;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long first_number(const char *path, const char *format)
{
    long number = 0;
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, format, &number) != 1)
        number = 0;
    if (file)
        fclose(file);
    return number;
}

static long recorder_cpu_ns(void)
{
    long total_ns = 0;
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(path, "r");
        if (file && fgets(name, sizeof name, file) && !strncmp(name, "kerntape-", 9)) {
            snprintf(path, sizeof path, "/proc/self/task/%s/schedstat", entry->d_name);
            total_ns += first_number(path, "%ld");
        }
        if (file)
            fclose(file);
    }
    if (folder)
        closedir(folder);
    return total_ns;
}

static void *launch(void *reporting)
{
    CUstream stream;
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    long start_ns = now_ns();
    unsigned seed = 1;
    for (long i = 0; i < launches_each; i++) {
        unsigned site = (unsigned)(i % ((long)KERNELS * SHAPES));
        uint64_t ns = 500 + site * 10 + (unsigned)rand_r(&seed) % 200;
        if (cuLaunchKernel(kernels[site % KERNELS], 1 + site / KERNELS, 1, 1, 1, 1, 1, 0, stream,
                           (void *[]){&ns}, NULL) != CUDA_SUCCESS)
            exit(1);
        if (i % BURST == 0) {
            long due_ns = start_ns + (long)((double)i / BURST * burst_period_ns);
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL);
        }
        if (reporting && (i + 1) % (launches_each / REPORTS) == 0)
            printf("%ld %ld %ld\n", now_ns() - start_ns,
                   first_number("/proc/self/statm", "%*d %ld") * getpagesize(), recorder_cpu_ns());
    }
    cuStreamSynchronize(stream);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long thread_count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > 64)
        return 2;
    launches_each = strtol(argv[2], NULL, 10) / thread_count;
    burst_period_ns = 1e9 * BURST * (double)thread_count / strtod(argv[3], NULL);
    CUmodule module;
    if (launches_each < REPORTS || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
        cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, PTX_HEADER PTX_SPIN("attention") PTX_SPIN("matmul")
                                      PTX_SPIN("norm") PTX_SPIN("softmax")))
        return 1;
    for (size_t i = 0; i < KERNELS; i++)
        cuModuleGetFunction(&kernels[i], module, names[i]);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, launch, i ? NULL : threads);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
