/* The two readings of every tape. Each thread writes only to the process whose tape it reads. */
#include <stdatomic.h>
#include <sys/stat.h>

#include "analyze/memory.h"
#include "analyze/parallel.h"
#include "analyze/ranks/arrivals.h"
#include "analyze/ranks/host_time.h"
#include "analyze/ranks/work.h"
#include "analyze/saturate.h"
#include "analyze/steps/steps.h"

/* Over all tapes, and the bounds for one. */
enum { ALL_ARRIVALS = 1 << 22, FEWEST_ARRIVALS = 1 << 9, MOST_ARRIVALS = 1 << 19 };
enum { ALL_STRATA = 1 << 20, FEWEST_STRATA = 1 << 9, MOST_STRATA = 1 << 16 };
enum { LATEST_GET_ONE_IN = 4 }; /* of either, for each of the latest stretches */
/* The last part of the steps has as many edges again, for the latest stretches. */
enum { MOST_EDGES = 1024, PARTS_OF_STEPS = 32, CALLS_TO_FIRST = 16 };

typedef struct {
    kt_job *job;
    const kt_observer *observer;
    bool with_steps;
    _Atomic uint64_t bytes_read; /* each reading counts for half */
    _Atomic int64_t unmatched;
} reading;

static size_t share_of(const kt_job *job, size_t all, size_t fewest, size_t most)
{
    size_t share = all / job->process_count;
    share = share < fewest ? fewest : share > most ? most : share;
    return kt_is_whole(job) ? share : share / LATEST_GET_ONE_IN;
}

static void tell_progress(reading *own, const kt_process *process, bool leads)
{
    kerntape_tape all = {.bytes_read = atomic_fetch_add(&own->bytes_read, process->tape.bytes / 2)};
    if (leads)
        own->observer->progress(own->observer->state, &(kt_source){process->path, .tape = &all});
}

static void keep_edges(kt_process *process, const kt_steps *steps, bool chosen)
{
    size_t every = steps->row_count / MOST_EDGES + 1, seen = 0;
    size_t in_last_part = steps->row_count / PARTS_OF_STEPS, finely = in_last_part / MOST_EDGES + 1;
    const kt_step *last = NULL;
    process->edges = XNEWVEC(struct kt_edge, steps->row_count / every + in_last_part / finely + 4);
    for (size_t i = 0; i < steps->row_count; i++) {
        const kt_step *step = &steps->rows[i];
        /* The GPU's time for a step that the tape ends in would count, and the host's would not. */
        if (!chosen && last && step->number == steps->count && step->phase == KT_PHASE_INCOMPLETE)
            break;
        if (!step->number || (!chosen && step->number <= steps->warm_up))
            continue;
        if (seen++ % (i + in_last_part < steps->row_count ? every : finely) == 0)
            process->edges[process->edge_count++] = (struct kt_edge){step->number, step->start_ns};
        last = step;
    }
    if (last)
        process->edges[process->edge_count++] =
            steps->rows_left_out && !chosen ? (struct kt_edge){steps->count + 1, steps->end_ns}
                                            : (struct kt_edge){last->number + 1, last->end_ns};
}

static void name_gpu(kt_job *job, kt_gpu *gpu, const kerntape_tape *tape)
{
    kt_rank *rank = &gpu->answer;
    rank->host = gpu->process->host;
    rank->pid = tape->pid;
    rank->rank = tape->rank;
    /* Where the launcher gave no rank, or one for several GPUs, the largest communicator does. */
    int64_t largest = 0;
    for (size_t i = 0; i < gpu->seat_count && (tape->rank < 0 || gpu->process->gpu_count > 1);
         i++) {
        if (gpu->seats[i].size > largest) {
            largest = gpu->seats[i].size;
            rank->rank = gpu->seats[i].place;
        }
    }
    for (size_t i = 0; i < tape->device_count; i++) {
        const kerntape_device *device = tape->devices[i];
        if (device->ordinal != rank->device)
            continue;
        rank->gpu = kt_job_keep(job, device->name);
        rank->uuid = kt_job_keep(job, *device->mig_uuid ? device->mig_uuid : device->uuid);
        rank->pci_bus_id = kt_job_keep(job, device->pci_bus_id);
    }
}

static void keep_header(kt_job *job, kt_process *process, const kerntape_reader *reader)
{
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    process->tape = *tape;
    process->host = xstrdup(tape->host);
    if (kerntape_reader_error(reader))
        process->error = xstrdup(kerntape_reader_error(reader));
    for (size_t i = 0; i < process->gpu_count; i++)
        name_gpu(job, process->gpus[i], tape);
}

static void note_gap(kt_process *process, const kerntape_record *gap)
{
    char **first = gap->kind == KERNTAPE_LOSS ? &process->loss : &process->damage;
    *first = *first ? *first : xstrdup(gap->text);
}

static void survey_records(reading *own, kt_process *process, kerntape_reader *reader)
{
    size_t most = share_of(own->job, ALL_ARRIVALS, FEWEST_ARRIVALS, MOST_ARRIVALS);
    kt_arrivals arrivals = {process, most, INT64_MIN, INT64_MAX, .adds_seats = true};
    kt_step_finder *finder = own->with_steps ? kt_step_finder_new(own->job->filter) : NULL;
    int64_t called_ns[64] = {0}; /* the calls whose numbers are powers of two */
    uint64_t calls = 0;
    for (const kerntape_record *record; (record = kerntape_reader_next(reader));) {
        kt_arrivals_add(&arrivals, record);
        kt_totals_count(&process->totals, record);
        if (finder)
            kt_step_finder_add(finder, record);
        if (record->kind == KERNTAPE_LOSS || record->kind == KERNTAPE_DAMAGE)
            note_gap(process, record);
        if (record->kind != KERNTAPE_COLLECTIVE)
            continue;
        process->last_call_ns = kt_greater(process->last_call_ns, record->host_start_ns);
        calls++;
        if (!(calls & (calls - 1)))
            called_ns[__builtin_ctzll(calls)] = record->host_start_ns;
    }
    process->settled_ns = called_ns[63 - __builtin_clzll(calls / CALLS_TO_FIRST + 1) + (calls > 3)];
    kt_arrivals_finish(&arrivals);
    own->unmatched += arrivals.unmatched;
    if (!finder)
        return;
    kt_steps steps;
    kt_step_finder_finish(finder, &steps);
    keep_edges(process, &steps, own->job->filter->steps.count > 0);
    kt_steps_free(&steps);
}

static void survey(void *state, size_t index, bool leads)
{
    reading *own = state;
    kt_process *process = &own->job->processes[index];
    struct stat status;
    if (stat(process->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        process->error = concat(
            process->path,
            ": ranks reads a tape twice, which a pipe does not allow; save it to a file", NULL);
        return;
    }
    kerntape_reader *reader = kerntape_reader_open_as(process->path, KERNTAPE_READ_SERIES);
    survey_records(own, process, reader);
    keep_header(own->job, process, reader);
    kerntape_reader_close(reader);
    tell_progress(own, process, leads);
}

void kt_survey_tapes(kt_job *job, const kt_observer *observer, bool with_steps)
{
    reading own = {job, observer, with_steps, 0, 0};
    kt_in_parallel(job->process_count, SIZE_MAX, survey, &own);
    job->answer.unmatched = own.unmatched;
}

static void empty_seats(kt_gpu *gpu)
{
    gpu->arrival_count = 0;
    gpu->collectives = gpu->collectives_in_graphs = 0;
    for (size_t i = 0; i < gpu->seat_count; i++) {
        kt_seat *seat = &gpu->seats[i];
        seat->calls = seat->unfinished = 0;
        seat->batches = 0;
        seat->count = seat->thinning = 0;
    }
}

/* What takes a tape's records for one stretch. */
typedef struct {
    int64_t from_ns; /* earlier ones are of no use to it */
    kt_arrivals arrivals;
    kt_work *work;
    kt_host_time *host;
} profiler;

static profiler profiler_of(kt_job *job, kt_process *process)
{
    for (size_t i = 0; i < process->gpu_count; i++)
        empty_seats(process->gpus[i]);
    /* A gap, and the launches that tell a kernel's use, may begin before the stretch. */
    int64_t lead_ns = job->answer.judged_ns / 4;
    return (profiler){
        kt_is_whole(job) ? INT64_MIN : kt_minus(process->from_ns, lead_ns),
        {process, share_of(job, ALL_ARRIVALS, FEWEST_ARRIVALS, MOST_ARRIVALS), process->from_ns,
         .to_ns = process->to_ns},
        kt_work_new(job, process, share_of(job, ALL_STRATA, FEWEST_STRATA, MOST_STRATA)),
        kt_host_time_new(job, process),
    };
}

static void profile(void *state, size_t index, bool leads)
{
    reading *own = state;
    kt_process *process = &own->job->processes[index];
    if (!process->gpu_count)
        return;
    profiler profilers[1 + KT_MOST_LATEST], *end = profilers;
    for (kt_job *job = own->job; job; job = job->shorter)
        *end++ = profiler_of(job, &job->processes[index]);
    kerntape_reader *reader = kerntape_reader_open_as(process->path, KERNTAPE_READ_SERIES);
    for (const kerntape_record *record; (record = kerntape_reader_next(reader));) {
        int64_t at_ns = record->host_start_ns > 0 ? record->host_start_ns : INT64_MAX;
        for (profiler *each = profilers; each < end && at_ns >= each->from_ns; each++) {
            kt_arrivals_add(&each->arrivals, record);
            kt_work_add(each->work, record);
            kt_host_time_add(each->host, record);
        }
    }
    for (profiler *each = profilers; each < end; each++) {
        kt_arrivals_finish(&each->arrivals);
        kt_work_finish(each->work);
        kt_host_time_finish(each->host);
    }
    if (kerntape_reader_error(reader) && !process->error)
        process->error = xstrdup(kerntape_reader_error(reader));
    kerntape_reader_close(reader);
    tell_progress(own, process, leads);
}

void kt_profile_tapes(kt_job *whole, const kt_observer *observer)
{
    reading own = {whole, observer, false, 0, 0};
    for (size_t i = 0; i < whole->process_count; i++)
        own.bytes_read += whole->processes[i].tape.bytes / 2;
    kt_in_parallel(whole->process_count, SIZE_MAX, profile, &own);
}
