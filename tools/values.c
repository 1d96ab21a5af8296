#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/saturate.h"

int kt_choose_part(const char *choices, const char *word, size_t length)
{
    for (int place = 0; *choices; place++) {
        size_t choice_length = strcspn(++choices, " ");
        if (choice_length == length && memcmp(choices, word, length) == 0)
            return place;
        choices += choice_length;
    }
    return -1;
}

int kt_choose(const char *choices, const char *word)
{
    return kt_choose_part(choices, word, strlen(word));
}

static bool take_number(const char **text, int64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0;
}

bool kt_parse_positive(int64_t *number, const char *text)
{
    return take_number(&text, number) && !*text && *number > 0;
}

bool kt_parse_ranges(kt_ranges *ranges, const char *text)
{
    for (;; text++) {
        int64_t first;
        if (!take_number(&text, &first))
            return false;
        int64_t last = first;
        if (*text == '-' && (text++, !take_number(&text, &last) || last < first))
            return false;
        kt_ranges_add(ranges, first, last);
        if (*text != ',')
            return !*text;
    }
}

bool kt_parse_duration(int64_t *ns, const char *text)
{
    static const double unit_ns[] = {1, 1e3, 1e3, 1e6, 1e9, 60e9, 60e9, 3600e9};
    char *unit;
    double amount = strtod(text, &unit);
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return false;
    int place = kt_choose(" ns us µs ms s m min h", unit);
    *ns = place < 0 ? 0 : kt_round(amount * unit_ns[place]);
    return place >= 0 || (amount == 0 && !*unit);
}
