#include "faults.h"

#include "../call_path.h"
#include "settings.h"
#include "timeline.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FAULTS 128

static struct fault {
    char target[80], name[64];
    int64_t version; /* not 0: only calls by the pointer that was given for it */
    _Atomic(const struct sim_entry *) entry; /* behind that pointer */
    int64_t path;                            /* not 0: only calls that come this way */
    int64_t code, block_ns, linger_ns;
    int64_t first_call, last_call;
    _Atomic int64_t calls;
} faults[MAX_FAULTS];
static size_t fault_count;
static _Thread_local int64_t linger_ns;

static bool parse_calls(char *text, struct fault *fault)
{
    fault->first_call = 1;
    fault->last_call = INT64_MAX;
    if (!text)
        return true;
    char *path = text;
    text = strsep(&path, "#");
    if (path && (!fault->version || !sim_parse_integer(path, &fault->path) || fault->path < 1))
        return false;
    char *number = strsep(&text, "+");
    if (!sim_parse_integer(number, &fault->first_call) || fault->first_call < 1)
        return false;
    if (!text)
        fault->last_call = fault->first_call;
    return !text || *text == '\0';
}

static bool parse_fault(char *text, struct fault *fault)
{
    char *target = strsep(&text, ":");
    snprintf(fault->target, sizeof fault->target, "%s", target);
    const char *name = strsep(&target, "/");
    const char *action = strsep(&text, "=");
    const char *value = strsep(&text, "@");
    if (!value || !sim_entry_exists(name) ||
        (target && (!sim_parse_integer(target, &fault->version) || fault->version < 1)) ||
        !parse_calls(text, fault))
        return false;
    strncpy(fault->name, name, sizeof fault->name - 1);
    if (strcmp(action, "fail") == 0)
        return sim_parse_integer(value, &fault->code) && fault->code > 0 &&
               fault->code <= CUDA_ERROR_UNKNOWN;
    if (strcmp(action, "linger") == 0)
        return sim_parse_duration(value, &fault->linger_ns);
    return strcmp(action, "block") == 0 && sim_parse_duration(value, &fault->block_ns);
}

void sim_faults_parse(const char *script)
{
    if (!script || !*script)
        return;
    char *copy = sim_need(strdup(script));
    for (char *rest = copy; rest; fault_count++)
        if (fault_count == MAX_FAULTS || !parse_fault(strsep(&rest, ","), &faults[fault_count]))
            sim_abort("KERNTAPE_SIM_FAULTS=%s: fault %zu is not ENTRY[/VERSION]:fail=CODE[@WHEN] "
                      "or ENTRY[/VERSION]:block|linger=TIME[@WHEN], or there are more than %d",
                      script, fault_count + 1, MAX_FAULTS);
    free(copy);
}

bool sim_faults_watch(const struct sim_entry *entry, int version)
{
    bool watched = false;
    for (struct fault *fault = faults; fault < faults + fault_count; fault++) {
        if (fault->version == version && strcmp(fault->name, entry->base_name) == 0) {
            fault->entry = entry;
            watched = true;
        }
    }
    return watched;
}

static bool is_aimed_at(const struct fault *fault, const struct sim_entry *entry,
                        const void *caller)
{
    if (fault->version)
        return caller && fault->entry == entry;
    return strcmp(fault->name, entry->base_name) == 0 || strcmp(fault->name, entry->name) == 0;
}

CUresult sim_faults_apply(const struct sim_entry *entry, const void *caller)
{
    CUresult result = CUDA_SUCCESS;
    for (struct fault *fault = faults; fault < faults + fault_count; fault++) {
        if (!is_aimed_at(fault, entry, caller) || fault->calls >= fault->last_call)
            continue;
        int64_t call =
            fault->path && !comes_by_path(caller, (uint32_t)fault->path) ? 0 : ++fault->calls;
        if (call < fault->first_call || call > fault->last_call)
            continue;
        if (sim_settings.fault_log)
            log_fault(sim_settings.fault_log, fault->target, caller ? call_path(caller) : 0);
        linger_ns = fault->linger_ns;
        if (fault->code)
            result = (CUresult)fault->code;
        else
            sim_sleep(fault->block_ns);
    }
    return result;
}

void sim_faults_linger(void)
{
    if (linger_ns)
        sim_sleep(linger_ns);
    linger_ns = 0;
}
