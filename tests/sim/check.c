#include "check.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILD_TIME_LIMIT_S 120

static _Atomic int passed, failed;

static bool count(bool success)
{
    ++*(success ? &passed : &failed);
    return success;
}

void check_equal(const char *file, int line, const char *text, long long actual, long long expected)
{
    if (count(actual == expected))
        return;
    printf("%s:%d: %s: expected %lld, got %lld\n", file, line, text, expected, actual);
    fflush(stdout);
}

void check_between(const char *file, int line, const char *text, double actual, double least,
                   double most)
{
    if (count(actual >= least && actual <= most))
        return;
    printf("%s:%d: %s: expected %g to %g, got %g\n", file, line, text, least, most, actual);
    fflush(stdout);
}

int check_summary(void)
{
    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0;
}

pid_t check_fork(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        passed = failed = 0;
        alarm(CHILD_TIME_LIMIT_S);
    }
    return child;
}

void check_exit(void)
{
    exit(failed > 0 || passed == 0);
}

int check_wait(pid_t child)
{
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void *call(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

void run_on_new_thread(void (*body)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, call, (void *)body) != 0)
        abort();
    pthread_join(thread, NULL);
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}
