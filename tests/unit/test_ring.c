#include "unit.h"

#include <pthread.h>
#include <sched.h>

#include "record/ring.h"

enum { SLOTS = 64, VALUES = 300000 };

static kt_ring ring;
static uint64_t slots[SLOTS];

TEST(a_full_ring_refuses_until_a_slot_is_popped)
{
    uint32_t slot = 0;
    for (uint32_t i = 0; i < SLOTS; i++) {
        assert_true(kt_ring_reserve(&ring, SLOTS, &slot));
        assert_int_equal(slot, i);
        kt_ring_push(&ring);
    }
    assert_false(kt_ring_reserve(&ring, SLOTS, &slot));
    assert_int_equal(kt_ring_waiting(&ring), SLOTS);
    kt_ring_pop(&ring);
    assert_true(kt_ring_reserve(&ring, SLOTS, &slot));
    assert_int_equal(slot, 0);
}

/* Against a queue that only counts, for every size, and across the end of each kind of integer. */
TEST(any_order_of_pushes_and_pops_is_a_queue)
{
    const uint64_t starts[] = {0, UINT32_MAX - 100, UINT64_MAX - 100};
    for (uint32_t size = 1; size <= SLOTS; size *= 2) {
        for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
            ring.head = ring.tail = ring.known_tail = starts[i];
            uint64_t pushed = 0, popped = 0;
            for (int burst = 0; burst < 500; burst++) {
                for (int64_t pushes = random_below(2 * (int64_t)size); pushes; pushes--) {
                    uint32_t slot = 0;
                    bool has_room = kt_ring_reserve(&ring, size, &slot);
                    assert_int_equal(has_room, pushed - popped < size);
                    if (!has_room || !random_below(8)) /* a reserved slot need not be pushed */
                        continue;
                    assert_in_range(slot, 0, size - 1);
                    slots[slot] = pushed++;
                    kt_ring_push(&ring);
                }
                assert_int_equal(kt_ring_waiting(&ring), pushed - popped);
                for (int64_t pops = random_below((int64_t)(pushed - popped) + 1); pops; pops--) {
                    assert_int_equal(slots[kt_ring_peek(&ring, size)], popped++);
                    kt_ring_pop(&ring);
                }
            }
            assert_true(popped > 100);
        }
    }
}

static void *produce(void *unused)
{
    for (uint64_t value = 0; value < VALUES; value++) {
        uint32_t slot;
        while (!kt_ring_reserve(&ring, SLOTS, &slot))
            sched_yield();
        slots[slot] = value;
        kt_ring_push(&ring);
    }
    return unused;
}

TEST(values_cross_threads_in_order_and_past_32_bits)
{
    ring.head = ring.tail = ring.known_tail = UINT32_MAX - 1000;
    pthread_t producer;
    pthread_create(&producer, NULL, produce, NULL);
    for (uint64_t expected = 0; expected < VALUES; sched_yield())
        for (uint32_t count = kt_ring_waiting(&ring); count; count--) {
            assert_int_equal(slots[kt_ring_peek(&ring, SLOTS)], expected++);
            kt_ring_pop(&ring);
        }
    pthread_join(producer, NULL);
}

RUN_TESTS(cmocka_unit_test(a_full_ring_refuses_until_a_slot_is_popped),
          cmocka_unit_test(any_order_of_pushes_and_pops_is_a_queue),
          cmocka_unit_test(values_cross_threads_in_order_and_past_32_bits))
