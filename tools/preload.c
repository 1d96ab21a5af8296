#include "preload.h"

#include <errno.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "messages.h"

#define LIBRARY_NAME "libkerntape.so"

/* Returns the folder of the library, to free, or NULL after reporting why not. */
static char *find_library_folder(void)
{
    char *prefix = realpath("/proc/self/exe", NULL);
    if (!prefix) {
        kt_error("cannot find " LIBRARY_NAME ": /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    for (int level = 0; level < 2 && strchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    char *folder = reconcat(prefix, prefix, "/lib", NULL);
    char *library = concat(folder, "/" LIBRARY_NAME, NULL);
    if (access(library, R_OK)) {
        kt_error("cannot use the recorder %s: %s", library, strerror(errno));
        free(folder);
        folder = NULL;
    }
    free(library);
    return folder;
}

static void append_to_variable(const char *name, const char *entry)
{
    const char *before = getenv(name);
    char *value = before && *before ? concat(before, ":", entry, NULL) : xstrdup(entry);
    setenv(name, value, true);
    free(value);
}

/* A second copy, even from another path, would record every launch twice. */
static bool is_preloaded(const char *entry)
{
    const char *variable = getenv("LD_PRELOAD");
    char *list = xstrdup(variable ? variable : ""), *rest = list;
    bool found = false;
    for (const char *each; !found && (each = strsep(&rest, ": "));)
        found = strcmp(each, entry) == 0 || (*each == '/' && access(each, R_OK) == 0 &&
                                             strcmp(lbasename(each), LIBRARY_NAME) == 0);
    free(list);
    return found;
}

bool kt_set_preload(void)
{
    char *folder = find_library_folder();
    if (!folder)
        return false;
    /* LD_PRELOAD is split at spaces and colons, and LD_LIBRARY_PATH at colons and semicolons. */
    bool by_search = strchr(folder, ' '), usable = !strpbrk(folder, by_search ? ":;" : ":");
    char *entry = by_search ? xstrdup(LIBRARY_NAME) : concat(folder, "/" LIBRARY_NAME, NULL);
    if (!usable) {
        kt_error(
            "the loader cannot preload from %s, since it splits paths at \"%c\"; move kerntape",
            folder, strchr(folder, ':') ? ':' : ';');
    } else {
        if (by_search)
            append_to_variable("LD_LIBRARY_PATH", folder);
        if (!is_preloaded(entry))
            append_to_variable("LD_PRELOAD", entry);
    }
    free(entry);
    free(folder);
    return usable;
}
