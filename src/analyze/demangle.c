#include "analyze/demangle.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <libiberty/demangle.h>

#include "analyze/memory.h"

enum {
    OPTIONS = DMGL_PARAMS | DMGL_ANSI,
    MAX_TEXT_BYTES = 1 << 20,
    MAX_CPU_US = 200000, /* the longest real names take about a millisecond */
    /* A few hundred bytes can take all that time, or give all that text, and a file can hold
     * thousands of such names. So they share one budget. */
    BUDGET_BYTES = 256 << 20,
    DEFEAT_BYTES = BUDGET_BYTES / 16,
};

static bool send_text(int socket, const char *text)
{
    size_t length = strlen(text);
    return send(socket, &length, sizeof length, MSG_NOSIGNAL) == sizeof length &&
           send(socket, text, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static bool receive_bytes(int socket, void *bytes, size_t length)
{
    /* Stopping the process, as Ctrl-Z does, can cut a read short. */
    for (size_t done = 0; done < length;) {
        ssize_t got = read(socket, (char *)bytes + done, length - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool receive_length(int socket, size_t *length)
{
    return receive_bytes(socket, length, sizeof *length) && *length <= MAX_TEXT_BYTES;
}

static char *receive_text(int socket)
{
    size_t length = 0;
    if (!receive_length(socket, &length))
        return NULL;
    char *text = xcalloc(length + 1, 1);
    if (receive_bytes(socket, text, length))
        return text;
    free(text);
    return NULL;
}

typedef struct {
    size_t length;
    char bytes[MAX_TEXT_BYTES + 1];
} buffer;

static void append(const char *piece, size_t length, void *state)
{
    buffer *text = state;
    if (length > MAX_TEXT_BYTES - text->length)
        _exit(EXIT_FAILURE);
    memcpy(text->bytes + text->length, piece, length);
    text->length += length;
}

/* The parent may have threads, and a lock that one of them held at the fork is never released here.
 * So nothing here may allocate, nor may a crash run a handler that does. */
static _Noreturn void serve(int socket)
{
    /* Dying is this process's way to say no, so it leaves neither a core nor a message. */
    prctl(PR_SET_DUMPABLE, 0);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (stream != socket)
            close(stream);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGVTALRM, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);

    static buffer name, text;
    while (receive_length(socket, &name.length) && receive_bytes(socket, name.bytes, name.length)) {
        name.bytes[name.length] = '\0';
        text.length = 0;
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = MAX_CPU_US}, NULL);
        bool whole =
            cplus_demangle_v3_callback(name.bytes, OPTIONS | DMGL_NO_RECURSE_LIMIT, append, &text);
        text.bytes[text.length] = '\0';
        if (!send_text(socket, whole ? text.bytes : name.bytes))
            break;
    }
    _exit(0);
}

static bool start(kt_demangler *demangler)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        serve(ends[1]);
    }
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    demangler->child = child;
    demangler->socket = ends[0];
    return true;
}

char *kt_demangle(kt_demangler *demangler, const char *name)
{
    if (strncmp(name, "_Z", 2) != 0 || demangler->spent_bytes >= BUDGET_BYTES)
        return xstrdup(name);
    char *text = NULL;
    if (!demangler->child && !start(demangler)) {
        text = cplus_demangle_v3(name, OPTIONS); /* out of processes: libiberty's limit must do */
    } else if (!send_text(demangler->socket, name) || !(text = receive_text(demangler->socket))) {
        kt_demangler_stop(demangler);
        demangler->spent_bytes += DEFEAT_BYTES;
    }
    demangler->spent_bytes += text ? strlen(text) : 0;
    return text ? text : xstrdup(name);
}

void kt_demangler_stop(kt_demangler *demangler)
{
    if (!demangler->child)
        return;
    /* Any child that was forked since has a copy of this end, so closing it tells ours nothing. */
    shutdown(demangler->socket, SHUT_RDWR);
    close(demangler->socket);
    waitpid(demangler->child, NULL, 0);
    demangler->child = 0;
}
