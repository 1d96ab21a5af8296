/* One reading of one file: what every format's reader fills in, and its way to the sink. */
#ifndef KT_IMPORT_SESSION_H
#define KT_IMPORT_SESSION_H

#include <stdlib.h>
#include <string.h>

#include <libiberty/libiberty.h>

#define uthash_malloc(bytes) xmalloc(bytes)
#include "import/import.h"
#include "tape/catalog.h"
#include "tape/hash.h"
#include "tape/schema.h"
#include "tape/values.h"

/* The greatest time or amount, so that two can be added. */
#define KT_MOST_AMOUNT (INT64_MAX >> 1)

typedef struct kt_import {
    const char *path;
    const kt_import_sink *sink;
    bool wants_check;
    int64_t line; /* that errors name; 0 for none */
    char *error;
    bool stopped; /* by an error or by the sink */
    bool begun;
    kt_imported process;

    int64_t launches;
    struct kt_known_name *names;
    size_t name_bytes;
    kerntape_device *devices[KT_MOST_DEVICES];
} kt_import;

void kt_import_init(kt_import *import, const char *path, const kt_import_sink *sink);

/* Ends the process, frees all, and returns the error. */
char *kt_import_finish(kt_import *import);

/* Keeps the first error, and stops the reading. Returns false. */
__attribute__((format(printf, 2, 3))) bool kt_import_fail(kt_import *import, const char *format,
                                                          ...);

/* For a format whose library was not there to build with. */
void kt_import_lacks_library(kt_import *import, const char *format, const char *packages);

/* One object for each name, a kernel's or any other, until the reading ends. Past a limit it fails
 * the reading, and gives that of the empty name. */
kerntape_kernel *kt_import_name(kt_import *import, const char *name);

/* Adds it to the process if it is new. */
kerntape_device *kt_import_device(kt_import *import, int64_t ordinal, const char *name);

/* The kind that the text starts with, such as "Pinned". */
kerntape_memory kt_import_memory(const char *text);

/* For a shape or shared memory, where 0 is unknown. */
static inline uint32_t kt_import_size(int64_t size)
{
    return size > 0 && size <= UINT32_MAX ? (uint32_t)size : 0;
}

/* A record of work that took `gpu_ns`, with nothing else known. */
kerntape_record kt_import_work(kerntape_kind kind, int64_t gpu_ns);

/* Numbers it, and begins the process if need be. Returns false once the reading has stopped. */
bool kt_import_put(kt_import *import, kerntape_record *record);

/* The next record begins another. */
void kt_import_end_process(kt_import *import);

#endif
