/* The job's steps, pauses and resumptions, on their way to the tape. They do not go through a lane,
 * so that a signal handler may give one while its thread is in the middle of a launch. */
#ifndef KT_RECORD_CUES_H
#define KT_RECORD_CUES_H

#include <kerntape/reader.h>

enum { KT_CUES = 4096 }; /* that can wait for the writer */

typedef struct {
    kerntape_kind kind;
    int64_t time_ns;
    int64_t tid;
} kt_cue;

/* Any thread, and signal handlers. */
void kt_cue_give(kerntape_kind kind);

/* Writer only: false if none is waiting. */
bool kt_cue_take(kt_cue *cue);

#endif
