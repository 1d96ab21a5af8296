/* What every reading command shares: it finds the request's tapes, scans them, and tells the user
 * on stderr how far it is and what is missing. */
#ifndef KT_TOOLS_READING_H
#define KT_TOOLS_READING_H

#include "attempt.h"

#define KT_READING_OPERANDS "[TAPE|FOLDER]..."
#define KT_READING_DETAILS                                                                    \
    "With no tape or folder, it reads $KERNTAPE_DIR or ./kerntape-out. The job may still be " \
    "running.\n"

typedef struct kt_reading {
    kt_inputs inputs;
    kt_attempt_choice attempt;
    kt_scan scan;
    bool streams_rows; /* to stdout, where a progress line would come between them */
    bool uses_calls;   /* other than launches, so it warns if some were lost */
    bool own_clocks;   /* a timeline is not to align the hosts' */
    kt_filter by_rank;
} kt_reading;

void kt_reading_open(kt_reading *reading, const kt_request *request);

/* For a command that shows files and not a job, so that copies of a tape stay in. */
void kt_reading_open_each(kt_reading *reading, const kt_request *request);

/* For an analysis of the job's calls that filters them itself, since those left out bear on the
 * others. Only --rank applies to the scan. Returns the origin of --from and --to. */
int64_t kt_reading_open_whole(kt_reading *reading, const kt_request *request);

/* Returns false if nothing could be read, which it has then reported. */
bool kt_reading_run(kt_reading *reading, kt_analysis analysis);

/* The same for an analysis that reads the scan's tapes itself, and tells the observer of each. */
bool kt_reading_watch(kt_reading *reading,
                      void (*read)(void *state, kt_scan *scan, const kt_observer *observer),
                      void *state);

/* Runs an analysis that puts its rows into `writer`, and ends them with the scan's summary. */
void kt_reading_stream(kt_reading *reading, kt_analysis analysis, kt_writer *writer);

/* For a command that reads the tapes in its own way: the first few troubles of a kind get a line
 * each, and more than that are counted. */
enum { KT_WARNINGS_BEFORE_FOLDING = 3 };
void kt_tell_frameless(const char *path, bool read_any);
void kt_tell_folded(const char *troubles, int64_t count);

void kt_reading_close(kt_reading *reading);

#endif
