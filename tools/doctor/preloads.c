/* Looks at what else is put into a job. This command was started with the same, so it has them. */
#include <dlfcn.h>
#include <link.h>

#include "analyze/memory.h"
#include "checks.h"

#define SYSTEM_LIST "/etc/ld.so.preload"

typedef struct survey {
    kt_checkup *checkup;
    const struct link_map *recorder;
    char *harmless;
} survey;

static bool defines(void *library, const struct link_map *own, const char *symbol)
{
    Dl_info info;
    void *address = dlsym(library, symbol), *owner;
    return address && dladdr1(address, &info, &owner, RTLD_DL_LINKMAP) && owner == own;
}

/* A list to free, or NULL. */
static char *shared_calls(void *library, const struct link_map *own)
{
    static const char *const symbols[] = {
        "dlsym",          "cuGetProcAddress", "cuGetProcAddress_v2",
        "cuLaunchKernel", "cuLaunchKernelEx", "cuGraphLaunch",
        "cuMemAlloc_v2",  "cudaLaunchKernel", "ncclAllReduce",
    };
    char *list = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        if (defines(library, own, symbols[i]))
            kt_list_add(&list, symbols[i]);
    return list;
}

static void meet_recorder(survey *own, const struct link_map *map)
{
    if (own->recorder && own->recorder != map)
        kt_diagnose(own->checkup, KT_CHECK_PRELOADS, KT_GRADE_PROBLEM, "take one of them out",
                    "two copies of the recorder are preloaded: %s and %s", own->recorder->l_name,
                    map->l_name);
    own->recorder = map;
}

static void look_at(survey *own, const char *entry, const char *source)
{
    void *library = dlopen(entry, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) {
        const char *cause = dlerror();
        kt_diagnose(own->checkup, KT_CHECK_PRELOADS, KT_GRADE_WARNING,
                    "mend its path, or take it out", "%s names a library that is not loaded: %s",
                    source, cause ? cause : entry);
        return;
    }
    if (defines(library, map, "kerntape_flush")) {
        meet_recorder(own, map);
        return;
    }
    /* NVIDIA's own libraries define the calls, and do not intercept them. */
    bool real = defines(library, map, "cuGetExportTable") ||
                defines(library, map, "cudaGetExportTable") ||
                defines(library, map, "pncclAllReduce");
    char *calls = real ? NULL : shared_calls(library, map);
    if (calls)
        kt_diagnose(own->checkup, KT_CHECK_PRELOADS, KT_GRADE_WARNING,
                    "if launches are missing, put the recorder before it, or take it out",
                    "%s, from %s, also intercepts %s", entry, source, calls);
    else
        kt_list_add(&own->harmless, entry);
    free(calls);
}

static void look_at_list(survey *own, char *list, const char *source)
{
    for (const char *entry; (entry = strsep(&list, ": \t\n"));)
        if (*entry)
            look_at(own, entry, source);
}

static void look_at_system_list(survey *own)
{
    FILE *file = fopen(SYSTEM_LIST, "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        line[strcspn(line, "#")] = '\0';
        look_at_list(own, line, SYSTEM_LIST);
    }
    free(line);
    fclose(file);
}

static void examine(kt_checkup *checkup, const void *unused)
{
    (void)unused;
    KT_SET_TEXT(checkup->doing, "the loader");
    /* Else a recorder among them would answer dlsym with its own wrappers. */
    setenv("KERNTAPE_DISABLE", "1", true);
    survey own = {.checkup = checkup};
    const char *variable = getenv("LD_PRELOAD"), *tool = getenv("CUDA_INJECTION64_PATH");
    char *list = xstrdup(variable ? variable : "");
    look_at_list(&own, list, "LD_PRELOAD");
    look_at_system_list(&own);
    if (tool && *tool)
        kt_diagnose(
            checkup, KT_CHECK_PRELOADS, KT_GRADE_WARNING, "unset it, unless you mean to use both",
            "CUDA_INJECTION64_PATH has the driver load %s, whose cost will be in the times", tool);
    if (own.harmless)
        kt_diagnose(checkup, KT_CHECK_PRELOADS, KT_GRADE_OK, NULL, "no launch is intercepted by %s",
                    own.harmless);
    else if (kt_checkup_worst(checkup, KT_CHECK_PRELOADS) == KT_GRADE_COUNT)
        kt_diagnose(checkup, KT_CHECK_PRELOADS, KT_GRADE_OK, NULL, "there is no other");
    free(own.harmless);
    free(list);
}

void kt_check_preloads(kt_checkup *checkup, int64_t limit_ns)
{
    kt_trial trial = kt_try(checkup, limit_ns, examine, NULL);
    if (trial.mishap)
        kt_diagnose(checkup, KT_CHECK_PRELOADS, KT_GRADE_WARNING,
                    "take them out of LD_PRELOAD one by one", "a look at them %s", trial.mishap);
    kt_trial_free(&trial);
}
