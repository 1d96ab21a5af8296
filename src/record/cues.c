#include "record/cues.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/say.h"

static struct {
    kt_cue cue;
    atomic_bool filled;
} slots[KT_CUES];
static _Atomic uint64_t given, taken;
static atomic_bool overflowed;

void kt_cue_give(kerntape_kind kind)
{
    const kt_cue cue = {kind, kt_clock_ns(), syscall(SYS_gettid)};
    uint64_t place = given;
    do {
        if ((int64_t)(place - taken) >= KT_CUES) {
            overflowed = true;
            return;
        }
    } while (!atomic_compare_exchange_weak(&given, &place, place + 1));
    slots[place % KT_CUES].cue = cue;
    slots[place % KT_CUES].filled = true;
}

bool kt_cue_take(kt_cue *cue)
{
    if (overflowed && atomic_exchange(&overflowed, false))
        kt_remark(
            "some marks of steps and pauses were lost: they came faster than they were written");
    if (!slots[taken % KT_CUES].filled)
        return false;
    *cue = slots[taken % KT_CUES].cue;
    slots[taken % KT_CUES].filled = false;
    taken++;
    return true;
}
