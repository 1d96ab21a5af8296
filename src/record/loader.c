#include "record/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "record/symbols.h"

#define DRIVER "libcuda.so.1"

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

typedef struct kept_library {
    struct kept_library *next;
    atomic_bool pinned;
    char path[];
} kept_library;

static _Atomic(kept_library *) kept;

/* A sanitizer's runtime calls dlsym, and so this, before it is ready. */
__attribute__((no_sanitize("address", "thread", "undefined"))) kt_dlsym_function *
kt_loader_next_dlsym(void)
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

static void *keep(kt_symbol symbol)
{
    if (!symbol.address || !symbol.library[0])
        return symbol.address; /* the program itself stays anyway */
    for (const kept_library *each = kept; each; each = each->next)
        if (strcmp(each->path, symbol.library) == 0)
            return symbol.address;
    size_t bytes = strlen(symbol.library) + 1;
    kept_library *added = calloc(1, sizeof *added + bytes);
    if (!added)
        return symbol.address; /* the job's call must go ahead, though its library is not pinned */
    memcpy(added->path, symbol.library, bytes);
    added->next = kept;
    while (!atomic_compare_exchange_weak(&kept, &added->next, added))
        continue;
    return symbol.address;
}

const struct link_map *kt_loader_owner_of(const void *address)
{
    Dl_info info;
    void *map;
    return address && dladdr1(address, &info, &map, RTLD_DL_LINKMAP) ? map : NULL;
}

void *kt_loader_keep(void *function)
{
    const struct link_map *owner = kt_loader_owner_of(function);
    return keep((kt_symbol){function, owner ? owner->l_name : "", 1});
}

void kt_loader_pin(void)
{
    for (kept_library *each = kept; each; each = each->next)
        if (!each->pinned)
            each->pinned = dlopen(each->path, RTLD_LAZY | RTLD_NOLOAD);
}

void *kt_loader_only_symbol(const char *name, const char *version)
{
    kt_symbol symbol = kt_symbol_find(name, version, NULL);
    return symbol.count == 1 ? keep(symbol) : NULL;
}

const char *kt_loader_driver_path(void)
{
    return kt_symbol_find("cuInit", NULL, DRIVER).library;
}

void *kt_loader_driver_symbol(const char *name)
{
    void *symbol = keep(kt_symbol_find(name, NULL, DRIVER));
    if (symbol)
        return symbol;
    /* A shim may stand under that name, and get the function from a library that it needs. The
     * reference is never given back: the pointers that we keep must stay good. */
    static _Atomic(void *) driver;
    if (!driver)
        driver = dlopen(DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    symbol = driver ? kt_loader_next_dlsym()(driver, name) : NULL;
    if (!symbol)
        dlerror(); /* the job must not find our failure there */
    return symbol;
}
