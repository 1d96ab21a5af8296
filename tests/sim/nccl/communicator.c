#include "communicator.h"

#include "../program.h"
#include "group.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define POLL_US 500
#define SHARED_BYTES (MAX_RANKS * sizeof(struct member))

/* Never freed, since queued kernels and graphs may still point to a closed one. */
static _Atomic(struct ncclComm *) newest_communicator;

struct shared_name {
    char text[64];
};

static struct shared_name shared_name(uint64_t id)
{
    struct shared_name name;
    snprintf(name.text, sizeof name.text, "/kerntape-sim-nccl-%016" PRIx64, id);
    return name;
}

static struct member *map_members(uint64_t id)
{
    void *memory = MAP_FAILED;
    int file = shm_open(shared_name(id).text, O_RDWR | O_CREAT, 0600);
    if (file < 0)
        return NULL;
    if (ftruncate(file, SHARED_BYTES) == 0)
        memory = mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The simulated GPU moves only when it is looked at, and peers must see this rank enter a kernel
 * even while its job makes no call. */
static void *run_proxy(void *argument)
{
    struct ncclComm *communicator = argument;
    while (!communicator->closed) {
        kt_sim_advance();
        usleep(POLL_US);
    }
    return NULL;
}

static bool start_proxy(struct ncclComm *communicator)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&communicator->proxy, NULL, run_proxy, communicator);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error == 0;
}

static void await_meeting(const struct ncclComm *communicator)
{
    uint64_t meeting = communicator->members[communicator->rank].meetings;
    for (int peer = 0; peer < communicator->size; peer++)
        while (communicator->members[peer].meetings < meeting)
            usleep(POLL_US);
}

static void meet(const struct ncclComm *communicator)
{
    communicator->members[communicator->rank].meetings++;
    await_meeting(communicator);
}

void sim_communicator_await_peers(struct ncclComm *communicator)
{
    await_meeting(communicator);
    /* Every rank has it mapped, so from here on not even SIGKILL leaves it behind. */
    shm_unlink(shared_name(communicator->id).text);
}

static ncclResult_t create(ncclComm_t *handle, int size, uint64_t id, int rank)
{
    if (!handle || size > MAX_RANKS || rank < 0 || rank >= size)
        return ncclInvalidArgument;
    struct ncclComm *communicator = malloc(sizeof *communicator);
    if (!communicator)
        return ncclSystemError;
    *communicator = (struct ncclComm){.id = id, .rank = rank, .size = size};
    communicator->older = atomic_exchange(&newest_communicator, communicator);
    if (cuCtxGetDevice(&communicator->device) != CUDA_SUCCESS ||
        cuLibraryLoadData(&communicator->library, SIM_PROGRAM_IMAGE, NULL, NULL, 0, NULL, NULL,
                          0) != CUDA_SUCCESS)
        return ncclUnhandledCudaError;
    communicator->members = map_members(id);
    if (!communicator->members || !start_proxy(communicator))
        return ncclSystemError;
    communicator->members[rank].meetings++;
    *handle = communicator;
    return sim_group_add((struct call){.kind = JOIN, .communicator = communicator});
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    if (!id)
        return ncclInvalidArgument;
    return getrandom(id, sizeof *id, 0) == sizeof *id ? ncclSuccess : ncclSystemError;
}

static uint64_t mix(uint64_t id, uint64_t more)
{
    id = (id ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return id ^ id >> 32;
}

ncclResult_t ncclCommInitRank(ncclComm_t *handle, int size, ncclUniqueId id, int rank)
{
    uint64_t short_id = 0;
    for (size_t i = 0; i < sizeof id.internal; i++)
        short_id = mix(short_id, (unsigned char)id.internal[i]);
    return create(handle, size, short_id, rank);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *handle, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    (void)config; /* every communicator blocks, which a caller that asked otherwise must allow */
    return ncclCommInitRank(handle, size, id, rank);
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t *handle,
                           ncclConfig_t *config)
{
    (void)config;
    if (!sim_communicator_is_open(parent) || !handle)
        return ncclInvalidArgument;
    struct member *self = &parent->members[parent->rank];
    int size = 0, rank = 0;
    self->color = color;
    self->key = key;
    meet(parent);
    for (const struct member *other = parent->members; other < parent->members + parent->size;
         other++) {
        if (other->color != color)
            continue;
        size++;
        rank += other->key < key || (other->key == key && other < self);
    }
    meet(parent); /* or the next split could overwrite a color that is still being read */
    *handle = NULL;
    uint64_t id = mix(mix(parent->id, self->meetings), (uint64_t)color);
    return color == NCCL_SPLIT_NOCOLOR ? ncclSuccess : create(handle, size, id, rank);
}

ncclResult_t ncclCommAbort(ncclComm_t communicator)
{
    if (!sim_communicator_is_open(communicator))
        return communicator ? ncclInvalidArgument : ncclSuccess;
    communicator->closed = true;
    pthread_join(communicator->proxy, NULL);
    kt_sim_advance(); /* takes the driver's lock, so no hook is still reading the members */
    munmap(communicator->members, SHARED_BYTES);
    cuLibraryUnload(communicator->library);
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator)
{
    if (!sim_communicator_is_open(communicator))
        return ncclInvalidArgument;
    while (communicator->kernels_pending > 0 && !communicator->closed)
        usleep(POLL_US);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator)
{
    ncclCommFinalize(communicator);
    return ncclCommAbort(communicator);
}

#define DEFINE_GETTER(name, member)                             \
    ncclResult_t name(ncclComm_t communicator, int *answer)     \
    {                                                           \
        if (!sim_communicator_is_open(communicator) || !answer) \
            return ncclInvalidArgument;                         \
        *answer = communicator->member;                         \
        return ncclSuccess;                                     \
    }

DEFINE_GETTER(ncclCommCount, size)
DEFINE_GETTER(ncclCommUserRank, rank)
DEFINE_GETTER(ncclCommCuDevice, device)

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *error)
{
    if (!sim_communicator_is_open(communicator) || !error)
        return ncclInvalidArgument;
    *error = ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    if (!version)
        return ncclInvalidArgument;
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
    };
    return result < sizeof texts / sizeof *texts ? texts[result] : "unknown result code";
}
