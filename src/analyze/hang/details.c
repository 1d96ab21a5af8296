#include "analyze/hang/details.h"

#include "analyze/call_site.h"
#include "analyze/hang/tail.h"
#include "analyze/saturate.h"
#include "analyze/totals.h"
#include "tape/values.h"

enum { FAR_LAUNCHES = 1 << 20 };

typedef struct {
    const kerntape_location *stack, *python;
} stacks;

typedef struct {
    kt_hang *hang;
    const kt_witness *witness;
    kerntape_record last;
    stacks last_stacks; /* the newest, of the thread that matters */
    char *range;
    stacks *of_kernel; /* by its index */
    size_t kernel_capacity;
} search;

static bool is_deed(const kerntape_record *record)
{
    kerntape_kind kind = record->kind;
    return (kt_is_launch(record) && record->node < 0) ||
           (kt_is_call(record) && kind != KERNTAPE_POLL && kind != KERNTAPE_EVENT_RECORD &&
            kind != KERNTAPE_STREAM_WAIT);
}

static void listen(void *state, const kerntape_record *record)
{
    search *own = state;
    const kt_witness *witness = own->witness;
    bool stacked = record->stack || record->python;
    if (!is_deed(record))
        return;
    if (stacked && record->kernel) {
        KT_RESERVE(own->of_kernel, own->kernel_capacity, record->kernel->index + 1);
        own->of_kernel[record->kernel->index] = (stacks){record->stack, record->python};
    }
    /* What a process does after a fault is only to tidy up. */
    if ((witness->call.class && record->tid != witness->call.tid &&
         own->last.tid == witness->call.tid) ||
        (witness->fault_ns && record->host_start_ns > witness->fault_ns) ||
        record->host_start_ns < own->last.host_start_ns)
        return;
    /* PyTorch's backward pass has native stacks only, which say less than the line that began it.
     */
    if (record->python || (stacked && !own->last_stacks.python))
        own->last_stacks = (stacks){record->stack, record->python};
    own->last = *record;
    if (strcmp(record->range, own->range) != 0) {
        free(own->range);
        own->range = xstrdup(record->range);
    }
}

static const char *site_of(const search *own, stacks at)
{
    return kt_call_site(own->hang->sites,
                        &(kerntape_record){.stack = at.stack, .python = at.python});
}

static kt_hang_deed deed_of(const search *own, const kerntape_record *record)
{
    kt_hang_deed deed = {.is_launch = kt_is_launch(record),
                         .site = site_of(own, (stacks){record->stack, record->python}),
                         .launch_id = record->launch_id,
                         .stream = record->stream,
                         .at_ns = record->host_start_ns,
                         .count = 1};
    deed.name = deed.is_launch ? kt_name_of(&own->hang->names, record)->text
                               : kt_process_keep(own->witness->process, record->api);
    if (!deed.site && record->kernel && record->kernel->index < own->kernel_capacity) {
        deed.site = site_of(own, own->of_kernel[record->kernel->index]);
        deed.site_basis = KT_SITE_SAME_KERNEL;
    }
    return deed;
}

static kt_hang_deed deed_of_launch(const search *own, const kt_trail_launch *launch)
{
    kerntape_record record = kt_record_blank(launch->graph > 0 ? KERNTAPE_GRAPH : KERNTAPE_KERNEL);
    record.kernel = launch->kernel;
    record.graph = launch->graph;
    record.launch_id = launch->id;
    record.stream = launch->stream->key.id;
    record.host_start_ns = launch->at_ns;
    record.stack = launch->stack;
    record.python = launch->python;
    return deed_of(own, &record);
}

static void add_suspect(kt_hang_finding *finding, kt_hang_deed deed)
{
    finding->suspect_launches++;
    for (size_t i = 0; i < finding->suspect_count; i++)
        if (finding->suspects[i].name == deed.name) {
            finding->suspects[i].count++;
            return;
        }
    if (finding->suspect_count < KT_HANG_SUSPECTS)
        finding->suspects[finding->suspect_count++] = deed;
}

static bool is_suspect(const kt_hang_finding *finding, const kt_trail_launch *launch)
{
    const kt_witness *witness = finding->witness;
    if (finding->verdict == KT_HANG_FAULT) {
        for (size_t i = 0; launch->batch && i < witness->op_count; i++)
            if (witness->ops[i].launch_id == launch->id && witness->ops[i].standing == KT_DONE)
                return false;
        return launch->at_ns <= witness->fault_ns;
    }
    if (witness->held.standing == KT_REACHED)
        return launch->id == witness->held.launch_id;
    return launch->at_ns <= witness->held.at_ns && launch->standing != KT_BEHIND &&
           !kt_trail_is_of_nccl(launch);
}

static void find_suspects(const search *own, kt_trail *trail, kt_hang_finding *finding)
{
    const kt_witness *witness = own->witness;
    for (size_t i = 0; i < witness->stream_count; i++) {
        if (!witness->streams[i].finished_ns)
            continue;
        /* With what the other ranks have shown. */
        kt_trail_stream *stream =
            kt_trail_stream_of(trail, witness->device, witness->streams[i].id);
        stream->finished_ns = kt_greater(stream->finished_ns, witness->streams[i].finished_ns);
    }
    size_t count;
    kt_trail_launch **pending = kt_trail_pending(trail, &count);
    const kt_trail_launch *finished = NULL;
    for (size_t i = 0; trail->launches && i < KT_TRAIL_LAUNCHES; i++) {
        const kt_trail_launch *launch = &trail->launches[i];
        if (launch->standing == KT_DONE && launch->stream->key.device == witness->device &&
            (!finished || launch->at_ns > finished->at_ns))
            finished = launch;
    }
    if (finished)
        finding->last_finished = deed_of_launch(own, finished);
    /* Those in other streams that are older than it are the least likely, and so come last. */
    size_t older = 0;
    while (finished && older < count && pending[older]->at_ns < finished->at_ns)
        older++;
    finding->suspect_launches = 0;
    for (size_t i = 0; i < count; i++) {
        const kt_trail_launch *launch = pending[(older + i) % count];
        if (launch->stream->key.device == witness->device && is_suspect(finding, launch))
            add_suspect(finding, deed_of_launch(own, launch));
    }
    free(pending);
}

void kt_details_fill(kt_hang *hang, kt_hang_finding *finding, bool far)
{
    kt_process *process = finding->witness->process;
    search own = {.hang = hang, .witness = finding->witness, .range = xstrdup("")};
    /* The tape of a running job has grown since it was judged. */
    kt_tail tail = {.files = process->files,
                    .until_ns = process->end_ns,
                    .launches = far ? FAR_LAUNCHES : process->depth,
                    .with_stacks = far,
                    .listen = listen,
                    .state = &own};
    kt_tail_read(&tail);
    if (own.last.kind) {
        finding->last = deed_of(&own, &own.last);
        if (!finding->last.site) {
            finding->last.site = site_of(&own, own.last_stacks);
            finding->last.site_basis = KT_SITE_EARLIER;
        }
    }
    if (finding->verdict == KT_HANG_KERNEL_STUCK || finding->verdict == KT_HANG_FAULT)
        find_suspects(&own, &tail.trail, finding);
    finding->range = own.range;
    free(own.of_kernel);
    kt_names_forget_reader(&hang->names);
    kt_call_sites_forget_reader(hang->sites);
    kt_tail_close(&tail);
}
