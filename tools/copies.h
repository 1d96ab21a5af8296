/* Leaves out copies of a tape, whose launches would otherwise count twice. */
#ifndef KT_TOOLS_COPIES_H
#define KT_TOOLS_COPIES_H

#include "inputs.h"

/* Of one process's tapes it keeps the one that ends last, and warns of the others. */
void kt_drop_copies(kt_inputs *inputs);

void kt_warn_of_copy(const char *copy, const char *kept);

#endif
