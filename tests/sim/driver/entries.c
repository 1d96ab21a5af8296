/* With this, cuda.h declares each version of a function under its exported name, so the compiler
 * holds the table to NVIDIA's own prototypes. */
#define __CUDA_API_VERSION_INTERNAL
#include "entries.h"

#include "../program.h"
#include "capture.h"
#include "faults.h"
#include "log.h"
#include "settings.h"
#include "timeline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

_Thread_local const struct sim_entry *sim_call;

static _Atomic enum { FRESH, INITIALIZED, FORKED } state;

bool sim_initialized(void)
{
    return state == INITIALIZED;
}

static void configure(void)
{
    sim_settings_read();
    sim_faults_parse(sim_settings.faults);
    sim_log_open(sim_settings.log);
}

/* Stands for the real driver's lock, which an allocation holds while the kernel module works. */
static void contend(unsigned traits)
{
    static pthread_mutex_t allocating = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&allocating);
    if (traits & ALLOCATES)
        sim_sleep(sim_settings.allocation_ns);
    pthread_mutex_unlock(&allocating);
}

/* On success, leave() must follow. */
static CUresult enter(const struct sim_entry *entry, const void *caller)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure);
    sim_call = entry;
    if (entry->since > sim_settings.driver_version)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(sim_faults_apply(entry, caller));
    if (entry->traits & STATELESS)
        return CUDA_SUCCESS;
    if (!sim_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (sim_settings.allocation_ns && entry->traits & (ALLOCATES | LAUNCHES | RECORDS))
        contend(entry->traits);
    if (entry->traits & LAUNCHES) {
        int64_t until_ns = sim_clock_ns() + sim_settings.launch_ns;
        while (sim_clock_ns() < until_ns)
            continue;
    }
    sim_lock();
    CUresult result = entry->traits & BREAKS_CAPTURE ? sim_capture_check_unsafe() : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
        sim_unlock();
    return result;
}

static CUresult leave(CUresult result)
{
    if (!(sim_call->traits & STATELESS))
        sim_unlock();
    sim_faults_linger();
    return result;
}

#define FUNCTION(name, entry, caller, ...)                                   \
    CUresult name(PARAMETERS(__VA_ARGS__))                                   \
    {                                                                        \
        TRY(enter(&(entry), caller));                                        \
        return leave(IMPLEMENTATION(__VA_ARGS__, )(ARGUMENTS(__VA_ARGS__))); \
    }
#define ENTRY(base, suffix, since, traits, ...)                                                \
    SIM_EXPORT CUresult base##suffix(PARAMETERS(__VA_ARGS__));                                 \
    static CUresult watched_##base##suffix(PARAMETERS(__VA_ARGS__));                           \
    static const struct sim_entry entry_##base##suffix = {#base #suffix,                       \
                                                          #base,                               \
                                                          since,                               \
                                                          traits,                              \
                                                          (void *)base##suffix,                \
                                                          (void *)watched_##base##suffix};     \
    FUNCTION(base##suffix, entry_##base##suffix, NULL, __VA_ARGS__)                            \
    static FUNCTION(watched_##base##suffix, entry_##base##suffix, __builtin_return_address(0), \
                    __VA_ARGS__)
#include "entries.def"

static const struct sim_entry *const entries[] = {
#define ENTRY(base, suffix, ...) &entry_##base##suffix,
#include "entries.def"
    NULL,
};

bool sim_entry_exists(const char *name)
{
    for (const struct sim_entry *const *entry = entries; *entry; entry++)
        if (strcmp((*entry)->name, name) == 0 || strcmp((*entry)->base_name, name) == 0)
            return true;
    return false;
}

CUresult sim_lookup(const char *name, void **address, int version, cuuint64_t flags,
                    CUdriverProcAddressQueryResult *status)
{
    if (!name || !address || version > sim_settings.driver_version ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct sim_entry *fit = NULL;
    /* A name's rows go from old to new, each with its per-thread twin after it: the last fit wins.
     */
    for (const struct sim_entry *const *row = entries; *row; row++) {
        const struct sim_entry *entry = *row;
        if (strcmp(entry->base_name, name) != 0 || entry->since > sim_settings.driver_version)
            continue;
        found = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->since <= version && (per_thread || !(entry->traits & PER_THREAD)))
            fit = entry;
    }
    *address = !fit ? NULL : sim_faults_watch(fit, version) ? fit->watched_address : fit->address;
    if (status)
        *status = *address ? CU_GET_PROC_ADDRESS_SUCCESS : found;
    return CUDA_SUCCESS;
}

CUresult sim_lookup_v1(const char *name, void **address, int version, cuuint64_t flags)
{
    TRY(sim_lookup(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static void mark_forked(void)
{
    state = FORKED;
}

static void initialize(void)
{
    pthread_atfork(NULL, NULL, mark_forked);
    state = INITIALIZED;
}

CUresult sim_init(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (sim_settings.devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    pthread_once(&once, initialize);
    return sim_initialized() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult sim_driver_version(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = (int)sim_settings.driver_version;
    return CUDA_SUCCESS;
}

void kt_sim_advance(void)
{
    if (!sim_initialized())
        return;
    sim_lock();
    sim_unlock();
}
