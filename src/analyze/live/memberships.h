/* One process's communicators: how many collectives it has issued in each, and how long it has
 * lately spent in those that end on all ranks at once. The rank that comes last spends least. Its
 * other operations are taken together. */
#ifndef KT_ANALYZE_LIVE_MEMBERSHIPS_H
#define KT_ANALYZE_LIVE_MEMBERSHIPS_H

#include "analyze/live/stage.h"
#include "analyze/live/stay.h"
#include "analyze/names.h"

enum { KT_MOST_MEMBERSHIPS = 32 };

typedef struct kt_membership {
    uint64_t communicator;
    int64_t size;
    int64_t issued; /* sends and receives are not among them */
    int64_t used_ns;
    kt_stay stay;
    kt_recent_stay lately; /* as of the last estimate */
} kt_membership;

/* Starts as zeros. A new communicator takes the place of the one that has been unused longest. */
typedef struct kt_memberships {
    kt_membership *items[KT_MOST_MEMBERSHIPS];
    size_t count;
    kt_stay *others; /* sends, receives and collectives with a root; may be NULL */
    kt_recent_stay others_lately;
    kt_recent_stay lately; /* in those and in all communicators */
    kt_stage_finder stage;
    struct kt_meeting *meetings;
} kt_memberships;

void kt_memberships_add_call(kt_memberships *own, const kerntape_record *collective);

/* One of NCCL's kernels, with its outcome. */
void kt_memberships_add_kernel(kt_memberships *own, const kerntape_record *launch);

void kt_memberships_estimate(kt_memberships *own);
void kt_memberships_mark(kt_memberships *own);

/* Leaves it as it started. */
void kt_memberships_free(kt_memberships *own);

#endif
