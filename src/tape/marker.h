/* The marker that stands before every frame, and by which a reader finds its place again. */
#ifndef KT_TAPE_MARKER_H
#define KT_TAPE_MARKER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "tape/schema.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the marker is copied as it lies");

/* The head of a 16-byte zstd skippable frame, and our name. */
#define KT_MARKER_TAG "\x5b\x2a\x4d\x18\x10\0\0\0kerntape"
enum { KT_MARKER_TAG_BYTES = sizeof KT_MARKER_TAG - 1 };

typedef struct {
    char tag[KT_MARKER_TAG_BYTES];
    uint16_t version;
    uint16_t version_inverted;
    uint32_t frame_bytes;
} kt_marker;
_Static_assert(sizeof(kt_marker) == 24, "the marker has no padding");

static inline kt_marker kt_marker_make(uint32_t frame_bytes)
{
    return (kt_marker){KT_MARKER_TAG, KT_FORMAT_VERSION, (uint16_t)~KT_FORMAT_VERSION, frame_bytes};
}

static inline bool kt_marker_is_intact(const kt_marker *marker)
{
    return memcmp(marker->tag, KT_MARKER_TAG, KT_MARKER_TAG_BYTES) == 0 && marker->version != 0 &&
           (marker->version ^ marker->version_inverted) == UINT16_MAX;
}

#endif
