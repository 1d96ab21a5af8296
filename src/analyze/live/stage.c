#include "analyze/live/stage.h"

#include "analyze/saturate.h"

/* Longer than a step, so that only sends that were no pipeline's are forgotten. */
#define MEMORY_NS 600000000000

void kt_stage_add(kt_stage_finder *own, const kerntape_record *call, uint64_t key, bool sends)
{
    struct kt_open_batch *latest = &own->latest;
    const kerntape_nccl *nccl = call->nccl;
    /* Both ways is a ring or an exchange among equals, and many peers are a gather or a scatter. */
    if (latest->key == key) {
        latest->one_way &= latest->sends == sends && latest->peer == nccl->peer;
        return;
    }
    if (latest->one_way)
        *(latest->above ? &own->above_ns : &own->below_ns) = latest->at_ns;
    bool has_peer = nccl->peer >= 0 && nccl->rank >= 0 && nccl->peer != nccl->rank;
    *latest = (struct kt_open_batch){
        key, call->host_start_ns, nccl->peer, nccl->peer > nccl->rank, sends, has_peer};
}

static bool is_remembered(int64_t at_ns, int64_t now_ns)
{
    return at_ns > 0 && kt_minus(now_ns, at_ns) < MEMORY_NS;
}

kt_stage kt_stage_at(const kt_stage_finder *own, int64_t now_ns)
{
    return (is_remembered(own->above_ns, now_ns) ? KT_STAGE_FIRST : KT_STAGE_NONE) |
           (is_remembered(own->below_ns, now_ns) ? KT_STAGE_LAST : KT_STAGE_NONE);
}

const char *kt_stage_name(kt_stage stage)
{
    static const char *const names[] = {"", "first", "last", "middle"};
    return names[stage];
}
