/* Short names for the kernels of one table, where different kernels never get the same one. */
#ifndef KT_OUTPUT_LABELS_H
#define KT_OUTPUT_LABELS_H

#include <stddef.h>

/* Starts as zeros, but for `width`. */
typedef struct kt_labels {
    size_t width;
    struct kt_label *by_name, *by_text;
    struct kt_label **waiting;
    size_t waiting_count, waiting_capacity;
} kt_labels;

/* Names that are added before any is asked for are told apart by where they differ, as in
 * scale [float] and scale [double]. A later one that clashes gets a number: scale #2. */
void kt_labels_add(kt_labels *labels, const char *name);

/* Escaped text, which lasts until kt_labels_free. */
const char *kt_labels_get(kt_labels *labels, const char *name);

void kt_labels_free(kt_labels *labels);

#endif
