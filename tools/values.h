/* Reads the values that flags take. */
#ifndef KT_TOOLS_VALUES_H
#define KT_TOOLS_VALUES_H

#include "analyze/filter.h"

/* The place of `word`, or of its first `length` bytes, among " one two three"; or -1. */
int kt_choose(const char *choices, const char *word);
int kt_choose_part(const char *choices, const char *word, size_t length);

/* False unless all of `text` is such a value. */
bool kt_parse_positive(int64_t *number, const char *text); /* 12 */
bool kt_parse_ranges(kt_ranges *ranges, const char *text); /* 0,2-5 */
bool kt_parse_duration(int64_t *ns, const char *text);     /* 1.5s */

#endif
