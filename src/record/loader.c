#include "record/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

kt_dlsym_function *kt_loader_next_dlsym(void)
{
    static _Atomic(kt_dlsym_function *) known;
    kt_dlsym_function *next = atomic_load_explicit(&known, memory_order_relaxed); /* only code */
    if (next)
        return next;
    /* Asking by version passes over interposers, so ask the answer again for one after us. */
    kt_dlsym_function *versioned = (kt_dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    next = (kt_dlsym_function *)versioned(RTLD_NEXT, "dlsym");
    next = next ? next : versioned;
    atomic_store_explicit(&known, next, memory_order_relaxed);
    return next;
}

void *kt_loader_driver_symbol(const char *name)
{
    /* The reference is never given back: the pointers that we keep must stay good. */
    static _Atomic(void *) driver;
    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? kt_loader_next_dlsym()(driver, name) : NULL;
    if (!symbol)
        dlerror(); /* the job must not find our failure there */
    return symbol;
}
