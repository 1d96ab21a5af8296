#include "output/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

typedef struct unit {
    const char *name;
    double size;
} unit;

/* Three digits, in the first unit that they fit. `units` ends with a NULL name. */
static kt_words scaled(int64_t amount, const unit *units, bool in_table)
{
    const unit *chosen = units;
    while (chosen[1].name && (double)amount / chosen->size >= 999.5)
        chosen++;
    double value = (double)amount / chosen->size;
    int decimals = chosen == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    kt_words words;
    snprintf(words.text, sizeof words.text, in_table ? "%.*f%-2s" : "%.*f %s", decimals, value,
             chosen->name);
    return words;
}

kt_words kt_duration(int64_t ns, bool in_table)
{
    static const unit units[] = {{"ns", 1},  {"µs", 1e3},   {"ms", 1e6},
                                 {"s", 1e9}, {"h", 3.6e12}, {NULL, 0}};
    return scaled(ns, units, in_table);
}

kt_words kt_bytes(int64_t bytes, bool in_table)
{
    static const unit units[] = {{"B", 1},    {"kB", 1e3},  {"MB", 1e6},
                                 {"GB", 1e9}, {"TB", 1e12}, {NULL, 0}};
    return scaled(bytes, units, in_table);
}

kt_words kt_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    kt_words words = {0};
    char *end = words.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return words;
}

kt_words kt_count_of(int64_t count, const char *one, const char *many)
{
    kt_words words;
    snprintf(words.text, sizeof words.text, "%.26s %s", kt_count(count).text,
             count == 1 ? one : many);
    return words;
}

kt_words kt_percent(double share)
{
    kt_words words;
    snprintf(words.text, sizeof words.text, "%.*f%%", share < 0.0995 ? 1 : 0, 100 * share);
    return words;
}

kt_words kt_date(int64_t epoch_ns)
{
    time_t seconds = epoch_ns / 1000000000;
    struct tm parts;
    kt_words words = {0};
    strftime(words.text, sizeof words.text, "%F %T UTC", gmtime_r(&seconds, &parts));
    return words;
}
