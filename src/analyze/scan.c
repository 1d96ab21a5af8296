#include "analyze/scan.h"

#include <limits.h>

#include "analyze/graph_stacks.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "analyze/steps/chosen.h"
#include "analyze/steps/told.h"
#include "import/import.h"

enum { RECORDS_PER_PROGRESS = 1 << 16, KNOWN_SITES = 1 << 13, MAX_GPU_NAMES_BYTES = 1000 };

/* Tapes and imports both call these, and a call for each record costs 4% of the reading. */
#define EVERY_RECORD __attribute__((always_inline)) static inline

void kt_scan_init(kt_scan *scan, char *const *paths, size_t path_count, const kt_filter *filter)
{
    *scan = (kt_scan){.paths = paths,
                      .path_count = path_count,
                      .filter = filter,
                      .names.filter = filter,
                      .how = KERNTAPE_READ_SERIES};
}

static bool has_frames(const kerntape_reader *reader)
{
    return reader && kerntape_reader_tape(reader)->frames > 0;
}

/* Returns NULL for what may be another profiler's file. Tapes are tried first, since one is known
 * by any intact frame, however its start looks. */
static kerntape_reader *open_tape(const kt_scan *scan, const char *path)
{
    if (kt_import_is_piped(path))
        return NULL;
    kerntape_reader *reader = kerntape_reader_open_as(path, scan->how);
    if (!reader)
        xmalloc_failed(0);
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    const char *error = kerntape_reader_error(reader);
    if (!tape->bytes || !error || !strstr(error + strnlen(path, PATH_MAX), "not a kerntape tape"))
        return reader;
    kerntape_reader_close(reader);
    return NULL;
}

int64_t kt_scan_origin_ns(kt_scan *scan)
{
    if (scan->pipes)
        return scan->origin_ns;
    scan->pipes = XCNEWVEC(kerntape_reader *, scan->path_count);
    scan->origin_ns = INT64_MAX;
    for (size_t i = 0; i < scan->path_count; i++) {
        kerntape_reader *reader = open_tape(scan, scan->paths[i]);
        if (!reader)
            scan->origin_ns = kt_lesser(scan->origin_ns, kt_import_start_ns(scan->paths[i]));
        else if (has_frames(reader))
            scan->origin_ns =
                kt_lesser(scan->origin_ns, kerntape_reader_tape(reader)->recording_start_ns);
        /* A pipe cannot be opened twice, and thousands of files cannot stay open. */
        if (reader && kerntape_reader_tape(reader)->bytes == 0)
            scan->pipes[i] = reader;
        else
            kerntape_reader_close(reader);
    }
    return scan->origin_ns;
}

EVERY_RECORD bool passes(const kt_scan *scan, const kerntape_record *record, const kt_name *name)
{
    return (name ? name->wanted : !scan->filter->kernel_count) &&
           kt_filter_passes_place(scan->filter, record, scan->origin_ns);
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
    kt_graph_stacks graph_stacks;
    known_site sites[KNOWN_SITES];
} gathering;

EVERY_RECORD void gather(gathering *gathered, const kt_analysis *analysis, const kt_source *source,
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
    double weight = kt_timings_add(known->timings, launch);
    if (known->group && analysis->timed && launch->timing == KERNTAPE_TIMED)
        analysis->timed(known->group, launch, weight);
    if (launch->node < 0 && !(source->lacks & KT_LACKS_TIMELINE))
        kt_timeline_add(&gathered->timeline, launch);
}

/* Takes a record of the launches' own kind. */
static void gather_summary(gathering *gathered, const kt_analysis *analysis,
                           const kt_source *source, const kerntape_record *launches,
                           const kt_name *name)
{
    kt_sum *group =
        analysis->group ? analysis->group(analysis->state, source, launches, name) : NULL;
    if (launches->result != 0)
        return;
    double weight =
        kt_timings_add_summary(kt_strata_find(&gathered->strata, group, name, launches), launches);
    if (group && analysis->timed && launches->timing == KERNTAPE_TIMED)
        analysis->timed(group, launches, weight);
}

/* The reading of one input. */
typedef struct {
    kt_scan *scan;
    const kt_analysis *analysis;
    const kt_observer *observer;
    kt_source source;
    gathering *gathered; /* NULL while the filter skips its rank */
    bool filtered;
    bool going; /* until the analysis stops it */
} pass;

static void begin_source(pass *own)
{
    kt_chosen_enter(own->source.path, own->source.tape);
    own->filtered = kt_filter_splits_tapes(own->scan->filter);
    if (kt_ranges_hold(&own->scan->filter->ranks, own->source.tape->rank))
        own->gathered = XCNEW(gathering);
}

static bool take_summary(pass *own, const kerntape_record *record)
{
    kerntape_record launches = *record;
    launches.kind = record->summary->kind;
    const kt_name *name = kt_name_of(&own->scan->names, &launches);
    if (own->filtered && !passes(own->scan, &launches, name))
        return true;
    kt_totals_count(&own->source.totals, record);
    const kt_analysis *analysis = own->analysis;
    gather_summary(own->gathered, analysis, &own->source, &launches, name);
    if (own->source.summary && analysis->record) /* another profiler's, which is all it has */
        own->going = analysis->record(analysis->state, &own->source, record, name);
    return own->going;
}

/* Returns false if the analysis stopped it. */
EVERY_RECORD bool take_record(pass *own, const kerntape_record *record)
{
    kt_scan *scan = own->scan;
    const kt_analysis *analysis = own->analysis;
    kt_source *source = &own->source;
    if (++scan->records_read % RECORDS_PER_PROGRESS == 0)
        own->observer->progress(own->observer->state, source);
    if (record->summary)
        return take_summary(own, record);
    if (analysis->wants_stacks)
        record = kt_graph_stacks_fill(&own->gathered->graph_stacks, record);
    const kt_name *name = NULL;
    /* Nobody knows which launches a gap held, so it counts under every filter. */
    bool gap = record->kind == KERNTAPE_LOSS || record->kind == KERNTAPE_DAMAGE;
    if (gap)
        own->observer->gap(own->observer->state, source, record);
    else if (kt_is_launch(record) || record->kind == KERNTAPE_OPEN_CALL || record->blocks)
        name = kt_name_of(&scan->names, record);
    else if (record->kind == KERNTAPE_RANGE && scan->filter->step_range && !scan->met_step_range)
        scan->met_step_range = kt_is_step_range(record->text, scan->filter->step_range);
    bool wanted = !own->filtered || passes(scan, record, name) ||
                  (analysis->wants_notes && record->kind == KERNTAPE_NOTE);
    if (wanted || gap || record->kind == KERNTAPE_CALL_LOSS)
        kt_totals_count(&source->totals, record);
    if (wanted && kt_is_launch(record))
        gather(own->gathered, analysis, source, record, name);
    if (wanted && analysis->record && !analysis->record(analysis->state, source, record, name))
        return own->going = false;
    return true;
}

/* `error` is NULL or names the file. */
static void end_source(pass *own, const char *error)
{
    kt_scan *scan = own->scan;
    kt_source *source = &own->source;
    gathering *gathered = own->gathered;
    kt_strata_finish(&gathered->strata, source->tape, &source->totals.sums);
    if (source->lacks & KT_LACKS_TIMELINE) {
        source->totals.sums.timeline = (kt_sum){0};
        source->totals.gpu.at_least = true;
    } else {
        source->totals.gpu = kt_timeline_finish(&gathered->timeline, &source->totals.sums.timeline);
    }
    kt_graph_stacks_free(&gathered->graph_stacks);
    free(gathered);
    own->gathered = NULL;
    kt_names_forget_reader(&scan->names);
    if (!own->going)
        return;
    source->totals.tapes = 1;
    source->totals.open_tapes = !source->tape->closed;
    kt_totals_merge(&scan->totals, &source->totals);
    note_gpu_names(scan, source->tape);
    scan->origins |= source->origin;
    scan->lacks |= source->lacks;
    scan->lacks_beginning |= source->tape->recording_start_ns > 0 &&
                             source->tape->start_ns > source->tape->recording_start_ns;
    error = error ? error : kt_chosen_error();
    source->cut_short = error != NULL;
    own->observer->input_end(own->observer->state, source, error);
    if (own->analysis->tape_end)
        own->analysis->tape_end(own->analysis->state, source);
}

static void read_tape(pass *own, kerntape_reader *reader)
{
    own->source.tape = kerntape_reader_tape(reader);
    if (!has_frames(reader)) {
        own->observer->input_end(own->observer->state, &own->source, kerntape_reader_error(reader));
        return;
    }
    own->scan->intact_tapes++;
    own->source.with_summaries = own->scan->how & KERNTAPE_READ_SUMMARIES;
    begin_source(own);
    if (!own->gathered)
        return;
    for (const kerntape_record *record; (record = kerntape_reader_next(reader));)
        if (!take_record(own, record))
            break;
    end_source(own, kerntape_reader_error(reader));
}

static const char *begin_import(void *state, const kt_imported *process)
{
    pass *own = state;
    const kt_filter *filter = own->scan->filter;
    unsigned lacks = process->lacks;
    if (!own->analysis->reads_imports)
        return "and this command reads only tapes; stats, diff and dump read it";
    if (lacks & KT_LACKS_DURATIONS && own->analysis->shows_launches)
        return "as a summary without single launches; stats and diff read it";
    if (lacks & KT_LACKS_TIMELINE && (filter->has_from || filter->has_to))
        return "without points in time, so --from and --to cannot apply";
    if (filter->steps.count)
        return "and --step applies only to tapes";
    if (!(lacks & KT_LACKS_TIMELINE) && own->scan->pipes && process->piped)
        return "and its start cannot be looked up in a pipe; save it as a file";
    own->source = (kt_source){.path = own->source.path,
                              .tape = &process->tape,
                              .origin = process->origin,
                              .lacks = lacks,
                              .summary = lacks & KT_LACKS_DURATIONS ? &process->summary : NULL};
    begin_source(own);
    return NULL;
}

static bool take_imported(void *state, const kerntape_record *record)
{
    pass *own = state;
    return !own->gathered || take_record(own, record);
}

static void end_import(void *state, const kt_imported *process, bool whole)
{
    pass *own = state;
    own->source.warning = whole ? process->warning : NULL;
    /* Part of a file is no answer, since nothing tells how much is missing. */
    own->scan->intact_tapes += whole;
    if (own->gathered)
        end_source(own, NULL);
}

static void read_import(pass *own)
{
    const char *path = own->source.path;
    /* Among other inputs there will be an answer, which a flawed file must stay out of. */
    char *error = kt_import_read(path, &(kt_import_sink){own, begin_import, take_imported,
                                                         end_import, own->scan->path_count > 1});
    if (error)
        own->observer->input_end(own->observer->state,
                                 &(kt_source){.path = path, .tape = kerntape_reader_tape(NULL)},
                                 error);
    free(error);
}

void kt_scan_run(kt_scan *scan, const kt_analysis *analysis, const kt_observer *observer)
{
    if (scan->filter->has_from || scan->filter->has_to)
        kt_scan_origin_ns(scan);
    else if (analysis->reads_summaries && !scan->filter->steps.count)
        scan->how |= KERNTAPE_READ_SUMMARIES;
    pass own = {scan, analysis, observer, .going = true};
    for (size_t i = 0; own.going && i < scan->path_count; i++) {
        bool kept = scan->pipes && scan->pipes[i];
        kerntape_reader *reader = kept ? scan->pipes[i] : open_tape(scan, scan->paths[i]);
        own.source = (kt_source){.path = scan->paths[i], .origin = KT_FROM_KERNTAPE};
        if (reader)
            read_tape(&own, reader);
        else
            read_import(&own);
        if (!kept)
            kerntape_reader_close(reader);
    }
    scan->misses_step_range =
        own.going && scan->totals.tapes && scan->filter->step_range && !scan->met_step_range;
    kt_chosen_leave();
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
