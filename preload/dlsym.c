/* The second door: dlsym. It is called before any constructor, by allocators and sanitizers, so
 * for a name that is not ours it must call nothing that they could have replaced. */
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#include "doors.h"
#include "linked.h"
#include "record/loader.h"

/* Returned in two registers. With no `answer`, the stub below jumps to `next`. */
typedef struct {
    void *answer;
    kt_dlsym_function *next;
} kt_route;

static kt_hook *hook_named(const char *name)
{
    for (kt_hook *hook = kt_hooks; name && hook != kt_hooks + KT_HOOK_COUNT; hook++)
        for (size_t i = 0; name[i] == hook->symbol[i]; i++)
            if (!name[i])
                return hook;
    return NULL;
}

/* What the caller would get, where we can tell from here; otherwise NULL. */
static void *find(kt_dlsym_function *next, void *handle, const kt_hook *hook, const void *caller)
{
    if (handle == RTLD_NEXT) {
        /* Next after us is next after the caller only if nothing stands before the driver. */
        void *driver = hook->library == KT_DRIVER ? kt_loader_driver_symbol(hook->symbol) : NULL;
        return driver && next(RTLD_NEXT, hook->symbol) == driver ? driver : NULL;
    }
    void *real = next(handle, hook->symbol);
    if (real || handle != RTLD_DEFAULT)
        return real;
    /* The default scope of a library opened RTLD_LOCAL includes what it needs. */
    void *owner = kt_linked_open_owner(caller);
    if (owner) {
        real = next(owner, hook->symbol);
        dlclose(owner);
    }
    return real;
}

/* Before glibc 2.36, RTLD_NEXT does not pass over a version that is not the default, so a caller
 * before us would find our own symbol. Asking from here finds what it would have without us. */
static void *ask_from_here(void *handle, const char *name)
{
    void *volatile found = kt_loader_next_dlsym()(handle, name); /* so that it is no tail call */
    return found;
}

static bool would_reach_us(kt_dlsym_function *next, const char *name, const void *caller)
{
    return kt_linked_comes_before_us(caller) && next(RTLD_DEFAULT, name) == next(RTLD_NEXT, name);
}

__attribute__((used)) kt_route kt_dlsym_route(void *handle, const char *name, const void *caller)
{
    kt_route route = {NULL, kt_loader_next_dlsym()};
    kt_hook *hook = hook_named(name);
    if (!hook)
        return route;
    int job_errno = errno;
    void *real = find(route.next, handle, hook, caller);
    route.answer = kt_door_substitute(hook, KT_DLSYM, real);
    if (route.answer != real)
        kt_loader_keep(real); /* the wrapper will call into it */
    if (route.answer)
        dlerror(); /* a lookup that succeeds leaves no error behind */
    else if (handle == RTLD_NEXT && would_reach_us(route.next, name, caller))
        route.next = ask_from_here;
    errno = job_errno;
    return route;
}

/* glibc finds the scope of RTLD_NEXT and RTLD_DEFAULT from the return address. So whatever we do
 * not answer, failures included, must reach it by a jump, with the caller's own stack. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        ".p2align 4\n"
        "dlsym:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "    endbr64\n"
        "    mov (%rsp), %rdx\n"
        "    sub $24, %rsp\n"
        ".cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call kt_dlsym_route\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        ".cfi_adjust_cfa_offset -24\n"
        "    test %rax, %rax\n"
        "    jnz 1f\n"
        "    jmp *%rdx\n"
        "1:  ret\n"
#elif defined(__aarch64__)
        "    hint 34\n" /* bti c */
        "    stp x29, x30, [sp, -32]!\n"
        ".cfi_def_cfa_offset 32\n"
        ".cfi_offset x29, -32\n"
        ".cfi_offset x30, -24\n"
        "    stp x0, x1, [sp, 16]\n"
        "    mov x2, x30\n"
        "    bl kt_dlsym_route\n"
        "    mov x17, x0\n"
        "    mov x16, x1\n"
        "    ldp x0, x1, [sp, 16]\n"
        "    ldp x29, x30, [sp], 32\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
        ".cfi_def_cfa_offset 0\n"
        "    cbnz x17, 1f\n"
        "    br x16\n"
        "1:  mov x0, x17\n"
        "    ret\n"
#else
#error "kerntape supports x86-64 and aarch64"
#endif
        ".cfi_endproc\n"
        ".size dlsym, .-dlsym\n"
        ".popsection\n");
/* clang-format on */
