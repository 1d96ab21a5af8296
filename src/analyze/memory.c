#include "analyze/memory.h"

void *kt_grow(void *array, size_t *capacity, size_t needed, size_t item_bytes)
{
    size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    char *grown = xrealloc(array, larger * item_bytes);
    memset(grown + *capacity * item_bytes, 0, (larger - *capacity) * item_bytes);
    *capacity = larger;
    return grown;
}
