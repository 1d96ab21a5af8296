/* What outlives a frame while a tape is read: the process, its devices, settings, kernels, stacks
 * and the strings that records point to. Frames repeat these, and each is kept once. */
#ifndef KT_TAPE_CATALOG_H
#define KT_TAPE_CATALOG_H

#include <kerntape/reader.h>

#include "tape/decoder.h"

enum { KT_MOST_DEVICES = 1024 };

typedef struct {
    kerntape_tape tape;
    struct kt_catalog_item *items;
    size_t kernel_count, location_count;
    kt_bytes devices;         /* the array behind tape.devices */
    kt_bytes settings;        /* the array behind tape.settings */
    uint64_t sites;           /* met so far, in all frames */
    uint64_t detail_start_ns; /* the first frame's `segment_start_ns` */
    uint64_t summarised;      /* launches in the summary rows so far */
    uint64_t bytes;           /* that the items take */
    /* Memory ran out, or the tape passed the limit that `excess` names. What was returned since is
     * safe to read, but wrong. */
    bool failed;
    const char *excess;
} kt_catalog;

/* The description of a tape with no intact frame. */
extern const kerntape_tape kt_unknown_tape;

void kt_catalog_free(kt_catalog *catalog);

/* Takes in the process, device, setting and location blocks. */
void kt_catalog_describe(kt_catalog *catalog, kt_decoder *decoder);

const char *kt_catalog_text(kt_catalog *catalog, const char *text);
const kerntape_kernel *kt_catalog_kernel(kt_catalog *catalog, const kt_kernel_row *row);
const kerntape_nccl *kt_catalog_nccl(kt_catalog *catalog, const kt_site_row *row);

/* NULL if the id is not known. */
const kerntape_location *kt_catalog_location(const kt_catalog *catalog, uint64_t id);

#endif
