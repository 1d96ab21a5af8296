/* The checks of `doctor`, each in the file of its name. None takes much longer than `limit_ns`. */
#ifndef KT_TOOLS_DOCTOR_CHECKS_H
#define KT_TOOLS_DOCTOR_CHECKS_H

#include "analyze/memory.h"
#include "rehearsal.h"

#define KT_VARIABLE_PREFIX "KERNTAPE_"

/* Lengthens a list with commas, which starts as NULL. */
static inline void kt_list_add(char **list, const char *item)
{
    kt_append(list, "%s%s", *list ? ", " : "", item);
}

void kt_check_folder(kt_checkup *checkup, const char *folder, int64_t limit_ns);
void kt_check_preloads(kt_checkup *checkup, int64_t limit_ns);

/* These go by the full rehearsal. */
void kt_check_recording(kt_checkup *checkup, kt_rehearsal *full);
void kt_check_settings(kt_checkup *checkup, const kt_rehearsal *full, int64_t limit_ns);
void kt_check_libraries(kt_checkup *checkup, const kt_rehearsal *full, int64_t limit_ns);

#endif
