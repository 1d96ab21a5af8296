#include "linked.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record/fork_guard.h"
#include "record/loader.h"

void *kt_linked_find_driver(kt_hook *hook)
{
    int job_errno = errno;
    void *real = kt_loader_only_symbol(hook->symbol, NULL);
    if (!real)
        real = kt_loader_next_dlsym()(RTLD_NEXT, hook->symbol);
    /* RTLD_NEXT cannot see a driver that came in with a library opened RTLD_LOCAL. */
    if (!real)
        real = kt_loader_driver_symbol(hook->symbol);
    hook->real[KT_LINKED] = real;
    errno = job_errno;
    return real;
}

void *kt_linked_open_owner(const void *address)
{
    const struct link_map *owner = kt_loader_owner_of(address);
    return owner && owner->l_name[0] ? dlopen(owner->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

typedef struct known_binding {
    kt_binding binding;
    const char *version;
    struct known_binding *next;
} known_binding;

static _Atomic(known_binding *) bindings[KT_HOOK_COUNT];

typedef struct {
    uintptr_t caller;
    uintptr_t start, bytes; /* of the caller's segment */
    char runtime[PATH_MAX]; /* some loaded runtime of the right version */
    const char *version;
} survey;

static int look_at(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    survey *found = argument;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && found->caller - start < segment->p_memsz) {
            found->start = start;
            found->bytes = segment->p_memsz;
        }
    }
    /* Wheels rename their copy to libcudart-HASH.so.12. */
    const char *name = strstr(library->dlpi_name, "libcudart");
    if (found->version && !found->runtime[0] && name && strstr(name, strchr(found->version, '.')))
        snprintf(found->runtime, sizeof found->runtime, "%s", library->dlpi_name);
    return 0;
}

static void *look_in(void *library, const kt_hook *hook, const char *version)
{
    if (!library)
        return NULL;
    void *real = version ? dlvsym(library, hook->symbol, version)
                         : kt_loader_next_dlsym()(library, hook->symbol);
    dlclose(library);
    return kt_loader_owner_of(real) == kt_loader_owner_of(kt_hooks) ? NULL : real;
}

static bool loaded_before(const struct link_map *first, const struct link_map *second)
{
    for (; second; second = second->l_prev)
        if (second == first)
            return true;
    return false;
}

bool kt_linked_comes_before_us(const void *address)
{
    return loaded_before(kt_loader_owner_of(address), kt_loader_owner_of(kt_hooks));
}

static void *find_runtime(const kt_hook *hook, const void *caller, const survey *found)
{
    /* As the loader does: the global scope as it was when the caller came, then its own needs. An
     * interposer after us may export the symbol with no version. */
    void *global = found->version ? dlvsym(RTLD_NEXT, hook->symbol, found->version) : NULL;
    void *plain = kt_loader_next_dlsym()(RTLD_NEXT, hook->symbol);
    if (kt_loader_owner_of(plain) && !strstr(kt_loader_owner_of(plain)->l_name, "libcudart") &&
        kt_loader_owner_of(plain) != kt_loader_owner_of(caller))
        global = plain;
    void *local = look_in(kt_linked_open_owner(caller), hook, found->version);
    if (global && (!local || loaded_before(kt_loader_owner_of(global), kt_loader_owner_of(caller))))
        return global;
    if (local || !found->runtime[0])
        return local;
    /* A tail call shows us the caller's caller, which may have no runtime at all. */
    return look_in(dlopen(found->runtime, RTLD_LAZY | RTLD_NOLOAD), hook, found->version);
}

__attribute__((cold, noinline)) static void *bind(const kt_hook *hook, const char *version,
                                                  const void *caller)
{
    int job_errno = errno;
    survey found = {(uintptr_t)caller, (uintptr_t)caller, 1, "", version};
    kt_fork_guard_walk(look_at, &found);
    void *real = kt_loader_only_symbol(hook->symbol, version);
    if (!real) {
        real = kt_loader_keep(find_runtime(hook, caller, &found));
        dlerror();
    }
    known_binding *added = real ? malloc(sizeof *added) : NULL;
    if (added) {
        _Atomic(known_binding *) *list = &bindings[hook - kt_hooks];
        *added = (known_binding){{found.start, found.bytes, real}, version, *list};
        while (!atomic_compare_exchange_weak(list, &added->next, added))
            continue;
    }
    errno = job_errno;
    return real;
}

void *kt_linked_find_runtime(_Atomic(const kt_binding *) *latest, const kt_hook *hook,
                             const char *version, const void *caller)
{
    for (const known_binding *each = bindings[hook - kt_hooks]; each; each = each->next) {
        if (each->version == version &&
            (uintptr_t)caller - each->binding.start < each->binding.bytes) {
            *latest = &each->binding;
            return each->binding.real;
        }
    }
    return bind(hook, version, caller);
}
