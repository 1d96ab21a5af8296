#include "analyze/info.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

static void keep(kt_texts *texts, const char *text)
{
    if (texts->count < ARRAY_SIZE(texts->items))
        texts->items[texts->count++] = xstrdup(text);
}

static void forget(kt_texts *texts)
{
    while (texts->count)
        free(texts->items[--texts->count]);
}

static void describe_text(const void *source, size_t index, kt_row *row)
{
    kt_put_text(row, "text", "", KT_TEXT, ((const kt_texts *)source)->items[index]);
}

static void describe_device(const void *source, size_t index, kt_row *row)
{
    const kerntape_device *device = ((const kerntape_tape *)source)->devices[index];
    kt_put(row, "device", "", KT_ID, device->ordinal);
    kt_put_text(row, "name", ": ", KT_TEXT, device->name);
    kt_put(row, "sm_count", ", SMs ", KT_ID, device->sm_count);
    kt_put(row, "compute_major", ", compute capability ", KT_ID, device->compute_major);
    kt_put(row, "compute_minor", ".", KT_ID, device->compute_minor);
    kt_put_text(row, "uuid", "\n   ", KT_TEXT, device->uuid);
    kt_put_text(row, "pci_bus_id", ", PCI ", KT_TEXT, device->pci_bus_id);
    kt_put_text(row, "mig_uuid", "\n   ", KT_TEXT, device->mig_uuid);
    kt_put_text(row, "bracket", "\n   timed by ", KT_TEXT, device->bracket);
    kt_put(row, "idle_bias_ns", "\n   bias: idle ", KT_DURATION, device->idle_bias_ns);
    kt_put(row, "backlog_bias_ns", ", backlogged ", KT_DURATION, device->backlog_bias_ns);
    kt_put(row, "graph_bias_ns", ", in graphs ", KT_DURATION, device->graph_bias_ns);
    kt_put(row, "bias_error_ns", ", ±", KT_DURATION, device->bias_error_ns);
}

static void describe_setting(const void *source, size_t index, kt_row *row)
{
    const kerntape_setting *setting = ((const kerntape_tape *)source)->settings[index];
    kt_put_text(row, "name", "", KT_TEXT, setting->name);
    kt_put_text(row, "value", "=", KT_TEXT, setting->value)->known = true; /* even if empty */
}

static void describe(kt_row *row, const kt_info *info, const kt_source *source, bool whole_tape)
{
    const kerntape_tape *tape = source->tape;
    const kt_totals *totals = &source->totals;
    /* A pipe has no size, and a running job's tape grows while it is read. */
    int64_t bytes = (int64_t)(tape->bytes_read > tape->bytes ? tape->bytes_read : tape->bytes);

    row->count = 0;
    kt_put_text(row, "path", "tape", KT_TEXT, source->path);
    kt_put_text(row, "program", "program", KT_TEXT, tape->program);
    kt_put_text(row, "host", "host", KT_TEXT, tape->host);
    kt_put(row, "pid", "pid", KT_ID, tape->pid);
    kt_put(row, "rank", "rank", KT_ID, tape->rank);
    kt_put(row, "local_rank", "local rank", KT_ID, tape->local_rank);
    kt_put(row, "world_size", "world size", KT_ID, tape->world_size);
    kt_put(row, "start_ns", "started", KT_INSTANT, tape->start_ns);
    kt_put(row, "end_ns", NULL, KT_INSTANT, tape->end_ns);
    kt_put(row, "duration_ns", "recorded for", KT_DURATION, kt_minus(tape->end_ns, tape->start_ns));
    kt_put(row, "closed", NULL, KT_FLAG, tape->closed);
    kt_put_text(row, NULL, "state", KT_TEXT,
                tape->closed ? "ended in order" : "not closed: still running, or killed");
    kt_put_text(row, "gpu", NULL, KT_TEXT, tape->device_count ? tape->devices[0]->name : NULL);
    kt_put_list(row, "devices", "devices", (kt_table){tape->device_count, tape, describe_device});
    kt_put_text(row, "driver_release", "driver", KT_TEXT, tape->driver_release);
    kt_put(row, "cuda_version", "driver's CUDA version", KT_ID,
           tape->cuda_version > 0 ? tape->cuda_version : KERNTAPE_UNKNOWN);
    kt_put_text(row, "recorder_version", "recorder version", KT_TEXT, tape->recorder_version);
    kt_put(row, "format_version", "format version", KT_ID, tape->format_version);
    kt_put_list(row, "settings", "settings",
                (kt_table){tape->setting_count, tape, describe_setting});
    kt_totals_describe(totals, row);
    kt_put(row, "clock_error_ns", "GPU clock error", KT_DURATION,
           totals->timed ? tape->clock_error_ns : KERNTAPE_UNKNOWN);
    kt_put(row, "cost_ns", "recorder's cost", KT_DURATION, tape->cost_ns)->mark = "~";
    kt_put_ratio(row, "cost_share", "  share of the time", KT_SHARE, tape->cost_ns,
                 kt_minus(tape->end_ns, tape->start_ns))
        ->mark = "~";
    kt_put(row, "frames", "frames", KT_COUNT, (int64_t)tape->frames);
    kt_put(row, "bytes", "size", KT_BYTES, bytes);
    kt_put_ratio(row, "bytes_per_launch", "bytes a launch", KT_REAL, bytes,
                 whole_tape ? totals->launches + totals->failed : 0);
    kt_put_list(row, "notes", "notes", (kt_table){info->notes.count, &info->notes, describe_text});
    kt_put_list(row, "damage", "damage",
                (kt_table){info->damage.count, &info->damage, describe_text});
}

void kt_info_header(kt_row *blank)
{
    static const kt_info info;
    static const kerntape_tape tape;
    describe(blank, &info, &(kt_source){.tape = &tape}, false);
}

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    (void)source, (void)name;
    kt_info *info = state;
    if (record->kind == KERNTAPE_NOTE)
        keep(&info->notes, record->text);
    else if (record->kind == KERNTAPE_DAMAGE)
        keep(&info->damage, record->text);
    return true;
}

static void end_tape(void *state, const kt_source *source)
{
    kt_info *info = state;
    kt_row row;
    describe(&row, info, source, !kt_filter_splits_tapes(info->filter));
    info->sink.put(info->sink.state, &row);
    forget(&info->notes);
    forget(&info->damage);
}

kt_analysis kt_info_analysis(kt_info *info)
{
    return (kt_analysis){.state = info, .record = take_record, .tape_end = end_tape};
}
