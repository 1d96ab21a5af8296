/* Another tool's preload. Before ours, it hides from us the lookup of the symbol in BYPASS. */
#include <dlfcn.h>
#include <stddef.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

typedef void *lookup(void *, const char *);

extern char **environ;

/* With no call that a sanitizer replaces. */
static const char *after(const char *text, const char *start)
{
    while (text && *start)
        text = *text == *start++ ? text + 1 : NULL;
    return text;
}

__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    lookup *next = (lookup *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC), *glibcs = next;
    next = (lookup *)glibcs(RTLD_NEXT, "dlsym");
    for (char **entry = environ; entry && *entry; entry++) {
        const char *rest = after(after(*entry, "BYPASS="), name);
        if (rest && !*rest)
            next = glibcs;
    }
    return next(handle, name);
}
