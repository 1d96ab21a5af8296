/* Reads a tape's end into a process. */
#include <sys/stat.h>

#include "analyze/hang/tail.h"
#include "analyze/hang/witness.h"
#include "analyze/saturate.h"
#include "tape/values.h"

#define RECENT_POLL_NS 3000000000
/* A process that works for so long is not held up by what it launched before. */
#define WORKED_ON_NS 5000000000
/* GPU times are placed on the host's clock with some error, and a peer's abort may come first. */
#define BEFORE_ABORT_NS 100000000

const char *kt_process_keep(kt_process *process, const char *text)
{
    return kt_keep_text(&process->texts, text);
}

static void describe_reach(kt_process *process, const kt_tail *tail, const kerntape_tape *tape)
{
    process->whole = tail->whole;
    process->from_start = tail->whole && tape->start_ns == tape->recording_start_ns;
    if (!tail->whole || process->from_start)
        return;
    process->detail_ns = kt_amount((uint64_t)tape->start_ns);
    process->expired = process->detail_ns > tail->until_ns;
    process->forgetful = tail->trail.launch_count < KT_QUEUE_LAUNCHES &&
                         kt_minus(tail->trail.active_ns, process->detail_ns) < WORKED_ON_NS;
}

static void describe(kt_process *process, kt_tail *tail)
{
    const kerntape_tape *tape = kerntape_reader_tape(tail->reader);
    kt_trail *trail = &tail->trail;
    int64_t end_ns = kt_amount((uint64_t)tape->end_ns);
    process->intact = true;
    describe_reach(process, tail, tape);
    process->host = kt_process_keep(process, tape->host);
    process->job = kt_process_keep(process, tape->job);
    process->pid = tape->pid;
    process->rank = tape->rank;
    process->world_size = tape->world_size;
    process->start_ns = kt_amount((uint64_t)tape->recording_start_ns);
    process->end_ns = kt_lesser(end_ns, tail->until_ns);
    int64_t known_from_ns = kt_greater(process->start_ns, process->detail_ns);
    process->active_ns = kt_lesser(kt_greater(trail->active_ns, known_from_ns), process->end_ns);
    process->heartbeat_ns = tape->heartbeat_ns;
    process->closed = process->aborted || (tape->closed && end_ns <= tail->until_ns);
    process->mute = !process->heartbeat_ns && !process->closed && end_ns <= tail->until_ns;
    process->has_progress = tape->has_progress;
    process->polls = trail->polled_ns > process->end_ns - RECENT_POLL_NS;
    process->blind = process->expired || trail->paused_ns > trail->resumed_ns;
    kt_witnesses_make(process, trail, tape);
}

void kt_process_read(kt_process *process, int64_t until_ns)
{
    kt_process_free(process);
    *process = (kt_process){.files = process->files, .depth = process->depth};
    const char *path = process->files->path;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        process->error =
            xasprintf("%s: a hang is read from the ends of files, and this is none", path);
        return;
    }
    int64_t cut_ns = kt_stretch_cut_ns(process->files);
    process->goes_on = cut_ns < until_ns;
    kt_tail tail = {.files = process->files,
                    .until_ns = kt_lesser(until_ns, cut_ns),
                    .launches = process->depth};
    kt_tail_read(&tail);
    /* An abort frees the stuck kernels, so what matters is the moment before. */
    if ((process->aborted = tail.trail.aborted_ns > 0)) {
        tail.until_ns = tail.trail.aborted_ns - BEFORE_ABORT_NS;
        kt_tail_close(&tail);
        kt_tail_read(&tail);
    }
    const char *error = kerntape_reader_error(tail.reader);
    if (error)
        process->error = xstrdup(error);
    else if (kerntape_reader_tape(tail.reader)->frames)
        describe(process, &tail);
    process->damage = tail.damage ? xstrdup(tail.damage) : NULL;
    kt_tail_close(&tail);
}

void kt_process_free(kt_process *process)
{
    for (size_t i = 0; i < process->witness_count; i++) {
        kt_witness *witness = &process->witnesses[i];
        for (size_t line = 0; line < witness->line_count; line++)
            free(witness->lines[line].ops);
        free(witness->lines);
        free(witness->ops);
        free(witness->streams);
    }
    free(process->witnesses);
    free(process->error);
    free(process->damage);
    KT_HASH_FREE(process->texts, free);
}
