/* The finding on steps that became slower and stayed so, though the GPU may be busy throughout. */
#include "analyze/report/verdict.h"

void kt_find_slowdown(kt_case *of)
{
    const kt_pace_change *change = &of->steps->change;
    int64_t ns = kt_slowdown_ns(of->steps);
    /* Another finding of that size says more, since it has a cause. */
    if (!of->gpu->steady || of->first_cost_ns >= ns / 2)
        return;
    kt_finding found = {.kind = KT_FOUND_SLOWDOWN,
                        .cost = {{ns, ns, ns}},
                        .count = change->steps_after,
                        .pace = *change};
    kt_case_submit(of, &found, KT_COSTLY_PERCENT);
}
