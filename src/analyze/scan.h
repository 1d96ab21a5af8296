/* The one pass over a set of tapes: it opens them, names and filters their records, keeps the
 * totals, and feeds one analysis. */
#ifndef KT_ANALYZE_SCAN_H
#define KT_ANALYZE_SCAN_H

#include "analyze/names.h"
#include "analyze/totals.h"
#include "import/origin.h"

/* The tape being read, or a process in another profiler's file. */
typedef struct kt_source {
    const char *path;
    const kerntape_tape *tape;
    kt_totals totals;    /* whole once the tape has ended */
    bool with_summaries; /* or else, launches that gave way to them are in no figure */
    bool cut_short;      /* by an error; known once the tape has ended */
    kt_origin origin;
    unsigned lacks;                  /* kt_lack bits */
    const kt_given_summary *summary; /* the current launch's, with KT_LACKS_DURATIONS; else NULL */
    const char *warning;             /* on an imported file, once it has ended; may be NULL */
} kt_source;

typedef struct kt_analysis {
    void *state;
    /* Each record that passes the filter, with a name if it is a launch or an open call. Returning
     * false stops the scan. May be NULL. */
    bool (*record)(void *state, const kt_source *source, const kerntape_record *record,
                   const kt_name *name);
    void (*tape_end)(void *state, const kt_source *source); /* may be NULL */
    /* The sum that a launch is added to when the tape ends. It is asked for each that failed, and
     * for at least the first of those that share a site. May be NULL. */
    kt_sum *(*group)(void *state, const kt_source *source, const kerntape_record *launch,
                     const kt_name *name);
    /* Gets the timed launches of a group, with what kt_timings_add gave. May be NULL. */
    void (*timed)(kt_sum *group, const kerntape_record *launch, double weight);
    bool wants_stacks; /* on all of a graph's kernels, even if the filter leaves out its launch */
    bool wants_notes;  /* whatever the filter */
    bool reads_summaries; /* `group` and `timed` get them too, unless times or steps are chosen */
    bool reads_imports;   /* otherwise other profilers' files are refused */
    bool shows_launches;  /* one by one, so a summary among those is refused */
} kt_analysis;

/* Hears how the reading goes, whatever the filter leaves out of a tape. */
typedef struct kt_observer {
    void *state;
    void (*progress)(void *state, const kt_source *source);
    void (*gap)(void *state, const kt_source *source, const kerntape_record *loss_or_damage);
    /* Each input, unless the filter skips its rank. `error` is NULL or names the file. */
    void (*input_end)(void *state, const kt_source *source, const char *error);
} kt_observer;

typedef struct kt_scan {
    char *const *paths;
    size_t path_count;
    const kt_filter *filter;
    kt_totals totals;
    size_t intact_tapes;     /* with a frame, whatever their rank */
    char *gpu_names;         /* the different ones, with commas; NULL if there is none */
    bool lacks_beginning;    /* the detail of a tape starts later than its recording */
    bool misses_step_range;  /* the filter names one that no source had, and all were read */
    unsigned origins, lacks; /* the bits that any of its sources had */

    /* The scan's own. */
    kt_names names;
    kerntape_reader **pipes;
    unsigned how; /* to read tapes */
    int64_t origin_ns;
    uint64_t records_read;
    bool met_step_range;
} kt_scan;

/* The paths and the filter must outlast the scan, and the scan whatever holds one of its names. */
void kt_scan_init(kt_scan *scan, char *const *paths, size_t path_count, const kt_filter *filter);

/* When the earliest tape began. Ask before the run. */
int64_t kt_scan_origin_ns(kt_scan *scan);

void kt_scan_run(kt_scan *scan, const kt_analysis *analysis, const kt_observer *observer);

/* The summary of a scan that has run. */
void kt_scan_describe(const kt_scan *scan, kt_row *row);

void kt_scan_free(kt_scan *scan);

#endif
