#include "copies.h"

#include <inttypes.h>

#include "analyze/memory.h"
#include "analyze/outline.h"
#include "messages.h"
#include "reading.h"

typedef struct {
    char *process; /* the key */
    kt_outline *kept;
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
    free(own->process);
    free(own);
}

/* The tape that is kept so far for its process. If there is none, it becomes that. */
static original *original_of(original **originals, kt_outline *tape)
{
    char *process = process_of(tape);
    original *own;
    HASH_FIND_STR(*originals, process, own);
    if (own) {
        free(process);
        return own;
    }
    own = XNEW(original);
    *own = (original){.process = process, .kept = tape};
    HASH_ADD_KEYPTR(hh, *originals, process, strlen(process), own);
    return own;
}

void kt_warn_of_copy(const char *copy, const char *kept)
{
    kt_warn("%s is left out: it is of the same process as %s", copy, kept);
}

void kt_drop_copies(kt_inputs *inputs)
{
    size_t count = inputs->count;
    if (count < 2)
        return;
    original *originals = NULL;
    kt_outline *outlines = kt_inputs_outlines(inputs);
    bool *stays = XNEWVEC(bool, count);
    int64_t copies = 0;
    for (size_t i = 0; i < count; i++) {
        kt_outline *tape = &outlines[i];
        stays[i] = true;
        original *own = tape->path ? original_of(&originals, tape) : NULL;
        if (!own || own->kept == tape)
            continue;
        const kt_outline *copy = tape;
        if (kt_outline_end_ns(tape) > kt_outline_end_ns(own->kept)) {
            copy = own->kept;
            own->kept = tape;
        }
        stays[copy - outlines] = false;
        if (copies++ < KT_WARNINGS_BEFORE_FOLDING)
            kt_warn_of_copy(copy->path, own->kept->path);
    }
    kt_tell_folded("copies that are left out", copies);
    KT_HASH_FREE(originals, free_original);
    kt_inputs_keep(inputs, stays);
    free(stays);
}
