/* Controls the recorder from inside the job. There is nothing to link but -ldl, and without the
 * preload every call does nothing. Any thread may call them, and so may a signal handler, after
 * the first call from the same source file.
 *
 * The preload exports the same names, so Python needs only ctypes:
 *
 *     step = getattr(ctypes.CDLL(None), "kerntape_step", lambda: None)
 */
#ifndef KERNTAPE_H
#define KERNTAPE_H

#ifdef KERNTAPE_DEFINE_API
#define KERNTAPE_API __attribute__((visibility("default")))
#else
#define KERNTAPE_API static inline
#endif

/* Launches pass through unrecorded until kerntape_resume. It may come before CUDA has started. */
KERNTAPE_API void kerntape_pause(void);
KERNTAPE_API void kerntape_resume(void);

/* Marks the start of a step. */
KERNTAPE_API void kerntape_step(void);

/* Times every launch for so many seconds, whatever it costs; 0 ends that. */
KERNTAPE_API void kerntape_time_all(double seconds);

/* Writes all launches so far to the tape, with the GPU times of those that have finished. It waits
 * a few seconds at most, and returns 1 if they are written. */
KERNTAPE_API int kerntape_flush(void);

#ifndef KERNTAPE_DEFINE_API
#include <dlfcn.h>

/* A null handle is RTLD_DEFAULT, which strict C modes do not name. The answer is remembered, since
 * dlsym takes the loader's lock; the variable's own address stands for "not yet asked". */
#define KERNTAPE_FIND(name)                                            \
    static void *known = &known;                                       \
    union {                                                            \
        void *address;                                                 \
        __typeof__(name) *call;                                        \
    } found = {__atomic_load_n(&known, __ATOMIC_RELAXED)};             \
    if (found.address == &known && !(found.address = dlsym(0, #name))) \
        dlerror();                                                     \
    __atomic_store_n(&known, found.address, __ATOMIC_RELAXED)

KERNTAPE_API void kerntape_pause(void)
{
    KERNTAPE_FIND(kerntape_pause);
    if (found.address)
        found.call();
}

KERNTAPE_API void kerntape_resume(void)
{
    KERNTAPE_FIND(kerntape_resume);
    if (found.address)
        found.call();
}

KERNTAPE_API void kerntape_step(void)
{
    KERNTAPE_FIND(kerntape_step);
    if (found.address)
        found.call();
}

KERNTAPE_API void kerntape_time_all(double seconds)
{
    KERNTAPE_FIND(kerntape_time_all);
    if (found.address)
        found.call(seconds);
}

KERNTAPE_API int kerntape_flush(void)
{
    KERNTAPE_FIND(kerntape_flush);
    return found.address ? found.call() : 0;
}

#undef KERNTAPE_FIND
#endif
#undef KERNTAPE_API
#endif
