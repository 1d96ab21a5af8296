#include "analyze/scan.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

enum { RECORDS_PER_PROGRESS = 1 << 16, KNOWN_SITES = 1 << 13, MAX_GPU_NAMES_BYTES = 1000 };

void kt_scan_init(kt_scan *scan, char *const *paths, size_t path_count, const kt_filter *filter)
{
    *scan = (kt_scan){
        .paths = paths, .path_count = path_count, .filter = filter, .names.filter = filter};
}

static bool has_frames(const kerntape_reader *reader)
{
    return reader && kerntape_reader_tape(reader)->frames > 0;
}

int64_t kt_scan_origin_ns(kt_scan *scan)
{
    if (scan->pipes)
        return scan->origin_ns;
    scan->pipes = XCNEWVEC(kerntape_reader *, scan->path_count);
    scan->origin_ns = INT64_MAX;
    for (size_t i = 0; i < scan->path_count; i++) {
        kerntape_reader *reader = kerntape_reader_open(scan->paths[i]);
        if (has_frames(reader) && kerntape_reader_tape(reader)->start_ns < scan->origin_ns)
            scan->origin_ns = kerntape_reader_tape(reader)->start_ns;
        /* A pipe cannot be opened twice, and thousands of files cannot stay open. */
        if (reader && kerntape_reader_tape(reader)->bytes == 0)
            scan->pipes[i] = reader;
        else
            kerntape_reader_close(reader);
    }
    return scan->origin_ns;
}

static bool passes(const kt_scan *scan, const kerntape_record *record, const kt_name *name)
{
    const kt_filter *filter = scan->filter;
    int64_t at_ns = kt_minus(record->host_start_ns, scan->origin_ns);
    if ((filter->has_from && at_ns < filter->from_ns) || (filter->has_to && at_ns >= filter->to_ns))
        return false;
    if (!name)
        return !filter->kernel_count && !filter->streams.count && !filter->devices.count;
    return name->wanted && kt_ranges_hold(&filter->streams, record->stream) &&
           kt_ranges_hold(&filter->devices, record->device);
}

static void note_gpu_names(kt_scan *scan, const kerntape_tape *tape)
{
    for (size_t i = 0; i < tape->device_count; i++) {
        const char *name = tape->devices[i]->name;
        const char *known = scan->gpu_names ? scan->gpu_names : "";
        char *list = concat(", ", known, ", ", NULL), *entry = concat(", ", name, ", ", NULL);
        if (*name && !strstr(list, entry) && strlen(known) < MAX_GPU_NAMES_BYTES)
            scan->gpu_names = reconcat(scan->gpu_names, known, *known ? ", " : "", name, NULL);
        free(list);
        free(entry);
    }
}

/* What was looked up for a site's launches, or for one node's among them. */
typedef struct {
    uint64_t site;
    int64_t node;
    kt_sum *group;
    kt_timings *timings;
} known_site;

/* What is gathered while one tape is read. */
typedef struct {
    kt_strata strata;
    kt_timeline timeline;
    known_site sites[KNOWN_SITES];
} gathering;

static void gather(gathering *gathered, const kt_analysis *analysis, const kt_source *source,
                   const kerntape_record *launch, const kt_name *name)
{
    known_site *known =
        &gathered->sites[(launch->site + (uint64_t)launch->node * 1021) % KNOWN_SITES];
    if (known->site != launch->site || known->node != launch->node || !launch->site) {
        kt_sum *group =
            analysis->group ? analysis->group(analysis->state, source, launch, name) : NULL;
        if (launch->result != 0)
            return;
        *known = (known_site){launch->site, launch->node, group,
                              kt_strata_find(&gathered->strata, group, name, launch)};
    }
    kt_timings_add(known->timings, launch);
    if (known->group && launch->timing == KERNTAPE_TIMED)
        analysis->timed(known->group, launch);
    if (launch->node < 0)
        kt_timeline_add(&gathered->timeline, launch);
}

/* Returns false if the analysis stopped it. */
static bool read_records(kt_scan *scan, kerntape_reader *reader, kt_source *source,
                         const kt_analysis *analysis, const kt_observer *observer)
{
    bool filtered = kt_filter_splits_tapes(scan->filter), going = true;
    gathering *gathered = XCNEW(gathering);
    for (const kerntape_record *record; going && (record = kerntape_reader_next(reader));) {
        if (++scan->records_read % RECORDS_PER_PROGRESS == 0)
            observer->progress(observer->state, source);
        const kt_name *name = NULL;
        /* Nobody knows which launches a gap held, so it counts under every filter. */
        bool gap = record->kind == KERNTAPE_LOSS || record->kind == KERNTAPE_DAMAGE;
        if (gap)
            observer->gap(observer->state, source, record);
        else if (kt_is_launch(record) || record->kind == KERNTAPE_OPEN_CALL)
            name = kt_name_of(&scan->names, record);
        bool wanted = !filtered || passes(scan, record, name);
        if (wanted || gap)
            kt_totals_count(&source->totals, record);
        if (wanted && kt_is_launch(record))
            gather(gathered, analysis, source, record, name);
        if (wanted && analysis->record)
            going = analysis->record(analysis->state, source, record, name);
    }
    kt_strata_finish(&gathered->strata, source->tape, &source->totals.sums);
    source->totals.gpu = kt_timeline_finish(&gathered->timeline, &source->totals.sums.timeline);
    free(gathered);
    kt_names_forget_reader(&scan->names);
    return going;
}

static bool read_tape(kt_scan *scan, kerntape_reader *reader, const char *path,
                      const kt_analysis *analysis, const kt_observer *observer)
{
    kt_source source = {.path = path, .tape = kerntape_reader_tape(reader)};
    if (has_frames(reader)) {
        scan->intact_tapes++;
        if (!kt_ranges_hold(&scan->filter->ranks, source.tape->rank))
            return true;
        if (!read_records(scan, reader, &source, analysis, observer))
            return false;
        source.totals.tapes = 1;
        source.totals.open_tapes = !source.tape->closed;
        kt_totals_merge(&scan->totals, &source.totals);
        note_gpu_names(scan, source.tape);
    }
    observer->input_end(observer->state, &source, kerntape_reader_error(reader));
    if (source.totals.tapes && analysis->tape_end)
        analysis->tape_end(analysis->state, &source);
    return true;
}

void kt_scan_run(kt_scan *scan, const kt_analysis *analysis, const kt_observer *observer)
{
    if (scan->filter->has_from || scan->filter->has_to)
        kt_scan_origin_ns(scan);
    bool going = true;
    for (size_t i = 0; going && i < scan->path_count; i++) {
        bool kept = scan->pipes && scan->pipes[i];
        kerntape_reader *reader = kept ? scan->pipes[i] : kerntape_reader_open(scan->paths[i]);
        going = read_tape(scan, reader, scan->paths[i], analysis, observer);
        if (!kept)
            kerntape_reader_close(reader);
    }
    kt_demangler_stop(&scan->names.demangler);
}

void kt_scan_describe(const kt_scan *scan, kt_row *row)
{
    kt_put(row, "tapes", NULL, KT_COUNT, scan->totals.tapes);
    kt_put(row, "open_tapes", NULL, KT_COUNT, scan->totals.open_tapes);
    kt_put_text(row, "gpu", NULL, KT_TEXT, scan->gpu_names);
    kt_totals_describe(&scan->totals, row);
}

void kt_scan_free(kt_scan *scan)
{
    for (size_t i = 0; scan->pipes && i < scan->path_count; i++)
        kerntape_reader_close(scan->pipes[i]);
    free(scan->pipes);
    free(scan->gpu_names);
    kt_names_free(&scan->names);
}
