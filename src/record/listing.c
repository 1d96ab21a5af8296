#include "record/listing.h"

#include <stdlib.h>
#include <string.h>

static _Atomic uint64_t last_serial;

kt_listing *kt_listing_new(const kt_listed *kernels, size_t count)
{
    kt_listing *listing = malloc(sizeof *listing + count * sizeof *kernels);
    if (!listing)
        return NULL;
    atomic_init(&listing->holders, 1);
    listing->count = (uint32_t)count;
    listing->serial = ++last_serial;
    if (count)
        memcpy(listing->kernels, kernels, count * sizeof *kernels);
    return listing;
}

kt_listing *kt_listing_hold(kt_listing *listing)
{
    if (listing)
        listing->holders++;
    return listing;
}

void kt_listing_release(kt_listing *listing)
{
    if (listing && --listing->holders == 0)
        free(listing);
}

void kt_listing_change(kt_listing **listing, size_t first, const kt_listed *kernels, size_t count)
{
    kt_listing *old = *listing;
    if (!old || !count || memcmp(&old->kernels[first], kernels, count * sizeof *kernels) == 0)
        return;
    if (old->holders > 1) {
        *listing = kt_listing_new(old->kernels, old->count);
        kt_listing_release(old);
    }
    if (!*listing)
        return;
    memcpy(&(*listing)->kernels[first], kernels, count * sizeof *kernels);
    (*listing)->serial = ++last_serial;
}
