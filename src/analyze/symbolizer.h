/* Puts names to native locations, with the binaries that are on this machine. */
#ifndef KT_ANALYZE_SYMBOLIZER_H
#define KT_ANALYZE_SYMBOLIZER_H

#include <kerntape/reader.h>

#include "analyze/demangle.h"

typedef struct kt_named_frame {
    char *text;     /* "model.cu:88 (step)", "step+0x1a (libmodel.so)" or "libmodel.so+0x1a2b" */
    char *function; /* without its types; empty if unknown */
    const char *symbol, *file; /* as the binary has them; empty if unknown */
} kt_named_frame;

/* Starts as zeros. */
typedef struct kt_symbolizer {
    struct kt_build *builds;
    struct kt_address *addresses;
    kt_demangler demangler;
} kt_symbolizer;

/* The function at the location, and then each that it was inlined into; at least one. They last
 * until the next call. */
const kt_named_frame *kt_symbolize(kt_symbolizer *symbolizer, const kerntape_location *location,
                                   size_t *count);

void kt_symbolizer_free(kt_symbolizer *symbolizer);

#endif
