#include "faults.h"

#include "settings.h"
#include "timeline.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FAULTS 32

static struct fault {
    char name[64];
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
    char *number = strsep(&text, "+");
    if (!sim_parse_integer(number, &fault->first_call) || fault->first_call < 1)
        return false;
    if (!text)
        fault->last_call = fault->first_call;
    return !text || *text == '\0';
}

static bool parse_fault(char *text, struct fault *fault)
{
    const char *name = strsep(&text, ":");
    const char *action = strsep(&text, "=");
    const char *value = strsep(&text, "@");
    if (!value || !sim_entry_exists(name) || !parse_calls(text, fault))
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
            sim_abort("KERNTAPE_SIM_FAULTS=%s: fault %zu is not ENTRY:fail=CODE[@N[+]] or "
                      "ENTRY:block|linger=TIME[@N[+]], or there are more than %d",
                      script, fault_count + 1, MAX_FAULTS);
    free(copy);
}

CUresult sim_faults_apply(const struct sim_entry *entry)
{
    CUresult result = CUDA_SUCCESS;
    for (struct fault *fault = faults; fault < faults + fault_count; fault++) {
        if (strcmp(fault->name, entry->base_name) != 0 && strcmp(fault->name, entry->name) != 0)
            continue;
        int64_t call = ++fault->calls;
        if (call < fault->first_call || call > fault->last_call)
            continue;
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
