/* An exec ends the recorder's threads without a word, so what they hold goes to the tape first. It
 * may fail, so the tape stays open. glibc's forms do not call each other through us. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "record/loader.h"
#include "record/recorder.h"

#define EXPORTED __attribute__((visibility("default")))

/* EACH(function, its parameters, their names) */
#define WITH_ARRAYS(EACH)                                                                         \
    EACH(execv, (const char *path, char *const argv[]), (path, argv))                             \
    EACH(execvp, (const char *file, char *const argv[]), (file, argv))                            \
    EACH(execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))  \
    EACH(execvpe, (const char *file, char *const argv[], char *const envp[]), (file, argv, envp)) \
    EACH(fexecve, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))

/* The next one is found at load, since dlsym is not safe after a fork. Another library's
 * constructor may come before ours. */
#define DEFINE(function, parameters, arguments)                                                 \
    static __typeof__(function) *next_##function;                                               \
    __attribute__((constructor)) static void find_##function(void)                              \
    {                                                                                           \
        next_##function = (__typeof__(function) *)kt_loader_next_dlsym()(RTLD_NEXT, #function); \
    }                                                                                           \
    EXPORTED int function parameters                                                            \
    {                                                                                           \
        kt_recorder_before_exec();                                                              \
        if (!next_##function)                                                                   \
            find_##function();                                                                  \
        errno = ENOSYS;                                                                         \
        return next_##function ? next_##function arguments : -1;                                \
    }
WITH_ARRAYS(DEFINE)

typedef enum { BY_PATH, BY_SEARCH, WITH_ENVIRONMENT } list_form;

static int exec_list(list_form form, const char *name, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **words = (char **)alloca(count * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    if (form == WITH_ENVIRONMENT)
        return execve(name, words, va_arg(rest, char *const *));
    return form == BY_PATH ? execv(name, words) : execvp(name, words);
}

#define WITH_LIST(function, parameter, form)                             \
    EXPORTED int function(const char *(parameter), const char *arg, ...) \
    {                                                                    \
        va_list rest;                                                    \
        va_start(rest, arg);                                             \
        int result = exec_list(form, parameter, arg, rest);              \
        va_end(rest);                                                    \
        return result;                                                   \
    }
WITH_LIST(execl, path, BY_PATH)
WITH_LIST(execlp, file, BY_SEARCH)
WITH_LIST(execle, path, WITH_ENVIRONMENT)
