/* The way into the simulated driver. entries.c owns the exports, and calls the implementations
 * declared here with the driver's one lock held, unless their row says STATELESS. */
#ifndef SIM_ENTRIES_H
#define SIM_ENTRIES_H

#include "signature.h"

#include <cuda.h>
#include <stdbool.h>

enum sim_trait {
    STATELESS = 1,      /* works before cuInit, and takes no lock */
    PER_THREAD = 2,     /* stream 0 is the per-thread stream */
    BREAKS_CAPTURE = 4, /* what NVIDIA calls "potentially unsafe" during a capture */
    LAUNCHES = 8,       /* costs the host a launch's time */
    RECORDS = 16,       /* waits for another thread's allocation, as a launch does */
    ALLOCATES = 32,     /* or frees: takes the allocation time, and holds up those two meanwhile */
};

struct sim_entry {
    const char *name;
    const char *base_name;
    int since;
    unsigned traits;
    void *address;
    void *watched_address; /* the same function, for faults that spare its other callers */
};

/* The call that this thread is in. Its address also serves as the thread's identity. */
extern _Thread_local const struct sim_entry *sim_call;

bool sim_entry_exists(const char *name);

/* False before cuInit, and in the child of a process that had called it. */
bool sim_initialized(void);

/* Ends the process, for what is undefined on the real driver and for bad settings. */
_Noreturn void sim_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns an allocation, or ends the process if it failed. */
void *sim_need(void *allocation);

/* Returns an array of `count` items with room for one more. The array has no other source. */
void *sim_grow(void *array, size_t count, size_t item_size);

/* Passes a failure on to the caller. */
#define TRY(call)                    \
    do {                             \
        CUresult failure = (call);   \
        if (failure != CUDA_SUCCESS) \
            return failure;          \
    } while (0)

#define ENTRY(base, suffix, since, traits, ...) \
    CUresult IMPLEMENTATION(__VA_ARGS__, )(PARAMETERS(__VA_ARGS__));
#include "entries.def"

#endif
