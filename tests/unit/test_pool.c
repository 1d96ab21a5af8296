#include "unit.h"

#include "record/pool.h"

static kt_pool pool;
static kt_context stuck, healthy, later;

static size_t take_all(kt_context *context)
{
    size_t count = 0;
    for (kt_bracket *bracket; (bracket = kt_pool_take(&pool, context)); count++)
        assert_ptr_equal(bracket->context, context);
    return count;
}

TEST(a_stuck_context_leaves_brackets_for_another_and_a_dead_one_gives_its_own_back)
{
    assert_int_equal(take_all(&stuck), KT_POOL_BRACKETS_PER_CONTEXT);
    assert_int_equal(take_all(&healthy), KT_POOL_BRACKETS_PER_CONTEXT);

    pool.brackets[0].start = pool.brackets[1].start = (CUevent)&pool;
    kt_pool_send(&pool, KT_TO_OWNER, &pool.brackets[0]);
    assert_null(kt_pool_take(&pool, &healthy));
    assert_ptr_equal(kt_pool_take(&pool, &stuck)->start, &pool);

    stuck.gone = true;
    kt_pool_send(&pool, KT_TO_OWNER, &pool.brackets[1]);
    assert_null(kt_pool_take(&pool, &later)->start);
}

RUN_TESTS(
    cmocka_unit_test(a_stuck_context_leaves_brackets_for_another_and_a_dead_one_gives_its_own_back))
