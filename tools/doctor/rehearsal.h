/* One run of the self-test under the preload. Its tape goes to a temporary folder, where no monitor
 * of the output folder takes it for a job's. */
#ifndef KT_TOOLS_DOCTOR_REHEARSAL_H
#define KT_TOOLS_DOCTOR_REHEARSAL_H

#include "readback.h"
#include "trial.h"

typedef enum {
    KT_IN_FULL,    /* with the settings that its measurements need */
    KT_AS_SET,     /* briefly, with the user's */
    KT_IF_ENABLED, /* the same, but for KERNTAPE_DISABLE */
} kt_rehearsal_kind;

typedef struct kt_rehearsal {
    kt_trial trial;
    kt_readback tape;
    char **warnings; /* the recorder's lines, without its name */
    size_t warning_count, warning_capacity;
    const char *last_words; /* the last of the other lines, or NULL */
} kt_rehearsal;

void kt_rehearse(kt_rehearsal *rehearsal, kt_checkup *checkup, kt_rehearsal_kind kind,
                 int64_t limit_ns);

void kt_rehearsal_free(kt_rehearsal *rehearsal);

#endif
