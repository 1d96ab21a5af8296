#include "trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "analyze/now.h"
#include "analyze/saturate.h"
#include "output/units.h"

enum { NAP_NS = 5000000, DYING_NS = 1000000000, MOST_OUTPUT_BYTES = 1 << 16 };

static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static sigset_t held, original_mask;

void kt_trials_begin(void)
{
    sigprocmask(SIG_BLOCK, NULL, &original_mask);
    sigemptyset(&held);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        struct sigaction action;
        sigaction(requests[i], NULL, &action);
        if (action.sa_handler != SIG_IGN && !sigismember(&original_mask, requests[i]))
            sigaddset(&held, requests[i]);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel throws a child's status away */
}

void kt_trials_end(void)
{
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

static bool is_asked_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
        if (sigismember(&held, requests[i]) && sigismember(&pending, requests[i]))
            return true;
    return false;
}

static bool ends_within(pid_t child, int64_t limit_ns, bool patient, int *status)
{
    int64_t deadline_ns = kt_plus(kt_now_ns(CLOCK_MONOTONIC), limit_ns);
    while (waitpid(child, status, WNOHANG) != child) {
        if (kt_now_ns(CLOCK_MONOTONIC) >= deadline_ns || (!patient && is_asked_to_end()))
            return false;
        nanosleep(KT_WAIT_OF(NAP_NS), NULL);
    }
    return true;
}

/* A child that we have to leave behind must hold none of our streams open. */
static void become_child(int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close(output);
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
}

static char *read_output(int output)
{
    char *text = xmalloc(MOST_OUTPUT_BYTES);
    ssize_t bytes = pread(output, text, MOST_OUTPUT_BYTES - 1, 0);
    text[bytes > 0 ? bytes : 0] = '\0';
    return text;
}

static void await(kt_trial *trial, pid_t child, int64_t limit_ns, const char *doing)
{
    int status;
    if (!ends_within(child, limit_ns, false, &status)) {
        trial->timed_out = true;
        trial->mishap =
            xasprintf("was still in %s after %s", doing, kt_duration(limit_ns, false).text);
        /* One that is stuck in the kernel does not die even so. */
        kill(child, SIGKILL);
        ends_within(child, DYING_NS, true, &status);
    } else if (WIFSIGNALED(status)) {
        trial->mishap = xasprintf("died in %s (%s)", doing, strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status)) {
        trial->mishap = xasprintf("ended with status %d in %s", WEXITSTATUS(status), doing);
    }
}

kt_trial kt_try(kt_checkup *checkup, int64_t limit_ns,
                void (*body)(kt_checkup *checkup, const void *argument), const void *argument)
{
    kt_trial trial = {0};
    KT_SET_TEXT(checkup->doing, "its start");
    int output = kt_memory_file();
    pid_t child = output < 0 || fcntl(output, F_SETFL, O_APPEND) ? -1 : fork();
    if (child == 0) {
        become_child(output);
        body(checkup, argument);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        trial.mishap = xasprintf("could not be started: %s", strerror(errno));
    else
        await(&trial, child, limit_ns, checkup->doing);
    trial.output = read_output(output);
    if (output >= 0)
        close(output);
    return trial;
}

void kt_trial_free(kt_trial *trial)
{
    free(trial->mishap);
    free(trial->output);
}
