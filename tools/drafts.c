#include "drafts.h"

#include <stdbool.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "signals.h"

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

void kt_guard_drafts(void (*remove_drafts)(void))
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    drafter = getpid();
    remover = remove_drafts;
    static bool guarding;
    if (guarding)
        return;
    guarding = true;
    xatexit(clear_up);
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and says why */
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        kt_catch(endings[i], end_by_signal, SA_RESETHAND);
}
