/* A bracket times one launch on the GPU: a mark in the stream before it, and one after. */
#ifndef KT_RECORD_BRACKET_H
#define KT_RECORD_BRACKET_H

#include <kerntape/reader.h>

#include "record/contexts.h"

/* It passes from the job's thread to the resolver, to the writer and back; whoever has it may
 * change it. Only `launch_id` is set out of turn, and only the writer touches that. */
typedef struct kt_bracket {
    kt_context *context;
    CUevent start, end;
    uint64_t stream;
    int64_t queued_ns; /* the start mark cannot be reached before this */
    bool wanted;       /* a launch on the tape waits for its outcome */

    kerntape_timing timing; /* KERNTAPE_UNFINISHED until there is an outcome */
    int64_t gpu_start_ns;
    int64_t gpu_ns;
    int64_t clock_error_ns;

    struct kt_bracket *next; /* in its holder's list */
    uint64_t launch_id;
} kt_bracket;

/* Job's thread. After a true from the first, the second must follow, and then the resolver. */
bool kt_bracket_open(kt_bracket *bracket, CUstream stream);
void kt_bracket_close(kt_bracket *bracket, CUstream stream);

/* Resolver, visiting the context: false while the GPU has not reached the end mark. Otherwise it
 * sets the outcome, with the start on the GPU's own time line. */
bool kt_bracket_read(kt_bracket *bracket);

#endif
