/* Communicators: ranks that meet in shared memory. As in NCCL, one thread at a time may use one;
 * the driver's hooks read it from any thread. */
#ifndef SIM_COMMUNICATOR_H
#define SIM_COMMUNICATOR_H

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#define MAX_RANKS 64 /* sets of peers are bit masks */
#define TIMES_KEPT 16

/* How often one rank's GPU has entered something, and when it last did. Only that rank writes it.
 */
struct tally {
    _Atomic uint64_t count;
    _Atomic int64_t time_ns[TIMES_KEPT];
};

struct member {
    struct tally collectives, sends[MAX_RANKS], receives[MAX_RANKS];
    _Atomic uint64_t meetings; /* on the host */
    int color, key;            /* of the split in progress */
};

struct ncclComm {
    struct member *members; /* shared */
    uint64_t id;
    int rank, size;
    CUdevice device;
    CUlibrary library;
    pthread_t proxy;
    _Atomic bool closed;
    _Atomic int kernels_pending; /* not counting replays of graphs */
    struct ncclComm *older;
};

/* Returns once every rank has been created. */
void sim_communicator_await_peers(struct ncclComm *communicator);

static inline bool sim_communicator_is_open(const struct ncclComm *communicator)
{
    return communicator && !communicator->closed;
}

#endif
