/* Many threads that come and go, launching at once: nothing fails, and memory stays flat.
 * Usage: test_threads [LAUNCHES] */
#include "check.h"
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define THREADS 8
#define ROUNDS 10
#define ALLOWED_GROWTH_KB 2048

static CUcontext context;
static CUkernel kernel;
static long launches_per_thread;

static void *launch_many(void *unused)
{
    CUstream streams[] = {NULL, CU_STREAM_PER_THREAD, CU_STREAM_LEGACY};
    CUevent start, end;
    OK(cuCtxSetCurrent(context));
    OK(cuStreamCreate(&streams[0], CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, 0));
    for (long i = 0; i < launches_per_thread; i++) {
        CUstream stream = streams[i % 64 ? i % 2 : 2];
        OK(cuEventRecord(start, stream) || spin((CUfunction)kernel, stream, 500) ||
           cuEventRecord(end, stream));
    }
    float ms = 0;
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&ms, start, end));
    HOLDS(ms >= 0.0005f);
    OK(cuEventDestroy(start));
    OK(cuEventDestroy(end));
    OK(cuStreamDestroy(streams[0]));
    return unused;
}

/* Returns the peak of resident memory so far. */
static long run_round_kb(void)
{
    pthread_t threads[THREADS];
    struct rusage usage;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, launch_many, NULL) != 0)
            abort();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    OK(cuCtxSynchronize());
    OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

int main(int argc, char **argv)
{
    CUlibrary library;
    launches_per_thread = (argc > 1 ? strtol(argv[1], NULL, 10) : 400000) / THREADS / ROUNDS;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuLibraryLoadData(&library, "", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "work"));
    long first_kb = run_round_kb(), last_kb = first_kb;
    for (int round = 1; round < ROUNDS; round++)
        last_kb = run_round_kb();
    printf("resident: %ld kB after the first round, %ld kB after the last\n", first_kb, last_kb);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* they hoard freed memory */
    BETWEEN(last_kb - first_kb, 0, ALLOWED_GROWTH_KB);
#endif
    return check_summary();
}
