/* What every reading command shares: it finds the request's tapes, scans them, and tells the user
 * on stderr how far it is and what is missing. */
#ifndef KT_TOOLS_READING_H
#define KT_TOOLS_READING_H

#include "command.h"
#include "inputs.h"

#define KT_READING_OPERANDS "[TAPE|FOLDER]..."
#define KT_READING_DETAILS                                                                    \
    "With no tape or folder, it reads $KERNTAPE_DIR or ./kerntape-out. The job may still be " \
    "running.\n"

typedef struct kt_reading {
    kt_inputs inputs;
    kt_scan scan;
    bool streams_rows; /* to stdout, where a progress line would come between them */
} kt_reading;

void kt_reading_open(kt_reading *reading, const kt_request *request);

/* Returns false if nothing could be read, which it has then reported. */
bool kt_reading_run(kt_reading *reading, kt_analysis analysis);

/* Runs an analysis that puts its rows into `writer`, and ends them with the scan's summary. */
void kt_reading_stream(kt_reading *reading, kt_analysis analysis, kt_writer *writer);

void kt_reading_close(kt_reading *reading);

#endif
