/* Where a process stands in a pipeline. As in `ranks`, a pipeline is known by its one-way sends and
 * receives. One tape tells, so exporters that each see a part of a job agree. */
#ifndef KT_ANALYZE_LIVE_STAGE_H
#define KT_ANALYZE_LIVE_STAGE_H

#include <kerntape/reader.h>

/* Which neighbours it has, as bits. */
typedef enum kt_stage { KT_STAGE_NONE, KT_STAGE_FIRST, KT_STAGE_LAST, KT_STAGE_MIDDLE } kt_stage;

/* Starts as zeros. */
typedef struct kt_stage_finder {
    int64_t above_ns, below_ns; /* the latest one-way batch with a peer on that side */
    struct kt_open_batch {
        uint64_t key;
        int64_t at_ns, peer;
        bool above, sends, one_way;
    } latest;
} kt_stage_finder;

/* A send or a receive. The calls of one batch have the same `key`, and come together. */
void kt_stage_add(kt_stage_finder *own, const kerntape_record *call, uint64_t key, bool sends);

kt_stage kt_stage_at(const kt_stage_finder *own, int64_t now_ns);

/* Empty for none. */
const char *kt_stage_name(kt_stage stage);

#endif
