#include "doors.h"

#include "record/options.h"

void *kt_door_substitute(kt_hook *hook, kt_door door, void *real)
{
    if (!real || kt_options_disabled())
        return real;
    for (kt_door other = 0; other < KT_DOORS; other++)
        if (real == hook->wrappers[other])
            return real;
    void *served = NULL;
    bool ours = atomic_compare_exchange_strong(&hook->real[door], &served, real) || served == real;
    return ours ? hook->wrappers[door] : real;
}
