#include "tape/overdue.h"

#include <stdlib.h>

#include "tape/hash.h"

/* Far more than a GPU's queues hold; it bounds our memory on a hostile tape. */
enum { MOST_HELD = 1 << 17 };

typedef struct kt_overdue_launch {
    UT_hash_handle hh;
    kerntape_record record;
    bool listed;
} held;

bool kt_overdue_hold(kt_overdue *overdue, const kerntape_record *launch, bool listed)
{
    held *added = HASH_COUNT(overdue->launches) < MOST_HELD ? malloc(sizeof *added) : NULL;
    if (!added)
        return false;
    added->record = *launch;
    added->listed = listed;
    HASH_ADD(hh, overdue->launches, record.launch_id, sizeof launch->launch_id, added);
    if (KT_HASH_WAS_ADDED(added))
        return true;
    free(added);
    return false;
}

static bool take(kt_overdue *overdue, held *found, kerntape_record *launch)
{
    if (!found)
        return false;
    *launch = found->record;
    HASH_DEL(overdue->launches, found);
    free(found);
    return true;
}

bool kt_overdue_settle(kt_overdue *overdue, const kt_outcome *outcome, kerntape_record *launch)
{
    held *found;
    HASH_FIND(hh, overdue->launches, &outcome->launch_id, sizeof outcome->launch_id, found);
    if (!take(overdue, found, launch))
        return false;
    kt_outcome_apply(outcome, launch);
    return true;
}

bool kt_overdue_give_up(kt_overdue *overdue, kerntape_record *launch)
{
    held *oldest = overdue->launches;
    /* Its kernels were to come with its outcome, so now it has to stand for them. */
    if (oldest && oldest->record.count > 0 && !oldest->listed) {
        oldest->record.count = KERNTAPE_UNKNOWN;
        oldest->record.site = 0;
    }
    return take(overdue, oldest, launch);
}

void kt_overdue_free(kt_overdue *overdue)
{
    KT_HASH_FREE(overdue->launches, free);
}
