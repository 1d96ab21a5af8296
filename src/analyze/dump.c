#include "analyze/dump.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/saturate.h"

enum { REMARK_BYTES = 512 };

/* Text has no room for the rarer columns, so it says in words what is unusual about a record. */
static const char *remark_on(const kerntape_record *record, char *remark)
{
    const char *kind = kerntape_kind_name(record->kind);
    if (kt_is_launch(record) && record->result != 0)
        snprintf(remark, REMARK_BYTES, "failed with error %" PRId64, record->result);
    else if (kt_is_launch(record))
        return record->timing > KERNTAPE_TIMED && record->timing != KERNTAPE_NOT_SAMPLED
                   ? kerntape_timing_name(record->timing)
                   : NULL;
    else if (record->kind == KERNTAPE_OPEN_CALL)
        snprintf(remark, REMARK_BYTES, "%s had not returned", record->api);
    else if (record->kind == KERNTAPE_LOSS)
        snprintf(remark, REMARK_BYTES, "%s of %" PRId64 ": %s", kind, record->count, record->text);
    else
        snprintf(remark, REMARK_BYTES, "%s%s%s", kind, *record->text ? ": " : "", record->text);
    return remark;
}

static int64_t known_if(bool known, int64_t value)
{
    return known ? value : KERNTAPE_UNKNOWN;
}

static void describe(kt_row *row, const kerntape_tape *tape, const kerntape_record *record,
                     const kt_name *name, int64_t origin_ns, const char *remark)
{
    const kerntape_kernel *kernel = record->kernel;
    bool launch = kt_is_launch(record), call = name != NULL;

    row->count = 0;
    /* It can be negative: another thread's call may have begun just before the recording. */
    kt_put_cell(row, NULL, "time", KT_OFFSET, record->host_start_ns >= 0)->integer =
        kt_minus(record->host_start_ns, origin_ns);
    kt_put_text(row, "kind", NULL, KT_TEXT, kerntape_kind_name(record->kind));
    kt_put_text(row, "name", "kernel", KT_KERNEL, name ? name->text : NULL);
    kt_put_text(row, "host", NULL, KT_TEXT, tape->host);
    kt_put(row, "pid", NULL, KT_ID, tape->pid);
    kt_put(row, "rank", NULL, KT_ID, tape->rank);
    kt_put(row, "tid", "tid", KT_ID, known_if(record->tid > 0, record->tid));
    kt_put_text(row, "thread", NULL, KT_TEXT, record->thread_name);
    kt_put(row, "device", NULL, KT_ID, known_if(call, record->device));
    kt_put(row, "stream", "stream", KT_ID, known_if(call, record->stream));
    kt_put(row, "launch_id", NULL, KT_ID, known_if(launch, record->launch_id));
    kt_put(row, "graph", NULL, KT_ID, known_if(record->graph > 0, record->graph));
    kt_put(row, "node", NULL, KT_ID, record->node);
    kt_put_text(row, "api", NULL, KT_TEXT, record->api);
    kt_put_text(row, "driver_api", NULL, KT_TEXT, record->driver_api);
    kt_put(row, "result", NULL, KT_ID, known_if(launch, record->result));
    KT_PUT_SHAPE(row, "grid", "grid", record->grid);
    KT_PUT_SHAPE(row, "block", "block", record->block);
    KT_PUT_SHAPE(row, "cluster", NULL, record->cluster);
    kt_put(row, "registers", NULL, KT_ID, kernel ? kernel->registers : KERNTAPE_UNKNOWN);
    kt_put(row, "static_shared_bytes", NULL, KT_BYTES,
           kernel ? kernel->static_shared_bytes : KERNTAPE_UNKNOWN);
    kt_put(row, "dynamic_shared_bytes", NULL, KT_BYTES,
           known_if(kt_has_shape(record->grid), record->dynamic_shared_bytes));
    kt_put(row, "host_start_ns", NULL, KT_INSTANT, record->host_start_ns);
    kt_put(row, "host_ns", "host", KT_DURATION, known_if(call, record->host_ns));
    kt_put(row, "driver_ns", NULL, KT_DURATION, known_if(launch, record->driver_ns));
    kt_put(row, "own_ns", NULL, KT_DURATION, known_if(launch, record->own_ns));
    kt_put_text(row, "timing", NULL, KT_TEXT, launch ? kerntape_timing_name(record->timing) : NULL);
    kt_put(row, "gpu_start_ns", NULL, KT_INSTANT, record->gpu_start_ns);
    kt_put(row, "gpu_ns", "GPU", KT_DURATION, record->gpu_ns)->mark =
        record->timing == KERNTAPE_ROUGH ? "≤" : NULL;
    kt_put(row, "queue_ns", NULL, KT_DURATION, record->queue_ns);
    kt_put(row, "weight", NULL, KT_ID, known_if(record->weight, record->weight));
    kt_put(row, "window", NULL, KT_ID, known_if(record->window, record->window));
    kt_put(row, "count", NULL, KT_COUNT, record->count);
    kt_put_text(row, "text", NULL, KT_TEXT, record->text);
    kt_put_text(row, NULL, "", KT_REMARK, remark);
}

void kt_dump_header(kt_row *blank)
{
    static const kerntape_tape tape;
    static const kerntape_record record;
    describe(blank, &tape, &record, NULL, 0, NULL);
}

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    kt_dump *dump = state;
    char remark[REMARK_BYTES];
    kt_row row;
    describe(&row, source->tape, record, name, dump->origin_ns, remark_on(record, remark));
    return dump->sink.put(dump->sink.state, &row);
}

kt_analysis kt_dump_analysis(kt_dump *dump)
{
    return (kt_analysis){.state = dump, .record = take_record};
}
