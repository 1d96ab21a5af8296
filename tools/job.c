/* The child stays in our process group, so the terminal and job control reach it directly. We keep
 * every signal blocked and take them one at a time, so there is no handler and no race. */
#include "job.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "signals.h"

static bool signals_taken;
static sigset_t original_mask;
static struct sigaction original_on_child;

static void take_signals(const sigset_t *all)
{
    if (signals_taken)
        return;
    signals_taken = true;
    sigprocmask(SIG_BLOCK, all, &original_mask);
    /* If it is ignored, the kernel throws the child's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_on_child);
}

static bool asks_to_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool child_has_it(const siginfo_t *signal, pid_t child)
{
    int number = signal->si_signo;
    if (signal->si_code != SI_KERNEL)
        return signal->si_pid == child;
    if (getpgid(child) != getpgrp())
        return false;
    /* A terminal signals the whole group, except that its hangup goes to the session's leader. */
    if (number == SIGHUP || number == SIGCONT)
        return getsid(0) != getpid();
    return number == SIGINT || number == SIGQUIT || number == SIGWINCH || asks_to_stop(number);
}

static int watch(pid_t child, const sigset_t *all)
{
    for (bool asked_to_stop = false;;) {
        siginfo_t signal;
        if (sigwaitinfo(all, &signal) < 0)
            continue;
        if (signal.si_signo != SIGCHLD) {
            if (asks_to_stop(signal.si_signo) || signal.si_signo == SIGCONT)
                asked_to_stop = signal.si_signo != SIGCONT;
            if (!child_has_it(&signal, child))
                kill(child, signal.si_signo);
            continue;
        }
        for (int status; waitpid(child, &status, WNOHANG | WUNTRACED) == child;) {
            if (!WIFSTOPPED(status))
                return status;
            /* The shell waits for us to stop too. But whoever sends SIGSTOP to the child alone
             * will continue it alone, and would leave us stopped. */
            if (asked_to_stop || asks_to_stop(WSTOPSIG(status)))
                kt_suffer(WSTOPSIG(status));
        }
    }
}

int kt_supervise(void (*body)(void *argument), void *argument)
{
    sigset_t all;
    sigfillset(&all);
    take_signals(&all);
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child < 0 ? -1 : watch(child, &all);

    /* SIGKILL is the one signal that we cannot pass on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, &original_on_child, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    body(argument);
    abort();
}

_Noreturn void kt_end_like(int status)
{
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    /* A core of ours would only hide the job's. A core_pattern with a pipe ignores the limit. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    kt_suffer(WTERMSIG(status));
    _exit(128 + WTERMSIG(status)); /* as a container's first process, we are immune */
}
