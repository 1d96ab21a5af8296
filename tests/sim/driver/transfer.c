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

static CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream handle,
                     bool synchronous)
{
    struct sim_stream *stream;
    TRY(sim_stream_find_for_work(handle, &stream));
    if (size == 0)
        return CUDA_SUCCESS;
    enum sim_memory_kind to = sim_memory_kind(target, size), from = sim_memory_kind(source, size);
    if (!target || !source || to == SIM_OVERRUN || from == SIM_OVERRUN)
        return CUDA_ERROR_INVALID_VALUE;
    struct sim_program program = {
        .begin = copy_bytes,
        .run_ns = (int64_t)(size / BYTES_PER_NS),
        .target = (void *)target,
        .values = {[SOURCE] = source, [SIZE] = size},
    };
    /* The caller may reuse pageable memory as soon as the call returns. */
    bool waits = !stream->capture && (synchronous || to == SIM_PAGEABLE);
    if (from == SIM_PAGEABLE && !waits && !stream->capture) {
        program.values[SOURCE] = (uint64_t)memcpy(sim_need(malloc(size)), (void *)source, size);
        program.end = free_source;
    }
    sim_stream_submit(stream, &program);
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

static CUresult submit(CUstream handle, CUdeviceptr target, size_t size, struct sim_program program)
{
    struct sim_stream *stream;
    TRY(sim_stream_find_for_work(handle, &stream));
    if (!sim_memory_reachable(target, size))
        return CUDA_ERROR_INVALID_VALUE;
    program.target = (void *)target;
    program.values[SIZE] = size;
    program.run_ns = (int64_t)(size / BYTES_PER_NS);
    sim_stream_submit(stream, &program);
    return CUDA_SUCCESS;
}

static void fill_bytes(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    memset(program->target, (int)program->values[PATTERN], program->values[SIZE]);
}

static void fill_words(struct sim_program *program, int64_t time_ns)
{
    (void)time_ns;
    uint32_t *words = program->target;
    /* Release: a host thread may be polling the word, to learn that earlier work is done. */
    for (size_t i = 0; i < program->values[SIZE] / sizeof *words; i++)
        __atomic_store_n(&words[i], (uint32_t)program->values[PATTERN], __ATOMIC_RELEASE);
}

CUresult sim_fill8_async(CUdeviceptr target, unsigned char pattern, size_t count, CUstream stream)
{
    return submit(stream, target, count,
                  (struct sim_program){.begin = fill_bytes, .values[PATTERN] = pattern});
}

CUresult sim_fill32_async(CUdeviceptr target, unsigned pattern, size_t count, CUstream stream)
{
    if (target % sizeof(uint32_t))
        return CUDA_ERROR_INVALID_VALUE;
    return submit(stream, target, count * sizeof(uint32_t),
                  (struct sim_program){.begin = fill_words, .values[PATTERN] = pattern});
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
    return sim_fill32_async(target, value, 1, stream);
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

CUresult sim_value_await(CUstream stream, CUdeviceptr target, cuuint32_t value, unsigned comparison)
{
    if (target % sizeof value || comparison > CU_STREAM_WAIT_VALUE_NOR)
        return CUDA_ERROR_INVALID_VALUE;
    return submit(stream, target, sizeof value,
                  (struct sim_program){.until = until_value,
                                       .values = {[PATTERN] = value, [COMPARISON] = comparison}});
}
