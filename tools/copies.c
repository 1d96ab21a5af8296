#include "copies.h"

#include <inttypes.h>

#include "analyze/memory.h"
#include "analyze/outline.h"
#include "messages.h"
#include "reading.h"

typedef struct {
    kt_outline outline;
    char *process; /* the key */
    size_t place;  /* among the inputs */
    UT_hash_handle hh;
} original;

/* Segments that are read alone are parts of one tape, and no copies of each other. */
static char *process_of(const kt_outline *tape)
{
    return xasprintf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s", tape->pid, tape->rank,
                     tape->recording_start_ns, tape->segment, tape->host);
}

static void free_original(original *own)
{
    kt_outline_free(&own->outline);
    free(own->process);
    free(own);
}

void kt_drop_copies(kt_inputs *inputs)
{
    if (inputs->count < 2)
        return;
    original *originals = NULL, *kept;
    bool *stays = XNEWVEC(bool, inputs->count);
    int64_t copies = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        kt_outline outline = kt_outline_of(inputs->paths[i]);
        stays[i] = true;
        if (!outline.path)
            continue;
        original *own = XNEW(original);
        *own = (original){.outline = outline, .process = process_of(&outline), .place = i};
        HASH_FIND_STR(originals, own->process, kept);
        if (!kept || kt_outline_end_ns(&own->outline) > kt_outline_end_ns(&kept->outline)) {
            original *newer = own;
            HASH_REPLACE_STR(originals, process, newer, own);
            kept = newer;
        }
        if (!own)
            continue;
        if (copies++ < KT_WARNINGS_BEFORE_FOLDING)
            kt_warn("%s is left out: it is of the same process as %s", own->outline.path,
                    kept->outline.path);
        stays[own->place] = false;
        free_original(own);
    }
    kt_tell_folded("copies that are left out", copies);
    KT_HASH_FREE(originals, free_original);
    kt_inputs_keep(inputs, stays);
    free(stays);
}
