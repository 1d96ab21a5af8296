/* Turns a mangled kernel name into C++, whatever its length or content.
 *
 * libiberty's own limit refuses real CUTLASS names. Without it, a crafted name overflows the stack,
 * and even with it one can take exponential time. So the work is done by a child process, which
 * this module owns, and which such a name merely kills. */
#ifndef KT_ANALYZE_DEMANGLE_H
#define KT_ANALYZE_DEMANGLE_H

#include <sys/types.h>

/* Starts as zeros. */
typedef struct kt_demangler {
    pid_t child;
    int socket;
    size_t spent_bytes;
} kt_demangler;

/* Returns text to free: a copy of `name` if it is not C++ or cannot be demangled, and for all
 * names once a file has brought far more, or far worse ones, than any job has. */
char *kt_demangle(kt_demangler *demangler, const char *name);

void kt_demangler_stop(kt_demangler *demangler);

#endif
