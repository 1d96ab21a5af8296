/* What the parts of the scripted job share; see drive.c. */
#ifndef KT_TESTS_DRIVE_H
#define KT_TESTS_DRIVE_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define TRY(call)                                       \
    do {                                                \
        CUresult result_ = (call);                      \
        if (result_ != CUDA_SUCCESS)                    \
            printf("%.14s: %d\n", #call, (int)result_); \
    } while (0)

enum { STREAMS = 64 };

/* A new thread starts with a copy of its parent's. */
typedef struct {
    char **next;
    CUdevice device;
    CUcontext context;
    CUgreenCtx green;
    CUmodule module;
    CUstream stream, streams[STREAMS];
    CUgraph graph;
    CUgraphExec executable;
    unsigned grid;
} job;

extern _Thread_local job self;

typedef struct {
    const char *name;
    void (*perform)(char **arguments);
} verb;

extern const verb cuda_verbs[], nvtx_verbs[];

void start_cuda(void);
void print_live_events(char **arguments);
long long number(const char *text, long long otherwise);
void sleep_ns(long long ns);

#endif
