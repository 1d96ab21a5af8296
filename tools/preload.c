#include "preload.h"

#include <errno.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "messages.h"

#define LIBRARY_NAME "libkerntape.so"

/* `way` leads from the folder of `program`, whose path has no links. To free. */
static char *folder_beside(const char *program, const char *way)
{
    char *folder = xstrdup(program);
    for (bool up = true; up; way += up ? strlen("../") : 0) {
        if (strchr(folder, '/'))
            *strrchr(folder, '/') = '\0';
        up = strncmp(way, "../", strlen("../")) == 0;
    }
    return *way ? reconcat(folder, folder, "/", way, NULL) : folder;
}

/* Where installing puts the library; or else where building does, if it is there. To free. */
static char *library_folder(const char *program)
{
    static const char *const ways[] = {KT_WAY_TO_LIBRARIES, "../lib"};
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        char *folder = folder_beside(program, ways[i]);
        char *library = concat(folder, "/" LIBRARY_NAME, NULL);
        bool there = access(library, F_OK) == 0;
        free(library);
        if (there)
            return folder;
        free(folder);
    }
    return folder_beside(program, ways[0]);
}

/* Returns the folder of the library, to free, or NULL after reporting why not. */
static char *find_library_folder(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program) {
        kt_error("cannot find " LIBRARY_NAME ": /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    char *folder = library_folder(program);
    free(program);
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
