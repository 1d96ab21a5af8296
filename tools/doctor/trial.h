/* Runs a check in a child with a time limit, since a driver, a library or a disk may hang or crash
 * whoever touches it. */
#ifndef KT_TOOLS_DOCTOR_TRIAL_H
#define KT_TOOLS_DOCTOR_TRIAL_H

#include "checkup.h"

typedef struct kt_trial {
    bool timed_out;
    char *mishap; /* NULL if it ended well; else such as "hung in cuInit for 60 s" */
    char *output; /* both of its streams */
} kt_trial;

/* Between these two, a request to end this process cuts trials short, and takes effect only at the
 * second. So the caller can clean up. */
void kt_trials_begin(void);
void kt_trials_end(void);

/* `body` keeps `checkup->doing` true. */
kt_trial kt_try(kt_checkup *checkup, int64_t limit_ns,
                void (*body)(kt_checkup *checkup, const void *argument), const void *argument);

void kt_trial_free(kt_trial *trial);

#endif
