/* What a job's thread hands to the writer: a small entry for each launch, which names its site by
 * a slot, and a definition whenever a slot or the thread is new. */
#ifndef KT_RECORD_ENTRY_H
#define KT_RECORD_ENTRY_H

#include <kerntape/reader.h>

#include "record/kernels.h"

typedef struct {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    uint32_t dynamic_shared_bytes;
} kt_shape;

/* What launches share when they repeat. The writer hashes its bytes, so it has no padding. */
typedef struct {
    const char *api; /* static strings, as is the next */
    const char *driver_api;
    union {
        const kt_kernel *kernel;
        struct kt_listing *listing; /* of a graph; it is held until the writer is done */
    };
    int64_t stream;
    kt_shape shape;
    uint32_t graph;
    uint16_t result; /* the writer fills it in from the entry */
    int8_t device;
    uint8_t kind; /* a kerntape_kind */
} kt_site;
_Static_assert(sizeof(kt_site) == 80, "kt_site has padding");

typedef struct {
    char name[16];
    int64_t tid;
} kt_thread;

typedef union {
    kt_site site;
    kt_thread thread;
} kt_definition;

typedef enum {
    KT_ENTRY_LAUNCH,
    KT_ENTRY_SITE,   /* the next definition goes into `slot` */
    KT_ENTRY_THREAD, /* the next definition is the thread of the entries that follow */
} kt_entry_kind;

typedef struct {
    int64_t start_ns;
    int64_t host_ns;
    uint32_t own_ns; /* it stops at about 4 s */
    uint16_t slot;
    uint16_t result;
    uint16_t bracket; /* in the lane's pool, if `timing` is KERNTAPE_UNFINISHED */
    uint16_t window;  /* as in kt_choice, like the next */
    uint8_t odds;
    uint8_t timing;
    uint8_t kind;
} kt_entry;
_Static_assert(sizeof(kt_entry) == 32, "two entries share a cache line");

#endif
