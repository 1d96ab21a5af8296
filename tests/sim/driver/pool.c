#include "pool.h"

#include "entries.h"

#include <stdlib.h>
#include <string.h>

#define SLAB_OBJECTS 256

static struct sim_object *object_at(const struct sim_pool *pool, size_t index)
{
    return (void *)(pool->slabs[index / SLAB_OBJECTS] + index % SLAB_OBJECTS * pool->object_size);
}

static struct sim_object *grow(struct sim_pool *pool)
{
    if (pool->used % SLAB_OBJECTS == 0) {
        size_t slab = pool->used / SLAB_OBJECTS;
        pool->slabs = sim_need(reallocarray(pool->slabs, slab + 1, sizeof *pool->slabs));
        pool->slabs[slab] = sim_need(calloc(SLAB_OBJECTS, pool->object_size));
    }
    return object_at(pool, pool->used++);
}

void *sim_pool_take(struct sim_pool *pool)
{
    struct sim_object *object = pool->first_free;
    if (pool->free_count > pool->quarantine) {
        pool->first_free = object->next_free;
        pool->free_count--;
        memset(object, 0, pool->object_size);
    } else {
        object = grow(pool);
    }
    *object = (struct sim_object){.pool = pool, .alive = true};
    return object;
}

void sim_pool_give(void *object)
{
    struct sim_object *freed = object;
    struct sim_pool *pool = freed->pool;
    freed->alive = false;
    if (pool->free_count++ == 0) {
        pool->first_free = pool->last_free = freed;
    } else if (pool->quarantine) {
        pool->last_free->next_free = freed;
        pool->last_free = freed;
    } else {
        freed->next_free = pool->first_free;
        pool->first_free = freed;
    }
}

void *sim_pool_find(const struct sim_pool *pool, void *handle)
{
    struct sim_object *object = handle;
    if (!object || object->pool != pool)
        return NULL;
    if (!object->alive)
        sim_abort("%s was given a destroyed %s (%p), which is undefined on the real driver",
                  sim_call->name, pool->noun, handle);
    return object;
}

void *sim_pool_next(const struct sim_pool *pool, size_t *cursor)
{
    while (*cursor < pool->used) {
        struct sim_object *object = object_at(pool, (*cursor)++);
        if (object->alive)
            return object;
    }
    return NULL;
}
