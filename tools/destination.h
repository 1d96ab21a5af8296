/* Where -o sends a command's data. A file is written beside its place and moved there once it is
 * whole, so a failure or a signal leaves the old one as it was. Only one may be open at a time. */
#ifndef KT_TOOLS_DESTINATION_H
#define KT_TOOLS_DESTINATION_H

#include <stdbool.h>
#include <stdio.h>

#include "inputs.h"

#define KT_GZIP_ENDING ".gz"

typedef struct kt_destination {
    FILE *file;         /* compresses, if the name ends in KT_GZIP_ENDING */
    char *draft;        /* the path being written; NULL for stdout, a pipe or a device */
    const char *if_big; /* a warning for when 500 MB have been written; may be set once open */
    const char *name;

    char *path;
    int descriptor, error;
    void *gzip;
    uint64_t bytes;
} kt_destination;

bool kt_ends_with(const char *text, const char *ending);

/* A `name` of NULL or "-" is stdout. These two report their errors. */
bool kt_destination_open(kt_destination *destination, const char *name, const kt_inputs *inputs);

/* Keeps the file, and returns true, only if the command has had no error at all. */
bool kt_destination_close(kt_destination *destination);

#endif
