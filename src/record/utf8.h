/* Encodes the job's wide text without the locale, which is the job's own. For any thread. */
#ifndef KT_RECORD_UTF8_H
#define KT_RECORD_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum { KT_LONGEST_UTF8 = 4 };

/* Returns how many bytes it wrote. What lies beyond Unicode becomes a question mark. */
static inline size_t kt_put_utf8(uint32_t point, char *out)
{
    static const uint8_t leads[KT_LONGEST_UTF8] = {0, 0xc0, 0xe0, 0xf0};
    point = point < 0x110000 ? point : '?';
    size_t more = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = more; i; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    *out = (char)(leads[more] | point);
    return more + 1;
}

#endif
