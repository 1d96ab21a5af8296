#include "signals.h"

#include <stddef.h>

void kt_catch(int number, void (*handler)(int), unsigned flags)
{
    struct sigaction old, ours = {.sa_handler = handler, .sa_flags = (int)flags};
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(number, &ours, NULL);
}

void kt_suffer(int number)
{
    sigset_t only;
    struct sigaction before = {.sa_handler = SIG_DFL};
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    sigaction(number, &before, NULL);
}
