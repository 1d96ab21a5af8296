/* cmocka with the headers that it needs first, and seeded random numbers. */
#ifndef KT_TESTS_UNIT_H
#define KT_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        srand48(1);                                       \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

static inline int64_t random_below(int64_t limit)
{
    return (int64_t)(drand48() * (double)limit);
}

#endif
