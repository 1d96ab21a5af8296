#include "analyze/ranks/job.h"

#include <math.h>

#include "analyze/memory.h"

const kt_rank kt_blank_rank = {
    .rank = KERNTAPE_UNKNOWN,
    .pid = KERNTAPE_UNKNOWN,
    .device = KERNTAPE_UNKNOWN,
    .group = KERNTAPE_UNKNOWN,
    .like_ranks = KERNTAPE_UNKNOWN,
    .delay_ns = NAN,
    .delay_margin_ns = NAN,
    .slower_ns = NAN,
    .work_ns = NAN,
    .host_ns = NAN,
    .transfer_ns = NAN,
    .late_ns = NAN,
    .waiting_ns = NAN,
    .transferring_ns = NAN,
    .slower = NAN,
    .slower_margin = NAN,
    .extra_launches = NAN,
    .kernel_share = NAN,
    .sm_mhz = NAN,
    .like_sm_mhz = NAN,
    .throttled = NAN,
    .off_cpu = NAN,
    .transfer_ratio = NAN,
};

uint64_t kt_hash_of_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return kt_mix(hash, 1);
}

const char *kt_job_keep(kt_job *job, const char *text)
{
    pthread_mutex_lock(&job->whole->lock);
    const char *kept = kt_keep_text(&job->whole->texts, text);
    pthread_mutex_unlock(&job->whole->lock);
    return kept;
}

static const kt_ranks blank_answer = {.waiting = NAN, .transferring = NAN, .sensitivity = NAN};

kt_job *kt_job_new(char *const *paths, size_t path_count, const kt_filter *filter)
{
    kt_job *job = XCNEW(kt_job);
    job->answer = blank_answer;
    job->answer.whole = &job->answer;
    job->whole = job;
    job->filter = filter;
    job->processes = XCNEWVEC(kt_process, path_count + 1);
    for (; job->process_count < path_count; job->process_count++)
        job->processes[job->process_count].path = paths[job->process_count];
    pthread_mutex_init(&job->lock, NULL);
    job->sites = kt_call_sites_new();
    return job;
}

static kt_gpu *copy_gpu(const kt_gpu *from, kt_process *process)
{
    kt_gpu *gpu = XCNEW(kt_gpu);
    gpu->answer = from->answer;
    gpu->process = process;
    gpu->seat_count = gpu->seat_capacity = from->seat_count;
    gpu->seats = XNEWVEC(kt_seat, from->seat_count + 1);
    for (size_t i = 0; i < from->seat_count; i++) {
        kt_seat *seat = &gpu->seats[i];
        *seat = from->seats[i];
        seat->gpu = gpu;
        seat->channel = NULL;
        seat->arrivals = NULL;
        seat->count = seat->capacity = 0;
    }
    return gpu;
}

kt_job *kt_job_copy(kt_job *whole)
{
    kt_job *job = XCNEW(kt_job);
    job->answer = blank_answer;
    job->answer.whole = &whole->answer;
    job->answer.world_size = whole->answer.world_size;
    job->answer.missing = whole->answer.missing;
    job->answer.silent = whole->answer.silent;
    job->answer.quiet_ns = whole->answer.quiet_ns;
    job->answer.unmatched = whole->answer.unmatched;
    job->answer.clocks = whole->answer.clocks;
    job->whole = whole;
    job->filter = whole->filter;
    job->process_count = whole->process_count;
    job->processes = XDUPVEC(kt_process, whole->processes, whole->process_count);
    for (kt_process *each = job->processes; each < job->processes + job->process_count; each++) {
        kt_gpu *const *originals = each->gpus;
        each->gpus = XNEWVEC(kt_gpu *, each->gpu_count + 1);
        for (size_t i = 0; i < each->gpu_count; i++)
            each->gpus[i] = copy_gpu(originals[i], each);
    }
    kt_join_channels(job);
    return job;
}

static void free_gpu(kt_gpu *gpu)
{
    for (size_t i = 0; i < gpu->seat_count; i++)
        free(gpu->seats[i].arrivals);
    free(gpu->seats);
    free(gpu->kinds.items);
    free(gpu->uses.items);
    free(gpu->answer.hops);
    free(gpu->answer.late_in); /* which holds the other two */
    free(gpu);
}

static void free_process(kt_process *process)
{
    for (size_t i = 0; i < process->gpu_count; i++)
        free_gpu(process->gpus[i]);
    free(process->gpus);
    free(process->host_ns);
}

void kt_job_free_copy(kt_job *job)
{
    for (size_t i = 0; i < job->process_count; i++)
        free_process(&job->processes[i]);
    for (size_t i = 0; i < job->absent_count; i++)
        free_gpu(job->absent[i]);
    for (size_t i = 0; i < job->channel_count; i++)
        free(job->channels[i].transfers);
    void *arrays[] = {job->processes,  job->gpus,          job->absent,      job->channels,
                      job->seats,      job->likenesses,    job->by_likeness, job->answer.rows,
                      job->answer.all, job->answer.columns};
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        free(arrays[i]);
    free(job);
}

void kt_job_free(kt_job *whole)
{
    for (size_t i = 0; i < whole->process_count; i++) {
        const kt_process *process = &whole->processes[i];
        free(process->host);
        free(process->error);
        free(process->damage);
        free(process->loss);
        free(process->edges);
    }
    free(whole->answer.missing.ranges.items);
    free(whole->answer.silent.ranges.items);
    kt_clocks_free(&whole->answer.clocks);
    kt_call_sites_free(whole->sites);
    KT_HASH_FREE(whole->texts, free);
    pthread_mutex_destroy(&whole->lock);
    for (kt_job *job = whole, *next; job; job = next) {
        next = job->shorter;
        kt_job_free_copy(job);
    }
}
