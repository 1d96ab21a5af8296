/* One thread's brackets, and the three rings on which they go round: from the job's thread to the
 * resolver, on to the writer, and back. A ring holds the whole pool, so none is ever full. */
#ifndef KT_RECORD_POOL_H
#define KT_RECORD_POOL_H

#include "record/bracket.h"
#include "record/ring.h"

enum {
    KT_POOL_BRACKETS = 8192,
    /* A context that is stuck must leave some for the others. */
    KT_POOL_BRACKETS_PER_CONTEXT = KT_POOL_BRACKETS / 2,
    KT_POOL_SHELVES = 64,
};

typedef enum { KT_TO_RESOLVER, KT_TO_WRITER, KT_TO_OWNER, KT_POOL_LEGS } kt_leg;

/* The idle brackets of one context: an event serves only the context that made it. */
typedef struct {
    kt_context *context;
    kt_bracket *idle;
    uint32_t made;
} kt_shelf;

typedef struct {
    kt_ring rings[KT_POOL_LEGS];
    uint16_t slots[KT_POOL_LEGS][KT_POOL_BRACKETS];

    /* The owner's. The pool grows to the deepest queue that the job has had, and stays. */
    kt_shelf shelves[KT_POOL_SHELVES];
    kt_bracket *blank; /* left by contexts that are gone */
    uint32_t touched;

    kt_bracket brackets[KT_POOL_BRACKETS];
} kt_pool;

/* Owner: an idle bracket of this context, or NULL. */
kt_bracket *kt_pool_take(kt_pool *pool, kt_context *context);

/* Owner: takes back a bracket that never went round. */
void kt_pool_shelve(kt_pool *pool, kt_bracket *bracket);

static inline uint16_t kt_pool_index(const kt_pool *pool, const kt_bracket *bracket)
{
    return (uint16_t)(bracket - pool->brackets);
}

static inline void kt_pool_send(kt_pool *pool, kt_leg leg, kt_bracket *bracket)
{
    uint32_t slot;
    if (!kt_ring_reserve(&pool->rings[leg], KT_POOL_BRACKETS, &slot))
        return;
    pool->slots[leg][slot] = kt_pool_index(pool, bracket);
    kt_ring_push(&pool->rings[leg]);
}

static inline uint32_t kt_pool_waiting(kt_pool *pool, kt_leg leg)
{
    return kt_ring_waiting(&pool->rings[leg]);
}

/* Call it at most as often as kt_pool_waiting said. */
static inline kt_bracket *kt_pool_receive(kt_pool *pool, kt_leg leg)
{
    uint16_t index = pool->slots[leg][kt_ring_peek(&pool->rings[leg], KT_POOL_BRACKETS)];
    kt_ring_pop(&pool->rings[leg]);
    return &pool->brackets[index];
}

#endif
