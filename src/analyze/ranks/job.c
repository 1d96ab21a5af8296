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
    pthread_mutex_lock(&job->lock);
    const char *kept = kt_keep_text(&job->texts, text);
    pthread_mutex_unlock(&job->lock);
    return kept;
}

kt_job *kt_job_new(char *const *paths, size_t path_count, const kt_filter *filter)
{
    kt_job *job = XCNEW(kt_job);
    job->answer = (kt_ranks){.waiting = NAN, .transferring = NAN, .sensitivity = NAN};
    job->filter = filter;
    job->processes = XCNEWVEC(kt_process, path_count + 1);
    for (; job->process_count < path_count; job->process_count++)
        job->processes[job->process_count].path = paths[job->process_count];
    pthread_mutex_init(&job->lock, NULL);
    job->sites = kt_call_sites_new();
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
    free(process->host);
    free(process->error);
    free(process->damage);
    free(process->loss);
    free(process->edges);
    free(process->host_ns);
}

void kt_job_free(kt_job *job)
{
    for (size_t i = 0; i < job->process_count; i++)
        free_process(&job->processes[i]);
    for (size_t i = 0; i < job->absent_count; i++)
        free_gpu(job->absent[i]);
    for (size_t i = 0; i < job->channel_count; i++)
        free(job->channels[i].transfers);
    void *arrays[] = {job->processes,
                      job->gpus,
                      job->absent,
                      job->channels,
                      job->seats,
                      job->likenesses,
                      job->by_likeness,
                      job->answer.rows,
                      job->answer.all,
                      job->answer.columns,
                      job->answer.missing.ranges.items,
                      job->answer.silent.ranges.items};
    for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
        free(arrays[i]);
    kt_clocks_free(&job->answer.clocks);
    kt_call_sites_free(job->sites);
    KT_HASH_FREE(job->texts, free);
    pthread_mutex_destroy(&job->lock);
    free(job);
}
