/* Numbers for people. Each comes back by value, so several can go in one printf. */
#ifndef KT_OUTPUT_UNITS_H
#define KT_OUTPUT_UNITS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kt_words {
    char text[64];
} kt_words;

/* No number is negative. `in_table` drops the space, and pads the unit so that the digits align. */
kt_words kt_duration(int64_t ns, bool in_table);                        /* 12.3 ms */
kt_words kt_bytes(int64_t bytes, bool in_table);                        /* 1.50 kB */
kt_words kt_count(int64_t count);                                       /* 12,345 */
kt_words kt_count_of(int64_t count, const char *one, const char *many); /* 2 launches */
kt_words kt_percent(double share);                                      /* 4.5% */
kt_words kt_date(int64_t epoch_ns); /* 2026-01-31 23:59:59 UTC */

#endif
