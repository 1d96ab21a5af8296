/* The first door: finds the function that a linked caller would have been bound to without us. */
#ifndef KT_PRELOAD_LINKED_H
#define KT_PRELOAD_LINKED_H

#include "hooks.h"

void *kt_linked_find_driver(kt_hook *hook);

/* Whether the address is in the program or in an earlier preload. */
bool kt_linked_comes_before_us(const void *address);

static inline void *kt_linked_driver(kt_hook *hook)
{
    void *real = atomic_load_explicit(&hook->real[KT_LINKED], memory_order_relaxed); /* only code */
    return real ? real : kt_linked_find_driver(hook);
}

/* The code of one library, and the function that its calls of one symbol go to. Never changed. */
typedef struct {
    uintptr_t start, bytes;
    void *real;
} kt_binding;

void *kt_linked_find_runtime(_Atomic(const kt_binding *) *latest, const kt_hook *hook,
                             const char *version, const void *caller);

/* A process may hold several runtimes, even of one version, and a kernel is known only to the one
 * that its library registered it with. So the answer depends on the caller. The same goes for NCCL,
 * whose `version` is NULL. */
static inline void *kt_linked_runtime(_Atomic(const kt_binding *) *latest, const kt_hook *hook,
                                      const char *version, const void *caller)
{
    /* Acquire: a binding is filled before it is stored there. */
    const kt_binding *binding = atomic_load_explicit(latest, memory_order_acquire);
    return binding && (uintptr_t)caller - binding->start < binding->bytes
               ? binding->real
               : kt_linked_find_runtime(latest, hook, version, caller);
}

/* A handle for the library that holds this address, or NULL. Close it with dlclose. */
void *kt_linked_open_owner(const void *address);

#endif
