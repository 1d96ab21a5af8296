#include "record/pool.h"

static void push(kt_bracket **list, kt_bracket *bracket)
{
    bracket->next = *list;
    *list = bracket;
}

static kt_bracket *pop(kt_bracket **list)
{
    kt_bracket *bracket = *list;
    if (bracket)
        *list = bracket->next;
    return bracket;
}

static kt_shelf *find_shelf(kt_pool *pool, const kt_context *context)
{
    for (size_t i = 0; i < KT_POOL_SHELVES; i++)
        if (pool->shelves[i].context == context)
            return &pool->shelves[i];
    return NULL;
}

static kt_shelf *add_shelf(kt_pool *pool, kt_context *context)
{
    for (kt_shelf *shelf = pool->shelves; shelf != pool->shelves + KT_POOL_SHELVES; shelf++) {
        if (!shelf->context || !shelf->context->gone)
            continue;
        while (shelf->idle)
            push(&pool->blank, pop(&shelf->idle));
        *shelf = (kt_shelf){0};
    }
    kt_shelf *shelf = find_shelf(pool, NULL);
    if (shelf)
        shelf->context = context;
    return shelf;
}

void kt_pool_shelve(kt_pool *pool, kt_bracket *bracket)
{
    kt_shelf *shelf = find_shelf(pool, bracket->context);
    push(shelf ? &shelf->idle : &pool->blank, bracket);
}

static kt_bracket *make(kt_pool *pool, kt_shelf *shelf)
{
    if (shelf->made == KT_POOL_BRACKETS_PER_CONTEXT)
        return NULL;
    kt_bracket *bracket = pop(&pool->blank);
    if (!bracket && pool->touched < KT_POOL_BRACKETS)
        bracket = &pool->brackets[pool->touched++];
    if (!bracket)
        return NULL;
    *bracket = (kt_bracket){.context = shelf->context};
    shelf->made++;
    return bracket;
}

kt_bracket *kt_pool_take(kt_pool *pool, kt_context *context)
{
    kt_shelf *shelf = find_shelf(pool, context);
    if (!shelf && !(shelf = add_shelf(pool, context)))
        return NULL;
    /* One at a time, so that no launch pays for a whole batch. */
    while (!shelf->idle && kt_pool_waiting(pool, KT_TO_OWNER))
        kt_pool_shelve(pool, kt_pool_receive(pool, KT_TO_OWNER));
    return shelf->idle ? pop(&shelf->idle) : make(pool, shelf);
}
