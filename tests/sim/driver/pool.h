/* Slabs that hold the driver's objects. Their memory is never returned, so a stale handle can be
 * told from a live one, and one kind from another. Call with the driver's lock held. */
#ifndef SIM_POOL_H
#define SIM_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* The first member of everything in a pool. */
struct sim_object {
    struct sim_pool *pool;
    struct sim_object *next_free;
    bool alive;
};

struct sim_pool {
    const char *noun;
    size_t object_size;
    /* How many freed objects are held back, so that late use of one is caught. With 0, the last
     * one freed is the next one given, as by malloc. */
    size_t quarantine;
    char **slabs;
    size_t used, free_count;
    struct sim_object *first_free, *last_free;
};

/* Returns a zeroed object. */
void *sim_pool_take(struct sim_pool *pool);
void sim_pool_give(void *object);

/* Returns the object behind a handle, or NULL if it is NULL or of another kind. Ends the process
 * if the object was destroyed. */
void *sim_pool_find(const struct sim_pool *pool, void *handle);

/* Visits the live objects: start `cursor` at 0, and stop at NULL. They may be given back meanwhile.
 */
void *sim_pool_next(const struct sim_pool *pool, size_t *cursor);

#endif
