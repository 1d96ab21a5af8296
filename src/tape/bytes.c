#include "tape/bytes.h"

#include <stdlib.h>
#include <string.h>

bool kt_bytes_reserve(kt_bytes *bytes, size_t more)
{
    if (bytes->data && bytes->capacity - bytes->size >= more)
        return true;
    size_t capacity = bytes->size + more + bytes->capacity / 2 + 64;
    uint8_t *data = realloc(bytes->data, capacity);
    if (!data)
        return false;
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

bool kt_bytes_append(kt_bytes *bytes, const void *data, size_t size)
{
    if (!kt_bytes_reserve(bytes, size))
        return false;
    if (size)
        memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return true;
}

void kt_bytes_free(kt_bytes *bytes)
{
    free(bytes->data);
    *bytes = (kt_bytes){0};
}
