#include "record/graphs.h"

#include <pthread.h>
#include <stdlib.h>

#include "tape/hash.h"

typedef struct {
    UT_hash_handle hh;
    void *handle;
    uint32_t number;
} graph;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static graph *table;
static uint32_t last_number;

uint32_t kt_graphs_number(CUgraphExec handle)
{
    graph *found;
    pthread_mutex_lock(&table_lock);
    HASH_FIND_PTR(table, &handle, found);
    if (!found && (found = calloc(1, sizeof *found))) {
        found->handle = handle;
        found->number = ++last_number;
        HASH_ADD_PTR(table, handle, found);
        if (!KT_HASH_WAS_ADDED(found)) {
            free(found);
            found = NULL;
        }
    }
    uint32_t number = found ? found->number : 0;
    pthread_mutex_unlock(&table_lock);
    return number;
}

void kt_graphs_forget(CUgraphExec handle)
{
    graph *found;
    pthread_mutex_lock(&table_lock);
    HASH_FIND_PTR(table, &handle, found);
    if (found)
        HASH_DEL(table, found);
    pthread_mutex_unlock(&table_lock);
    free(found);
}
