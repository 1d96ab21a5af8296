/* The kernels of an executable graph, as one of its launches ran them. It is shared between the
 * job's thread and the writer, so it is changed only while nobody else holds it. */
#ifndef KT_RECORD_LISTING_H
#define KT_RECORD_LISTING_H

#include "record/entry.h"

/* A frame must have room for them. */
enum { KT_MOST_LISTED = 30000 };

typedef struct {
    const kt_kernel *kernel;
    kt_shape shape;
    uint64_t disabled;
} kt_listed;

typedef struct kt_listing {
    atomic_uint holders;
    uint32_t count;
    uint64_t serial; /* differs whenever the contents do */
    kt_listed kernels[];
} kt_listing;

/* NULL without memory. */
kt_listing *kt_listing_new(const kt_listed *kernels, size_t count);
kt_listing *kt_listing_hold(kt_listing *listing);
void kt_listing_release(kt_listing *listing); /* takes NULL */

/* Replaces some kernels, in a copy if need be. Without memory, `*listing` becomes NULL. */
void kt_listing_change(kt_listing **listing, size_t first, const kt_listed *kernels, size_t count);

#endif
