/* Stream work on memory: copies, fills, and writing or waiting for a word. */
#include "memory.h"
#include "stream.h"

#include <stdlib.h>
#include <string.h>

#define BYTES_PER_NS 50

/* The program's values. */
enum { SOURCE, SIZE, PATTERN, COMPARISON };

static void copy_bytes(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    memmove(program->target, (void *)program->values[SOURCE], program->values[SIZE]);
}

static void free_source(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    free((void *)program->values[SOURCE]);
}

static CUdeviceptr address_of(CUmemorytype type, const void *host, CUdeviceptr device,
                              size_t offset)
{
    CUdeviceptr start = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
    return start && type != CU_MEMORYTYPE_ARRAY ? start + offset : 0;
}

CUresult sim_copy_prepare(struct sim_work *work)
{
    const CUDA_MEMCPY3D *copy = &work->params.memcpy.copyParams;
    CUdeviceptr source =
        address_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes);
    CUdeviceptr target =
        address_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes);
    size_t size = copy->WidthInBytes;
    if (!target || !source || !size || !copy->Height || !copy->Depth)
        return CUDA_ERROR_INVALID_VALUE;
    if (copy->Height > 1 || copy->Depth > 1 || copy->srcY || copy->srcZ || copy->dstY || copy->dstZ)
        return CUDA_ERROR_NOT_SUPPORTED;
    enum sim_memory_kind to = sim_memory_kind(target, size), from = sim_memory_kind(source, size);
    if (to == SIM_OVERRUN || from == SIM_OVERRUN)
        return CUDA_ERROR_INVALID_VALUE;
    work->binding = to * SIM_OVERRUN + from;
    work->program = (struct sim_program){
        .begin = copy_bytes,
        .run_ns = (int64_t)(size / BYTES_PER_NS),
        .target = (void *)target,
        .values = {[SOURCE] = source, [SIZE] = size},
    };
    return CUDA_SUCCESS;
}

static CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream handle,
                     bool synchronous)
{
    struct sim_stream *stream;
    TRY(sim_stream_find_for_work(handle, &stream));
    if (size == 0)
        return CUDA_SUCCESS;
    struct sim_work work = {
        .params.type = CU_GRAPH_NODE_TYPE_MEMCPY,
        .params.memcpy.copyParams = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                     .srcDevice = source,
                                     .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                     .dstDevice = target,
                                     .WidthInBytes = size,
                                     .Height = 1,
                                     .Depth = 1},
    };
    TRY(sim_copy_prepare(&work));
    enum sim_memory_kind to = sim_memory_kind(target, size), from = sim_memory_kind(source, size);
    /* The caller may reuse pageable memory as soon as the call returns. */
    bool waits = !stream->capture && (synchronous || to == SIM_PAGEABLE);
    if (from == SIM_PAGEABLE && !waits && !stream->capture) {
        work.program.values[SOURCE] =
            (uint64_t)memcpy(sim_need(malloc(size)), (void *)source, size);
        work.program.end = free_source;
    }
    sim_stream_submit(stream, &work);
    return waits ? sim_stream_finish(stream) : CUDA_SUCCESS;
}

CUresult sim_copy(CUdeviceptr target, CUdeviceptr source, size_t size)
{
    return copy(target, source, size, NULL, true);
}

CUresult sim_copy_in(CUdeviceptr target, const void *source, size_t size)
{
    return sim_copy(target, (CUdeviceptr)source, size);
}

CUresult sim_copy_out(void *target, CUdeviceptr source, size_t size)
{
    return sim_copy((CUdeviceptr)target, source, size);
}

CUresult sim_copy_async(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy(target, source, size, stream, false);
}

CUresult sim_copy_in_async(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    return sim_copy_async(target, (CUdeviceptr)source, size, stream);
}

CUresult sim_copy_out_async(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    return sim_copy_async((CUdeviceptr)target, source, size, stream);
}

static void fill_bytes(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    memset(program->target, (int)program->values[PATTERN], program->values[SIZE]);
}

static void fill_halves(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    uint16_t *halves = program->target;
    for (size_t i = 0; i < program->values[SIZE] / sizeof *halves; i++)
        halves[i] = (uint16_t)program->values[PATTERN];
}

static void fill_words(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    uint32_t *words = program->target;
    /* Release: a host thread may be polling the word, to learn that earlier work is done. */
    for (size_t i = 0; i < program->values[SIZE] / sizeof *words; i++)
        __atomic_store_n(&words[i], (uint32_t)program->values[PATTERN], __ATOMIC_RELEASE);
}

CUresult sim_fill_prepare(struct sim_work *work)
{
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &work->params.memset;
    size_t element = fill->elementSize, size = fill->width * element;
    if ((element != 1 && element != 2 && element != 4) || fill->dst % element || !fill->height ||
        !sim_memory_reachable(fill->dst, size))
        return CUDA_ERROR_INVALID_VALUE;
    if (fill->height > 1)
        return CUDA_ERROR_NOT_SUPPORTED;
    work->binding = sim_memory_kind(fill->dst, size);
    work->program = (struct sim_program){
        .begin = element == 1   ? fill_bytes
                 : element == 2 ? fill_halves
                                : fill_words,
        .run_ns = (int64_t)(size / BYTES_PER_NS),
        .target = (void *)fill->dst,
        .values = {[SIZE] = size, [PATTERN] = fill->value},
    };
    return CUDA_SUCCESS;
}

/* `type` is that of the node that a capture makes of it. */
static CUresult fill(CUstream handle, CUgraphNodeType type, CUdeviceptr target, unsigned pattern,
                     unsigned element_size, size_t count)
{
    struct sim_stream *stream;
    struct sim_work work = {
        .params = {.type = type, .memset = {target, 0, pattern, element_size, count, 1, NULL}}};
    TRY(sim_stream_find_for_work(handle, &stream));
    TRY(sim_fill_prepare(&work));
    sim_stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult sim_fill8_async(CUdeviceptr target, unsigned char pattern, size_t count, CUstream stream)
{
    return fill(stream, CU_GRAPH_NODE_TYPE_MEMSET, target, pattern, sizeof pattern, count);
}

CUresult sim_fill32_async(CUdeviceptr target, unsigned pattern, size_t count, CUstream stream)
{
    return fill(stream, CU_GRAPH_NODE_TYPE_MEMSET, target, pattern, sizeof pattern, count);
}

CUresult sim_fill8(CUdeviceptr target, unsigned char pattern, size_t count)
{
    return sim_fill8_async(target, pattern, count, NULL);
}

CUresult sim_fill32(CUdeviceptr target, unsigned pattern, size_t count)
{
    return sim_fill32_async(target, pattern, count, NULL);
}

CUresult sim_value_write(CUstream stream, CUdeviceptr target, cuuint32_t value, unsigned flags)
{
    (void)flags; /* they only relax the ordering */
    return fill(stream, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, target, value, sizeof value, 1);
}

static int64_t until_value(struct sim_program *program, int64_t now_ns)
{
    /* Acquire: later work may read what the host wrote before it set the word. */
    uint32_t word = __atomic_load_n((uint32_t *)program->target, __ATOMIC_ACQUIRE);
    uint32_t value = (uint32_t)program->values[PATTERN];
    const bool holds[] = {
        [CU_STREAM_WAIT_VALUE_GEQ] = (int32_t)(word - value) >= 0,
        [CU_STREAM_WAIT_VALUE_EQ] = word == value,
        [CU_STREAM_WAIT_VALUE_AND] = (word & value) != 0,
        [CU_STREAM_WAIT_VALUE_NOR] = (word | value) != UINT32_MAX,
    };
    return holds[program->values[COMPARISON]] ? now_ns : SIM_NEVER;
}

CUresult sim_value_await(CUstream handle, CUdeviceptr target, cuuint32_t value, unsigned comparison)
{
    struct sim_stream *stream;
    TRY(sim_stream_find_for_work(handle, &stream));
    if (target % sizeof value || comparison > CU_STREAM_WAIT_VALUE_NOR ||
        !sim_memory_reachable(target, sizeof value))
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_work work = {
        .params.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        .program = {.until = until_value,
                    .target = (void *)target,
                    .values = {[PATTERN] = value, [COMPARISON] = comparison}},
    };
    sim_stream_submit(stream, &work);
    return CUDA_SUCCESS;
}
