/* What the dlsym and cuGetProcAddress doors share. */
#ifndef KT_PRELOAD_DOORS_H
#define KT_PRELOAD_DOORS_H

#include "hooks.h"

/* What to hand to the job in place of `real`. A door's wrapper serves the first function that came
 * through it; one that no wrapper serves is left as it is, since calling the wrong one would harm
 * the job. */
void *kt_door_substitute(kt_hook *hook, kt_door door, void *real);

#endif
