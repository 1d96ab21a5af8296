#include "analyze/ranks/arrivals.h"

#include <math.h>
#include <stdio.h>

#include "analyze/comms/transfer.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"

/* A batch stays open until so many others have begun. One that lacks its kernel may stay longer,
 * since a GPU time can come seconds after its call. */
enum { FEWEST_OPEN = 1 << 9, MOST_OPEN = 1 << 15 };
enum { MOST_PARTS = 4, MOST_SEATS = 256, MOST_GPUS = 64, MOST_THINNING = 40 };
enum { SHAPES_IN_OCTAVE = 8 };

typedef struct {
    kt_channel_key key;
    int64_t sequence;
    const kerntape_nccl *nccl;
} part;

typedef struct kt_open_batch {
    uint64_t number;
    part parts[MOST_PARTS];
    const char *api;
    int64_t device, stream, bytes;
    int64_t call_ns, start_ns, end_ns;
    uint32_t weight, calls, sends, receives, kernels, chosen, timed;
    uint8_t part_count;
    bool has_collective, overflowed, blocking, unfinished, in_graph;
} batch;

kt_gpu *kt_gpu_of(const kt_process *process, int64_t device)
{
    for (size_t i = 0; i < process->gpu_count; i++)
        if (process->gpus[i]->answer.device == device)
            return process->gpus[i];
    return NULL;
}

static kt_gpu *find_gpu(const kt_arrivals *own, int64_t device)
{
    kt_process *process = own->process;
    kt_gpu *gpu = kt_gpu_of(process, device);
    if (gpu || !own->adds_seats || process->gpu_count == MOST_GPUS)
        return gpu;
    gpu = XCNEW(kt_gpu);
    gpu->answer = kt_blank_rank;
    gpu->answer.device = device;
    gpu->process = process;
    process->gpus = XRESIZEVEC(kt_gpu *, process->gpus, process->gpu_count + 1);
    return process->gpus[process->gpu_count++] = gpu;
}

static bool are_same(kt_channel_key a, kt_channel_key b)
{
    return a.communicator == b.communicator && a.from == b.from && a.to == b.to;
}

static kt_seat *find_seat(const kt_arrivals *own, kt_gpu *gpu, const part *of)
{
    for (size_t i = 0; i < gpu->seat_count; i++)
        if (are_same(gpu->seats[i].key, of->key))
            return &gpu->seats[i];
    if (!own->adds_seats || gpu->seat_count == MOST_SEATS)
        return NULL;
    KT_RESERVE(gpu->seats, gpu->seat_capacity, gpu->seat_count + 1);
    kt_seat *seat = &gpu->seats[gpu->seat_count++];
    *seat = (kt_seat){.key = of->key,
                      .place = of->nccl->rank,
                      .size = of->nccl->size,
                      .gpu = gpu,
                      .largest_bytes = INT64_MIN};
    return seat;
}

static bool is_kept(const kt_seat *seat, int64_t sequence)
{
    uint64_t draw = kt_mix(seat->key.communicator, (uint64_t)sequence);
    return !(draw & ((UINT64_C(1) << seat->thinning) - 1));
}

/* Only the fullest seat is thinned, so that a rare collective keeps all of its timings. */
static void thin(kt_gpu *gpu)
{
    kt_seat *seat = gpu->seats;
    for (kt_seat *each = gpu->seats; each < gpu->seats + gpu->seat_count; each++)
        seat = each->count > seat->count ? each : seat;
    seat->thinning += seat->thinning < MOST_THINNING;
    size_t kept = 0;
    for (size_t i = 0; i < seat->count && seat->thinning < MOST_THINNING; i++)
        if (is_kept(seat, seat->arrivals[i].sequence))
            seat->arrivals[kept++] = seat->arrivals[i];
    gpu->arrival_count -= seat->count - kept;
    seat->count = kept;
    seat->capacity = kept + 1;
    seat->arrivals = XRESIZEVEC(kt_arrival, seat->arrivals, seat->capacity);
}

static bool is_barrier(const char *api)
{
    return strncmp(api, "ncclAll", strlen("ncclAll")) == 0 || !strcmp(api, "ncclReduceScatter");
}

static const char *operation_of(const batch *of)
{
    if (!of->has_collective)
        return of->overflowed ? "AlltoAll" : "SendRecv";
    return kt_operation_of(of->api);
}

/* The last place takes any that are too many. */
static uint8_t operation_in(kt_seat *seat, const char *operation)
{
    uint8_t at = 0;
    while (at + 1 < KT_MOST_OPERATIONS && *seat->operations[at] &&
           strncmp(seat->operations[at], operation, sizeof *seat->operations - 1) != 0)
        at++;
    if (!*seat->operations[at])
        snprintf(seat->operations[at], sizeof *seat->operations, "%s", operation);
    return at;
}

static bool has_one_peer(const batch *of)
{
    const kt_channel_key *a = &of->parts[0].key, *b = &of->parts[1].key;
    return of->part_count == 1 || (of->part_count == 2 && a->from == b->to && a->to == b->from);
}

static kt_arrival arrival_of(kt_seat *seat, const batch *of, int64_t sequence)
{
    uint64_t size = (uint64_t)(SHAPES_IN_OCTAVE * log2(1 + (double)kt_greater(of->bytes, 0)));
    return (kt_arrival){
        .sequence = sequence,
        .call_ns = of->call_ns,
        .start_ns = of->start_ns,
        .ns = of->timed == of->kernels ? (float)kt_minus(of->end_ns, of->start_ns) : -1,
        .weight = of->weight,
        .shape = (uint32_t)kt_mix(kt_hash_of_text(operation_of(of)), size),
        .operation = operation_in(seat, operation_of(of)),
        .parts = of->part_count,
        .barrier = of->has_collective ? is_barrier(of->api) : of->overflowed,
        .blocking = of->blocking,
        .one_peer = has_one_peer(of),
    };
}

static void seat_part(kt_arrivals *own, const batch *of, const part *each)
{
    kt_gpu *gpu = find_gpu(own, of->device);
    kt_seat *seat = gpu ? find_seat(own, gpu, each) : NULL;
    if (!seat) {
        own->unmatched++;
        return;
    }
    if (each == of->parts) {
        gpu->collectives += of->calls;
        gpu->collectives_in_graphs += of->in_graph ? of->calls : 0;
    }
    if (seat->batches++ == 0)
        seat->first_sequence = seat->last_sequence = each->sequence;
    seat->first_sequence = kt_lesser(seat->first_sequence, each->sequence);
    seat->last_sequence = kt_greater(seat->last_sequence, each->sequence);
    seat->calls += 1.0 / of->part_count;
    seat->unfinished += of->unfinished ? 1.0 / of->part_count : 0;
    seat->one_way |= !of->has_collective && (!of->sends || !of->receives);
    if (of->bytes > seat->largest_bytes) {
        seat->largest_bytes = of->bytes;
        seat->largest_operation = kt_hash_of_text(operation_of(of));
    }
    if (!of->kernels || of->chosen < of->kernels || !is_kept(seat, each->sequence))
        return;
    KT_RESERVE(seat->arrivals, seat->capacity, seat->count + 1);
    seat->arrivals[seat->count++] = arrival_of(seat, of, each->sequence);
    if (++gpu->arrival_count > own->most / own->process->gpu_count)
        thin(gpu);
}

static void close_batch(kt_arrivals *own, batch *of)
{
    if (!of->part_count || of->call_ns < own->from_ns || of->call_ns >= own->to_ns)
        return;
    if (of->overflowed && !of->has_collective) {
        /* Only an exchange with every peer is numbered alike on all of them. */
        int64_t peers = of->parts[0].nccl->size - 1;
        if (of->sends < peers || of->receives < peers) {
            own->unmatched++;
            return;
        }
        of->parts[0].key.from = of->parts[0].key.to = KT_EXCHANGES;
        of->part_count = 1;
    }
    for (size_t i = 0; i < of->part_count; i++)
        seat_part(own, of, &of->parts[i]);
}

static batch *place_of(const kt_arrivals *own, uint64_t number)
{
    return &own->open[number & (own->open_count - 1)];
}

static void widen(kt_arrivals *own)
{
    batch *old = own->open;
    size_t old_count = old ? own->open_count : 0;
    own->open_count = old_count ? 4 * old_count : FEWEST_OPEN;
    own->open = XCNEWVEC(batch, own->open_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].number)
            *place_of(own, old[i].number) = old[i];
    free(old);
}

static bool is_waiting(const batch *open)
{
    return open->number && (!open->kernels || !open->part_count);
}

/* NULL if it has been closed. */
static batch *batch_of(kt_arrivals *own, uint64_t number)
{
    if (!own->open)
        widen(own);
    batch *found = place_of(own, number);
    for (; found->number != number && is_waiting(found) && own->open_count < MOST_OPEN;
         found = place_of(own, number))
        widen(own);
    if (found->number >= number)
        return found->number == number ? found : NULL;
    close_batch(own, found);
    *found = (batch){.number = number, .call_ns = INT64_MAX, .start_ns = INT64_MAX};
    return found;
}

/* Like the recorder's draw, a batch goes by its least collective, if it has any. */
static void add_collective(batch *to, part new, const char *api)
{
    const part *old = to->parts;
    if (!to->has_collective || new.key.communicator < old->key.communicator ||
        (new.key.communicator == old->key.communicator &&new.sequence < old->sequence)) {
        to->parts[0] = new;
        to->api = api;
    }
    to->part_count = 1;
    to->has_collective = true;
}

static void add_message(batch *to, part new, bool sends)
{
    to->sends += sends;
    to->receives += !sends;
    for (part *each = to->parts; each < to->parts + to->part_count; each++) {
        if (are_same(each->key, new.key)) {
            each->sequence = kt_lesser(each->sequence, new.sequence);
            return;
        }
    }
    if (to->part_count < MOST_PARTS)
        to->parts[to->part_count++] = new;
    else
        to->overflowed = true;
    for (size_t i = 0; to->overflowed && i < MOST_PARTS; i++)
        to->parts[0].sequence =
            kt_lesser(to->parts[0].sequence, kt_lesser(to->parts[i].sequence, new.sequence));
}

static void add_call(kt_arrivals *own, const kerntape_record *call)
{
    const kerntape_nccl *nccl = call->nccl;
    bool sends = !strcmp(call->api, "ncclSend"), message = sends || !strcmp(call->api, "ncclRecv");
    if (nccl->size == 1 || (message && nccl->peer == nccl->rank))
        return;
    batch *to = call->batch ? batch_of(own, call->batch) : NULL;
    if (!to || !nccl->communicator || call->sequence < 0 || nccl->rank < 0 ||
        nccl->rank >= nccl->size || (message && nccl->peer < 0)) {
        own->unmatched++;
        return;
    }
    if (!to->part_count && own->undecided_count < ARRAY_SIZE(own->undecided))
        own->undecided[own->undecided_count++] = call->batch;
    own->waiting_stream = KERNTAPE_UNKNOWN;
    to->calls++;
    to->device = call->device;
    to->stream = call->stream;
    to->call_ns = kt_lesser(to->call_ns, call->host_start_ns);
    to->bytes = kt_plus(to->bytes, kt_greater(call->bytes, 0));
    part new = {{nccl->communicator, KT_COLLECTIVES, KT_COLLECTIVES}, call->sequence, nccl};
    if (!message) {
        add_collective(to, new, call->api);
    } else if (!to->has_collective) {
        new.key.from = sends ? nccl->rank : nccl->peer;
        new.key.to = sends ? nccl->peer : nccl->rank;
        add_message(to, new, sends);
    }
}

static void add_kernel(kt_arrivals *own, const kerntape_record *launch)
{
    batch *to = batch_of(own, launch->batch);
    if (!to)
        return;
    to->kernels++;
    to->unfinished |= launch->timing == KERNTAPE_UNFINISHED;
    if (launch->kind == KERNTAPE_GRAPH && launch->count != 1) {
        to->in_graph = true;
        return; /* its time is that of other kernels too */
    }
    to->chosen += launch->weight > 0 || launch->timing == KERNTAPE_TIMED;
    to->weight = launch->weight > to->weight ? launch->weight : to->weight;
    if (launch->timing != KERNTAPE_TIMED)
        return;
    to->timed++;
    to->start_ns = kt_lesser(to->start_ns, launch->gpu_start_ns);
    to->end_ns = kt_greater(to->end_ns, kt_plus(launch->gpu_start_ns, launch->gpu_ns));
}

/* `next` is the first launch of other work, or the first wait of the host, since those batches. */
static void decide(kt_arrivals *own, const kerntape_record *next)
{
    for (size_t i = 0; i < own->undecided_count; i++) {
        batch *each = place_of(own, own->undecided[i]);
        if (each->number == own->undecided[i])
            each->blocking = next->kind == KERNTAPE_SYNC || next->stream == each->stream ||
                             next->stream == own->waiting_stream;
    }
    own->undecided_count = 0;
}

void kt_arrivals_add(kt_arrivals *own, const kerntape_record *record)
{
    if (record->result != 0)
        return;
    if (kt_is_launch(record) && record->node < 0) {
        if (record->batch)
            add_kernel(own, record);
        else if (own->undecided_count)
            decide(own, record);
    } else if (record->kind == KERNTAPE_COLLECTIVE && record->nccl) {
        add_call(own, record);
    } else if (record->kind == KERNTAPE_STREAM_WAIT) {
        own->waiting_stream = record->stream;
    } else if (record->kind == KERNTAPE_SYNC) {
        decide(own, record);
    }
}

static int by_sequence(const void *a, const void *b)
{
    return kt_rising(((const kt_arrival *)a)->sequence, ((const kt_arrival *)b)->sequence);
}

void kt_arrivals_finish(kt_arrivals *own)
{
    for (size_t i = 0; i < own->open_count; i++)
        close_batch(own, &own->open[i]);
    free(own->open);
    for (size_t i = 0; i < own->process->gpu_count; i++) {
        const kt_gpu *gpu = own->process->gpus[i];
        for (kt_seat *seat = gpu->seats; seat != gpu->seats + gpu->seat_count; seat++) {
            seat->capacity = seat->count + 1;
            seat->arrivals = XRESIZEVEC(kt_arrival, seat->arrivals, seat->capacity);
            qsort(seat->arrivals, seat->count, sizeof *seat->arrivals, by_sequence);
        }
    }
}
