/* A growing byte buffer, and the varints that tapes are made of. */
#ifndef KT_TAPE_BYTES_H
#define KT_TAPE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KT_MAX_VARINT_BYTES = 10 };

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} kt_bytes;

/* Makes room for `more` bytes after `size`. False without memory, and the contents stay. */
bool kt_bytes_reserve(kt_bytes *bytes, size_t more);
bool kt_bytes_append(kt_bytes *bytes, const void *data, size_t size);
void kt_bytes_free(kt_bytes *bytes);

static inline bool kt_bytes_append_varint(kt_bytes *bytes, uint64_t value)
{
    if (bytes->capacity - bytes->size < KT_MAX_VARINT_BYTES &&
        !kt_bytes_reserve(bytes, KT_MAX_VARINT_BYTES))
        return false;
    uint8_t *at = bytes->data + bytes->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    bytes->size = (size_t)(at - bytes->data);
    return true;
}

/* Bytes that are still to be read. */
typedef struct {
    uint8_t *at;
    uint8_t *end;
} kt_span;

static inline bool kt_span_varint(kt_span *span, uint64_t *value)
{
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < 64 && span->at != span->end; shift += 7) {
        uint8_t byte = *span->at++;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = sum;
            return true;
        }
    }
    return false;
}

static inline uint64_t kt_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

/* Gives the two's complement bits, so that sums of hostile values wrap and do not overflow. */
static inline uint64_t kt_unzigzag(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

#endif
