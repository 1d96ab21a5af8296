#include "doors.h"

#include "record/options.h"
#include "record/say.h"

void *kt_door_substitute(kt_hook *hook, kt_door door, void *real)
{
    if (!real || kt_options_disabled())
        return real;
    for (kt_door other = 0; other < KT_DOORS; other++)
        if (real == hook->wrappers[other])
            return real;
    void *served = NULL;
    if (atomic_compare_exchange_strong(&hook->real[door], &served, real) || served == real)
        return hook->wrappers[door];
    /* Another interposer hands out its own function to some lookups, and the driver's to others. */
    for (kt_door other = 0; other < KT_DOORS; other++)
        if (hook->wrappers[other] && hook->real[other] == real)
            return hook->wrappers[other];
    if (hook->library != KT_RUNTIME)
        kt_remark("lookups gave two functions for %s, and calls of the second are not seen",
                  hook->symbol);
    return real;
}
