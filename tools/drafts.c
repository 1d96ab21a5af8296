#include "drafts.h"

#include <stdbool.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "signals.h"

static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
static void (*_Atomic remover)(void);
static pid_t drafter; /* the demangler's child process must leave the draft alone */

static void clear_up(void)
{
    void (*remove_drafts)(void) = remover;
    if (remove_drafts && getpid() == drafter)
        remove_drafts();
}

static void end_by_signal(int number)
{
    clear_up();
    raise(number);
}

static void catch_endings(void)
{
    static bool guarding;
    if (guarding)
        return;
    guarding = true;
    xatexit(clear_up);
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and says why */
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        kt_catch(endings[i], end_by_signal, SA_RESETHAND);
}

int kt_begin_drafts(int (*make)(void *state), void *state, void (*remove_drafts)(void))
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        sigaddset(&held, endings[i]);
    sigprocmask(SIG_BLOCK, &held, &before);
    catch_endings();
    drafter = getpid();
    int descriptor = make(state);
    remover = descriptor < 0 ? NULL : remove_drafts;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

void kt_end_drafts(void)
{
    remover = NULL;
}
