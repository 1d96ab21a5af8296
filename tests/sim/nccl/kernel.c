#include "kernel.h"

#include "../program.h"

#define BASE_NS 10000
#define BYTES_PER_NS 100

/* The program's values. */
enum { COLLECTIVES, SEND_PEERS, RECEIVE_PEERS };

static bool has(uint64_t peers, int peer)
{
    return peers >> peer & 1;
}

static void enter(struct tally *tally, uint64_t times, int64_t time_ns)
{
    /* The time goes first: a peer reads it as soon as it sees the count. */
    for (; times > 0; times--) {
        tally->time_ns[(tally->count + 1) % TIMES_KEPT] = time_ns;
        tally->count++;
    }
}

static void begin(struct sim_program *program, int64_t time_ns)
{
    struct ncclComm *communicator = program->target;
    if (communicator->closed)
        return;
    struct member *self = &communicator->members[communicator->rank];
    enter(&self->collectives, program->values[COLLECTIVES], time_ns);
    for (int peer = 0; peer < communicator->size; peer++) {
        enter(&self->sends[peer], has(program->values[SEND_PEERS], peer), time_ns);
        enter(&self->receives[peer], has(program->values[RECEIVE_PEERS], peer), time_ns);
    }
}

/* Moves `last_ns` on to when the peer caught up with us. */
static void await(const struct tally *ours, const struct tally *theirs, int64_t *last_ns)
{
    uint64_t count = ours->count;
    int64_t time_ns = theirs->count >= count ? theirs->time_ns[count % TIMES_KEPT] : SIM_NEVER;
    if (time_ns > *last_ns)
        *last_ns = time_ns;
}

static int64_t until_peers_entered(struct sim_program *program, int64_t now_ns)
{
    struct ncclComm *communicator = program->target;
    if (communicator->closed)
        return now_ns;
    int rank = communicator->rank;
    const struct member *self = &communicator->members[rank];
    int64_t last_ns = 0;
    for (int peer = 0; peer < communicator->size; peer++) {
        const struct member *other = &communicator->members[peer];
        if (program->values[COLLECTIVES])
            await(&self->collectives, &other->collectives, &last_ns);
        if (has(program->values[SEND_PEERS], peer))
            await(&self->sends[peer], &other->receives[rank], &last_ns);
        if (has(program->values[RECEIVE_PEERS], peer))
            await(&self->receives[peer], &other->sends[rank], &last_ns);
    }
    return last_ns;
}

static void count_finished(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    ((struct ncclComm *)program->target)->kernels_pending--;
}

ncclResult_t sim_launch_work(struct ncclComm *communicator, CUstream stream,
                             const char *kernel_name, const struct work *work)
{
    CUkernel kernel;
    CUstreamCaptureStatus capture;
    if (cuLibraryGetKernel(&kernel, communicator->library, kernel_name) != CUDA_SUCCESS ||
        cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS)
        return ncclUnhandledCudaError;
    bool runs_once = capture == CU_STREAM_CAPTURE_STATUS_NONE;
    struct sim_program program = {
        .begin = begin,
        .until = until_peers_entered,
        .end = runs_once ? count_finished : NULL,
        .run_ns = BASE_NS + (int64_t)(work->bytes / BYTES_PER_NS),
        .target = communicator,
        .values = {[COLLECTIVES] = work->collectives,
                   [SEND_PEERS] = work->send_peers,
                   [RECEIVE_PEERS] = work->receive_peers},
    };
    CUlaunchConfig config = {16, 1, 1, 512, 1, 1, 0, stream, NULL, 0};
    communicator->kernels_pending += runs_once;
    if (cuLaunchKernelEx(&config, (CUfunction)kernel, (void *[]){&program}, NULL) == CUDA_SUCCESS)
        return ncclSuccess;
    communicator->kernels_pending -= runs_once;
    return ncclUnhandledCudaError;
}
