#include "console.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "analyze/now.h"
#include "signals.h"

/* The other screen, no cursor, and no wrapping, in case a character is wider than we think. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

static struct termios usual;
static bool has_keys;
static pid_t owner; /* the demangler's child process must leave the terminal alone */
static volatile sig_atomic_t entered, must_redraw;
static char keys[64];
static size_t key_bytes;

static bool write_all(const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t done = write(STDOUT_FILENO, text, left);
        if (done < 0 && errno == EAGAIN)
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        else if (done < 0 && errno != EINTR)
            return false;
        text += done > 0 ? done : 0;
        left -= done > 0 ? (size_t)done : 0;
    }
    return true;
}

/* Signal handlers call these two. */
static void enter(void)
{
    if (has_keys) {
        tcdrain(STDIN_FILENO); /* in the background it stops us, before we read the shell's modes */
        if (!entered)
            tcgetattr(STDIN_FILENO, &usual);
    }
    entered = must_redraw = true;
    struct termios ours = usual;
    ours.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    ours.c_cc[VMIN] = 1;
    ours.c_cc[VTIME] = 0;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &ours);
    write_all(ENTER);
}

static void leave(void)
{
    if (!entered || getpid() != owner)
        return;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &usual);
    write_all(LEAVE);
    entered = false;
}

static void end_by_signal(int number)
{
    signal(SIGTTOU, SIG_IGN);
    leave();
    raise(number);
}

static void suspend(int number)
{
    int cause = errno;
    bool was_entered = entered && getpid() == owner;
    leave();
    kt_suffer(number);
    if (was_entered)
        enter();
    errno = cause;
}

static void ask_to_redraw(int number)
{
    (void)number;
    must_redraw = true;
}

bool kt_console_is_there(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

void kt_console_open(void)
{
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,
                                  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM,
                                  SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS,  SIGTRAP};
    owner = getpid();
    has_keys = tcgetattr(STDIN_FILENO, &usual) == 0;
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        kt_catch(endings[i], end_by_signal, SA_RESETHAND);
    kt_catch(SIGTSTP, suspend, SA_RESTART);
    kt_catch(SIGWINCH, ask_to_redraw, SA_RESTART);
    kt_catch(SIGCONT, ask_to_redraw, SA_RESTART);
    xatexit(leave);
    enter();
}

bool kt_console_draw(const char *text)
{
    size_t lines = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        lines++;
    /* Each line is cleared before it is written: clearing after it would wipe the last column. */
    char *all = xmalloc(strlen(text) + (lines + 1) * sizeof "\r\n\033[K");
    char *end = stpcpy(all, "\033[H\033[K");
    for (; *text; text++)
        end = *text == '\n' ? stpcpy(end, "\r\n\033[K") : mempcpy(end, text, 1);
    *end = 0;
    bool drawn = write_all(all);
    free(all);
    return drawn;
}

bool kt_console_draw_last(const char *line)
{
    return write_all("\033[9999;1H\033[K") && write_all(line);
}

static int take_key(void)
{
    static const struct {
        const char *code;
        int key;
    } specials[] = {
        {"A", KT_KEY_UP},   {"B", KT_KEY_DOWN}, {"5~", KT_KEY_PAGE_UP}, {"6~", KT_KEY_PAGE_DOWN},
        {"H", KT_KEY_HOME}, {"F", KT_KEY_END},  {"1~", KT_KEY_HOME},    {"4~", KT_KEY_END},
    };
    int key = (unsigned char)keys[0];
    size_t used = 1;
    if (key == '\033' && key_bytes > 2 && (keys[1] == '[' || keys[1] == 'O')) {
        for (used = 3; used < key_bytes && keys[used - 1] < '@';)
            used++;
        for (size_t i = 0; i < ARRAY_SIZE(specials); i++)
            if (strlen(specials[i].code) == used - 2 &&
                !memcmp(specials[i].code, keys + 2, used - 2))
                key = specials[i].key;
    }
    key_bytes -= used;
    memmove(keys, keys + used, key_bytes);
    return key;
}

int kt_console_key(int64_t wait_ns)
{
    if (key_bytes)
        return take_key();
    /* Blocked until the wait begins, so that none comes unnoticed just before it. */
    sigset_t waking, before;
    sigemptyset(&waking);
    sigaddset(&waking, SIGWINCH);
    sigaddset(&waking, SIGCONT);
    sigprocmask(SIG_BLOCK, &waking, &before);
    struct pollfd ends[] = {{has_keys ? STDIN_FILENO : -1, POLLIN, 0}, {STDOUT_FILENO, 0, 0}};
    if (!must_redraw)
        ppoll(ends, 2, KT_WAIT_OF(wait_ns), &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (must_redraw) {
        must_redraw = false;
        return KT_KEY_REDRAW;
    }
    if (ends[1].revents)
        return KT_KEY_GONE;
    if (!ends[0].revents)
        return KT_KEY_NONE;
    ssize_t got = read(STDIN_FILENO, keys, sizeof keys);
    key_bytes = got > 0 ? (size_t)got : 0;
    return got > 0 ? take_key() : got < 0 && errno == EAGAIN ? KT_KEY_NONE : KT_KEY_GONE;
}

void kt_console_close(void)
{
    leave();
}
