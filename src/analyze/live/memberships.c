#include "analyze/live/memberships.h"

#include "analyze/comms/transfer.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"

/* A stream holds 1,024 operations, so a kernel's time comes before that many batches follow it. */
enum { BATCH_MEETINGS = 1024, NODE_MEETINGS = 509 };

/* Where a call and its kernel find each other, since either may come first. */
typedef struct kt_meeting {
    uint64_t key;          /* a batch, or a graph's node */
    uint64_t communicator; /* 0 if the members need not wait alike */
    int64_t gpu_ns;
    uint32_t weight, window;
    uint8_t timing, class;
    bool has_call, has_kernel, replayed;
} meeting;

static kt_membership *find(const kt_memberships *own, uint64_t communicator)
{
    for (size_t i = 0; i < own->count; i++)
        if (own->items[i]->communicator == communicator)
            return own->items[i];
    return NULL;
}

static kt_membership *add(kt_memberships *own, uint64_t communicator)
{
    size_t place = own->count;
    if (place < KT_MOST_MEMBERSHIPS) {
        own->items[own->count++] = XNEW(kt_membership);
    } else {
        place = 0;
        for (size_t i = 1; i < own->count; i++)
            place = own->items[i]->used_ns < own->items[place]->used_ns ? i : place;
    }
    *own->items[place] = (kt_membership){.communicator = communicator};
    return own->items[place];
}

/* 0 if it has none. */
static uint64_t key_of(const kerntape_record *record)
{
    if (record->graph <= 0)
        return record->batch;
    return record->node < 0 ? 0 : (uint64_t)record->graph << 16 ^ (uint64_t)record->node;
}

/* NULL if it has none, or if a later batch has taken its place. */
static meeting *meeting_of(kt_memberships *own, const kerntape_record *record)
{
    bool replayed = record->graph > 0;
    uint64_t key = key_of(record);
    if (!key)
        return NULL;
    if (!own->meetings)
        own->meetings = XCNEWVEC(meeting, BATCH_MEETINGS + NODE_MEETINGS);
    meeting *found =
        &own->meetings[replayed ? BATCH_MEETINGS + key % NODE_MEETINGS : key % BATCH_MEETINGS];
    if (!replayed && found->key > key)
        return NULL;
    if (found->key != key)
        *found = (meeting){.key = key, .replayed = replayed};
    return found;
}

static kt_stay *stay_of(kt_memberships *own, uint64_t communicator)
{
    if (!communicator)
        return own->others = own->others ? own->others : XCNEW(kt_stay);
    kt_membership *member = find(own, communicator);
    return member ? &member->stay : NULL;
}

static void meet(kt_memberships *own, meeting *pair)
{
    if (!pair->has_call || !pair->has_kernel)
        return;
    pair->has_kernel = false;
    kt_stay *stay = stay_of(own, pair->communicator);
    if (stay)
        kt_stay_add(stay, pair->replayed ? KT_REPLAYED_CLASS : pair->class,
                    &(kerntape_record){.timing = pair->timing,
                                       .gpu_ns = pair->gpu_ns,
                                       .weight = pair->weight,
                                       .window = pair->window});
}

static void count_issued(kt_memberships *own, const kerntape_record *collective)
{
    const kerntape_nccl *nccl = collective->nccl;
    kt_membership *member = find(own, nccl->communicator);
    member = member ? member : add(own, nccl->communicator);
    member->size = nccl->size;
    member->used_ns = collective->host_start_ns;
    member->issued = kt_greater(member->issued, kt_plus(collective->sequence, 1));
}

void kt_memberships_add_call(kt_memberships *own, const kerntape_record *collective)
{
    /* The root of a broadcast or a reduction need not wait, and pipeline stages wait unequally. */
    static const char *const mutual[] = {"AllReduce", "AllGather", "ReduceScatter", "AlltoAll"};
    const kerntape_nccl *nccl = collective->nccl;
    if (collective->result != 0 || !nccl || !nccl->communicator || nccl->size == 1)
        return;
    const char *operation = kt_operation_of(collective->api);
    bool sends = !strcmp(operation, "Send"), has_peer = sends || !strcmp(operation, "Recv");
    if (!has_peer)
        count_issued(own, collective);
    else if (key_of(collective))
        kt_stage_add(&own->stage, collective, key_of(collective), sends);

    meeting *pair = meeting_of(own, collective);
    if (!pair || pair->has_call)
        return;
    size_t kind = 0;
    while (kind < ARRAY_SIZE(mutual) && strcmp(mutual[kind], operation) != 0)
        kind++;
    pair->communicator = kind < ARRAY_SIZE(mutual) ? nccl->communicator : 0;
    if (has_peer)
        kind += 1 + sends + 2 * (size_t)(nccl->peer > nccl->rank);
    size_t digits = (size_t)__builtin_clzll((uint64_t)collective->bytes | 1);
    pair->class = (uint8_t)((digits + 5 * kind) % KT_DIRECT_CLASSES);
    pair->has_call = true;
    meet(own, pair);
}

void kt_memberships_add_kernel(kt_memberships *own, const kerntape_record *launch)
{
    meeting *pair = meeting_of(own, launch);
    if (!pair)
        return;
    if (pair->has_kernel && pair->timing == KERNTAPE_TIMED && launch->timing == KERNTAPE_TIMED) {
        pair->gpu_ns = kt_plus(pair->gpu_ns, launch->gpu_ns); /* one call, in several kernels */
        return;
    }
    pair->gpu_ns = launch->gpu_ns;
    pair->weight = launch->weight;
    pair->window = launch->window;
    pair->timing = (uint8_t)launch->timing;
    pair->has_kernel = true;
    meet(own, pair);
}

void kt_memberships_estimate(kt_memberships *own)
{
    own->others_lately = own->others ? kt_stay_lately(own->others) : (kt_recent_stay){0};
    own->lately = own->others_lately;
    for (size_t i = 0; i < own->count; i++) {
        own->items[i]->lately = kt_stay_lately(&own->items[i]->stay);
        kt_recent_stay_add(&own->lately, own->items[i]->lately);
    }
}

void kt_memberships_mark(kt_memberships *own)
{
    for (size_t i = 0; i < own->count; i++)
        kt_stay_mark(&own->items[i]->stay);
    if (own->others)
        kt_stay_mark(own->others);
    kt_memberships_estimate(own);
}

void kt_memberships_free(kt_memberships *own)
{
    for (size_t i = 0; i < own->count; i++)
        free(own->items[i]);
    free(own->others);
    free(own->meetings);
    *own = (kt_memberships){0};
}
