#include "group.h"

#include "kernel.h"

#include <stdlib.h>

static _Thread_local struct {
    int depth;
    struct call *calls; /* one that is done has no communicator */
    size_t count;
} group;

/* Adds a call to a kernel's work, unless it must wait for the next kernel. */
static bool fuse(struct work *work, const struct call *call)
{
    if (call->kind == COLLECTIVE) {
        work->collectives++;
    } else {
        uint64_t *peers = call->kind == SEND ? &work->send_peers : &work->receive_peers;
        uint64_t peer = UINT64_C(1) << call->peer;
        if (*peers & peer)
            return false;
        *peers |= peer;
    }
    work->bytes += call->bytes;
    return true;
}

/* One kernel serves all the calls that share a communicator and a stream with the first. */
static ncclResult_t run_from(struct call *calls, size_t count)
{
    struct call first = calls[0];
    struct work work = {0};
    if (first.kind == JOIN) {
        sim_communicator_await_peers(first.communicator);
        return ncclSuccess;
    }
    for (struct call *call = calls; call < calls + count; call++)
        if (call->communicator == first.communicator && call->stream == first.stream &&
            fuse(&work, call))
            call->communicator = NULL;
    return sim_launch_work(first.communicator, first.stream, first.kernel_name, &work);
}

ncclResult_t ncclGroupStart(void)
{
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (group.depth == 0)
        return ncclInvalidUsage;
    if (--group.depth > 0)
        return ncclSuccess;
    ncclResult_t result = ncclSuccess;
    for (size_t i = 0; i < group.count && result == ncclSuccess; i++)
        if (group.calls[i].communicator)
            result = run_from(&group.calls[i], group.count - i);
    free(group.calls);
    group.calls = NULL;
    group.count = 0;
    return result;
}

ncclResult_t sim_group_add(struct call call)
{
    struct call *calls = reallocarray(group.calls, group.count + 1, sizeof *calls);
    if (!calls)
        return ncclSystemError;
    group.calls = calls;
    group.calls[group.count++] = call;
    ncclGroupStart();
    return ncclGroupEnd();
}
