/* Quick hashes. Ids in exports are made with them, so their values must not change. */
#ifndef KT_ANALYZE_MIX_H
#define KT_ANALYZE_MIX_H

#include <stdint.h>

#define KT_GOLDEN_RATIO UINT64_C(0x9E3779B97F4A7C15)

/* Every bit of the word reaches the result's upper half. */
static inline uint64_t kt_stir(uint64_t word)
{
    return (word ^ word >> 32) * KT_GOLDEN_RATIO;
}

/* For uthash, whose own hash takes a byte at a time. */
static inline unsigned kt_table_hash(uint64_t word)
{
    return (unsigned)(kt_stir(word) >> 32);
}

/* FNV-1a, with the final 0. */
static inline uint64_t kt_hash_on(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001B3);
    while (*text++);
    return hash;
}

#endif
