/* Turns the tapes and folders that the user named into a list of files, none of them twice. */
#ifndef KT_TOOLS_INPUTS_H
#define KT_TOOLS_INPUTS_H

#include <stddef.h>
#include <stdint.h>

#define KT_TAPE_ENDING ".ktape"

/* Starts as zeros. */
typedef struct kt_inputs {
    char **paths;
    size_t count, capacity;
    uint64_t bytes;
    struct kt_file_identity *seen;
} kt_inputs;

/* $KERNTAPE_DIR, or else the recorder's default. */
const char *kt_default_folder(void);

/* Adds a file of any name, or every tape in and under a folder. It reports what it cannot read. */
void kt_inputs_add(kt_inputs *inputs, const char *path);

void kt_inputs_free(kt_inputs *inputs);

#endif
