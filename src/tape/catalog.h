/* What outlives a frame while a tape is read: the process, its devices, settings and kernels, and
 * the strings that records point to. Frames repeat these, and each is kept once. */
#ifndef KT_TAPE_CATALOG_H
#define KT_TAPE_CATALOG_H

#include <kerntape/reader.h>

#include "tape/decoder.h"

typedef struct {
    kerntape_tape tape;
    struct kt_catalog_item *items;
    size_t kernel_count;
    kt_bytes devices;  /* the array behind tape.devices */
    kt_bytes settings; /* the array behind tape.settings */
    uint64_t sites;    /* met so far, in all frames */
    bool failed;       /* memory ran out; what was returned since is safe to read, but wrong */
} kt_catalog;

/* The description of a tape with no intact frame. */
extern const kerntape_tape kt_unknown_tape;

void kt_catalog_free(kt_catalog *catalog);

/* Takes in the process, device and setting blocks. */
void kt_catalog_describe(kt_catalog *catalog, kt_decoder *decoder);

const char *kt_catalog_text(kt_catalog *catalog, const char *text);
const kerntape_kernel *kt_catalog_kernel(kt_catalog *catalog, const kt_kernel_row *row);

#endif
