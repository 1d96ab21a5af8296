/* What a job's thread hands to the writer. */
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
        struct kt_listing *listing; /* of a graph; the entry holds it until the writer is done */
    };
    int64_t stream;
    kt_shape shape;
    uint32_t graph;
    uint16_t result;
    int8_t device;
    uint8_t kind; /* a kerntape_kind, or KT_ENTRY_THREAD */
} kt_site;
_Static_assert(sizeof(kt_site) == 80, "kt_site has padding");

typedef struct {
    char name[16];
    int64_t tid;
} kt_thread;

enum { KT_ENTRY_THREAD = 0 };

typedef struct {
    kt_site site;
    union {
        struct {
            int64_t start_ns;
            int64_t driver_ns;
            uint32_t runtime_ns; /* these two stop at about 4 s */
            uint32_t own_ns;
            struct kt_copy *copy; /* that ran in place of the graph */
            uint32_t weight;      /* as in kt_choice, as is the next */
            uint16_t window;
            uint16_t bracket; /* in the lane's pool, if `timing` is KERNTAPE_UNFINISHED */
            uint8_t timing;
        };
        kt_thread thread; /* the entries after this one are its */
    };
} kt_entry;

#endif
