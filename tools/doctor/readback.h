/* What the self-test's tape says. */
#ifndef KT_TOOLS_DOCTOR_READBACK_H
#define KT_TOOLS_DOCTOR_READBACK_H

#include <kerntape/reader.h>

#include "analyze/crowd.h"
#include "checkup.h"

typedef struct kt_readback {
    kerntape_reader *reader;
    const kerntape_tape *facts; /* NULL if there is no tape */
    int64_t recorded[KT_PART_COUNT];
    kt_crowd gpu_ns[KT_PART_COUNT]; /* the times that can be trusted */
    bool has_stack, has_card;
    char *trouble; /* the first loss, damage or error, or NULL */
    char **notes;
    size_t note_count, note_capacity;
} kt_readback;

void kt_readback_open(kt_readback *tape, const char *folder);

/* Whether one of its notes holds `text`. */
bool kt_readback_notes(const kt_readback *tape, const char *text);

void kt_readback_close(kt_readback *tape);

#endif
