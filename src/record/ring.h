/* The positions of a lock-free ring with one producer and one consumer. The slots are the owner's
 * own array, whose length is a power of two. */
#ifndef KT_RECORD_RING_H
#define KT_RECORD_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/hot.h"

/* The producer remembers the tail, so it seldom touches the consumer's cache line. */
typedef struct {
    alignas(KT_CACHE_LINE) _Atomic uint64_t head;
    uint64_t known_tail;
    alignas(KT_CACHE_LINE) _Atomic uint64_t tail;
} kt_ring;

/* Producer: the slot to fill next, or false if the ring is full. */
static inline bool kt_ring_reserve(kt_ring *ring, uint32_t slots, uint32_t *slot)
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed); /* ours */
    if (head - ring->known_tail == slots) {
        /* Acquire: the consumer has finished reading the slots that it gave back. */
        ring->known_tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        if (head - ring->known_tail == slots)
            return false;
    }
    *slot = (uint32_t)head & (slots - 1);
    return true;
}

static inline void kt_ring_push(kt_ring *ring)
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed); /* ours */
    /* Release: the slot is filled before it is seen. */
    atomic_store_explicit(&ring->head, head + 1, memory_order_release);
}

/* Consumer: how many slots wait now. Each of them can then be peeked at and popped. */
static inline uint32_t kt_ring_waiting(kt_ring *ring)
{
    /* Acquire: pairs with kt_ring_push. */
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    return (uint32_t)(head - atomic_load_explicit(&ring->tail, memory_order_relaxed));
}

static inline uint32_t kt_ring_peek(const kt_ring *ring, uint32_t slots)
{
    return (uint32_t)atomic_load_explicit(&ring->tail, memory_order_relaxed) & (slots - 1);
}

static inline void kt_ring_pop(kt_ring *ring)
{
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed); /* ours */
    /* Release: the slot is read before it is filled again. */
    atomic_store_explicit(&ring->tail, tail + 1, memory_order_release);
}

#endif
