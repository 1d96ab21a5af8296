/* Checks that print what they found and carry on. They need no library, so a test built on them
 * can be copied to any machine with a GPU. Any thread may use them. */
#ifndef SIM_CHECK_H
#define SIM_CHECK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MS INT64_C(1000000)

#define EQUAL(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define OK(call) check_equal(__FILE__, __LINE__, #call, call, 0)
#define HOLDS(condition) check_equal(__FILE__, __LINE__, #condition, !!(condition), true)
#define BETWEEN(actual, least, most) \
    check_between(__FILE__, __LINE__, #actual, (double)(actual), (double)(least), (double)(most))

void check_equal(const char *file, int line, const char *text, long long actual,
                 long long expected);
void check_between(const char *file, int line, const char *text, double actual, double least,
                   double most);

/* Prints "N passed, N failed", and returns the exit status. */
int check_summary(void);

/* Forks. The child ends by check_exit(), which says whether its own checks passed. */
pid_t check_fork(void);
_Noreturn void check_exit(void);
/* The child's exit status, or 128 plus its signal. */
int check_wait(pid_t child);

void run_on_new_thread(void (*body)(void));
int64_t now_ns(void);

#endif
