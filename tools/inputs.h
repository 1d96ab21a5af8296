/* Turns the tapes and folders that the user named into a list of files, none of them twice. */
#ifndef KT_TOOLS_INPUTS_H
#define KT_TOOLS_INPUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "analyze/outline.h"
#include "tape/series.h"

/* Starts as zeros. */
typedef struct kt_inputs {
    char **paths;
    size_t count, capacity;
    uint64_t bytes;
    struct kt_file_identity *seen;
    kt_outline *outlines; /* NULL until they are asked for */
    bool has_segments;
    bool may_be_empty; /* so a folder without tapes is no error */
} kt_inputs;

/* $KERNTAPE_DIR, or else the recorder's default. */
const char *kt_default_folder(void);

/* Adds a file of any name, or every tape in and under a folder. It reports what it cannot read.
 * A long tape is listed by its first file alone, if that is among them. */
void kt_inputs_add(kt_inputs *inputs, const char *path);

/* The same for each of these, or for the default folder if there is none. */
void kt_inputs_add_named(kt_inputs *inputs, char *const *paths, size_t count);

/* One for each path, read once. They last until the list changes. */
kt_outline *kt_inputs_outlines(kt_inputs *inputs);

/* Leaves out each path whose flag is not set. */
void kt_inputs_keep(kt_inputs *inputs, const bool *stays);

void kt_inputs_free(kt_inputs *inputs);

#endif
