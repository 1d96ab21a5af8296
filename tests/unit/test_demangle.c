/* Another thread may hold a lock of the allocator when the demangler forks. Here a child that so
 * much as calls the allocator dies, which leaves the name mangled. */
#include "unit.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyze/demangle.h"

static pid_t parent;

static void refuse_a_child(void)
{
    if (parent && getpid() != parent)
        _exit(1);
}

#define GUARD(result, name, parameters, arguments) \
    result __real_##name parameters;               \
    result __wrap_##name parameters                \
    {                                              \
        refuse_a_child();                          \
        return __real_##name arguments;            \
    }

GUARD(void *, malloc, (size_t bytes), (bytes))
GUARD(void *, calloc, (size_t count, size_t bytes), (count, bytes))
GUARD(void *, realloc, (void *old, size_t bytes), (old, bytes))

static void expect(kt_demangler *demangler, const char *name, const char *expected)
{
    char *text = kt_demangle(demangler, name);
    assert_string_equal(text, expected);
    free(text);
}

TEST(the_child_needs_no_allocator)
{
    parent = getpid();
    char word[3001] = "", name[sizeof word + 8], text[sizeof word + 8];
    memset(word, 'k', sizeof word - 1);
    snprintf(name, sizeof name, "_Z%zu%sv", strlen(word), word);
    snprintf(text, sizeof text, "%s()", word);

    kt_demangler demangler = {0};
    expect(&demangler, name, text);
    pid_t child = demangler.child;
    assert_true(child > 0);
    expect(&demangler, "_Z1gILi7EEvv", "void g<7>()");
    expect(&demangler, "_Z1fT_", "_Z1fT_"); /* fails once a part of it has been printed */
    expect(&demangler, "_Z1fv", "f()");
    assert_int_equal(demangler.child, child);
    kt_demangler_stop(&demangler);
}

static volatile bool *handled;

static void report_a_crash(int number)
{
    *handled = true;
    _exit(number);
}

/* A crash reporter, such as a sanitizer's, allocates too. */
TEST(the_child_dies_without_the_parents_handler)
{
    handled = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(handled != MAP_FAILED);
    signal(SIGSEGV, report_a_crash); /* cmocka puts back the one before */

    kt_demangler demangler = {0};
    expect(&demangler, "_Z1fv", "f()");
    assert_true(demangler.child > 0);
    kill(demangler.child, SIGSEGV);
    expect(&demangler, "_Z1gv", "_Z1gv");
    assert_false(*handled);
    expect(&demangler, "_Z1hv", "h()");
    kt_demangler_stop(&demangler);
}

TEST(one_stops_while_a_later_one_lives)
{
    kt_demangler first = {0}, second = {0};
    expect(&first, "_Z1fv", "f()");
    expect(&second, "_Z1gv", "g()");
    kt_demangler_stop(&first);
    expect(&second, "_Z1hv", "h()");
    kt_demangler_stop(&second);
}

RUN_TESTS(cmocka_unit_test(the_child_needs_no_allocator),
          cmocka_unit_test(one_stops_while_a_later_one_lives),
          cmocka_unit_test(the_child_dies_without_the_parents_handler))
