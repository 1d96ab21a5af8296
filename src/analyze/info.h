/* What was recorded, where, and how completely? A row for each tape, handed on as it ends. */
#ifndef KT_ANALYZE_INFO_H
#define KT_ANALYZE_INFO_H

#include "analyze/scan.h"

/* The first few texts of a kind: a tape can hold any number. */
typedef struct kt_texts {
    size_t count;
    char *items[100];
} kt_texts;

/* Starts as zeros, but for `sink` and `filter`. It holds nothing between tapes. */
typedef struct kt_info {
    kt_sink sink;
    const kt_filter *filter;
    kt_texts notes, damage;
} kt_info;

void kt_info_header(kt_row *blank);
kt_analysis kt_info_analysis(kt_info *info);

#endif
