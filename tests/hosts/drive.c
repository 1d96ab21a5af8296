/* A job that does what its arguments say, through the linked driver API. Each argument is
 * VERB[:A[:B...]]; the verbs are in the table at the end. CUDA starts at the first one that needs
 * it. A failed driver call is printed, so that runs with and without the library can be compared.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <kerntape/kerntape.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "drive.h"

_Thread_local job self;

long long number(const char *text, long long otherwise)
{
    return text ? strtoll(text, NULL, 10) : otherwise;
}

void sleep_ns(long long ns)
{
    struct timespec left = {ns / 1000000000, ns % 1000000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static void nap(char **a)
{
    sleep_ns(number(a[0], 0) * 1000000);
}

static long long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void spin(char **a)
{
    long long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + number(a[0], 0) * 1000000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
}

static void wait_for_line(char **a)
{
    (void)a;
    getchar();
}

static void replace_stderr(char **a)
{
    close(STDERR_FILENO);
    if (open(a[0], O_WRONLY | O_CREAT, 0600) != STDERR_FILENO)
        exit(2);
}

static void look_for_gpu(char **a)
{
    (void)a;
    int count;
    TRY(cuInit(0));
    TRY(cuDeviceGetCount(&count));
}

static void print_time(char **a)
{
    printf("%lld\n", clock_ns(a[0] ? CLOCK_MONOTONIC : CLOCK_REALTIME));
}

static void name_thread(char **a)
{
    prctl(PR_SET_NAME, a[0]);
}

static bool is_our_thread(const char *id)
{
    char path[300], name[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", id);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return false;
    bool ours = read(file, name, sizeof name) > 0 && !strncmp(name, "kerntape-", 9);
    close(file);
    return ours;
}

/* Prints how many of the process's threads and descriptors are kerntape's. It allocates nothing,
 * since a forked child may find ASan's allocator locked. */
static void count_ours(char **a)
{
    (void)a;
    int threads = 0, files = 0, folder = open("/proc/self/task", O_RDONLY);
    _Alignas(struct dirent64) char text[4096];
    char path[32];
    for (long bytes; (bytes = syscall(SYS_getdents64, folder, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + bytes;) {
            const struct dirent64 *entry = (const void *)at;
            threads += is_our_thread(entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(folder);
    for (int fd = 0; fd < 64; fd++) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        ssize_t length = readlink(path, text, sizeof text);
        files += length > 6 && !memcmp(text + length - 6, ".ktape", 6);
    }
    printf("threads %d files %d\n", threads, files);
}

/* Takes over every low descriptor for a file of the job's own. */
static void steal_descriptors(char **a)
{
    int fd = open(a[0], O_WRONLY | O_CREAT, 0600);
    for (int other = STDERR_FILENO + 1; other < 32; other++)
        dup2(fd, other);
    if (fd >= 32)
        close(fd);
}

static void close_descriptors(char **a)
{
    (void)a;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
}

static void use_up_descriptors(char **a)
{
    (void)a;
    while (dup(STDERR_FILENO) >= 0)
        continue;
}

static void count_mappings(char **a)
{
    (void)a;
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int next; (next = getc(maps)) != EOF;)
        lines += next == '\n';
    fclose(maps);
    printf("mappings %d\n", lines);
}

static void change_directory(char **a)
{
    if (chdir(a[0]) != 0)
        perror(a[0]);
}

static void set_variable(char **a)
{
    setenv(a[0], a[1], true);
}

static void call_api(char **a)
{
    if (!strcmp(a[0], "pause"))
        kerntape_pause();
    else if (!strcmp(a[0], "resume"))
        kerntape_resume();
    else if (!strcmp(a[0], "step"))
        kerntape_step();
    else if (!strcmp(a[0], "time_all"))
        kerntape_time_all((double)number(a[1], 0));
    else
        printf("flushed %d\n", kerntape_flush());
}

static atomic_int ticks;

static void tick(int number)
{
    (void)number;
    kerntape_step();
    ticks++;
}

/* Marks steps from a signal handler; with no period, stops and prints how many there were. */
static void step_by_signal(char **a)
{
    struct timeval period = {0, number(a[0], 0)};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    if (!a[0])
        printf("%d\n", ticks);
}

static void end(char **a)
{
    int status = (int)number(a[1], 0);
    if (!strcmp(a[0], "exit"))
        exit(status);
    if (!strcmp(a[0], "_exit"))
        _exit(status);
    if (!strcmp(a[0], "_Exit"))
        _Exit(status);
    if (!strcmp(a[0], "quick_exit"))
        quick_exit(status);
    if (!strcmp(a[0], "handler"))
        signal(SIGTERM, _exit);
    raise(!strcmp(a[0], "kill") ? SIGKILL : SIGTERM);
}

/* By the function execFORM, or fexecve. The new program goes on with the next four words. */
static void replace_program(char **a)
{
    char *path = a[1] ? a[1] : program_invocation_name, *words[6] = {path};
    for (size_t i = 0; i < 4 && self.next[i]; i++)
        words[i + 1] = self.next[i];
#define LISTED path, path, words[1], words[2], words[3], words[4], (char *)NULL
#define IS(form) !strcmp(a[0], form)
    int result = IS("v")     ? execv(path, words)
                 : IS("vp")  ? execvp(path, words)
                 : IS("ve")  ? execve(path, words, environ)
                 : IS("vpe") ? execvpe(path, words, environ)
                 : IS("l")   ? execl(LISTED)
                 : IS("lp")  ? execlp(LISTED)
                 : IS("le")  ? execle(LISTED, environ)
                             : fexecve(open(path, O_RDONLY), words, environ);
    printf("exec gave %d, errno %d\n", result, errno);
}

/* Waits until so many threads have come here. */
static void gather(char **a)
{
    static atomic_llong arrived;
    for (arrived++; arrived < number(a[0], 1);)
        sleep_ns(100000000);
}

/* The verbs below take the arguments up to the next "}" as their body. */
static char **take_body(void)
{
    char **body = self.next;
    for (int depth = 1; depth; self.next++)
        depth += (strchr(*self.next, '{') != NULL) - !strcmp(*self.next, "}");
    return body;
}

static void perform(char **words);

static void *thread_main(void *argument)
{
    self = *(job *)argument;
    if (self.context)
        TRY(cuCtxSetCurrent(self.context));
    perform(self.next);
    return NULL;
}

static void in_threads(char **a, bool together)
{
    job start = self;
    start.next = take_body();
    long long count = number(a[0], 1);
    pthread_t *threads = calloc(count, sizeof *threads);
    for (long long i = 0; i < count; i++) {
        pthread_create(&threads[i], NULL, thread_main, &start);
        if (!together)
            pthread_join(threads[i], NULL);
    }
    for (long long i = 0; together && i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void together(char **a)
{
    in_threads(a, true);
}

static void in_turn(char **a)
{
    in_threads(a, false);
}

static void in_background(char **a)
{
    (void)a;
    static job start;
    start = self;
    start.next = take_body();
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, &start);
    pthread_detach(thread);
}

static void repeat(char **a)
{
    char **body = take_body(), **after = self.next;
    for (long long i = number(a[0], 1); i > 0; i--)
        perform(body);
    self.next = after;
}

static void during(char **a)
{
    char **body = take_body(), **after = self.next;
    long long end_ns = clock_ns(CLOCK_MONOTONIC) + number(a[0], 0) * 1000000;
    while (clock_ns(CLOCK_MONOTONIC) < end_ns)
        perform(body);
    self.next = after;
}

static void in_child(char **a)
{
    (void)a;
    char **body = take_body();
    if (fork() == 0) {
        perform(body);
        _exit(0);
    }
    int status;
    wait(&status);
    printf("child status %d\n", status);
}

static char **exit_body;

static void run_exit_body(void)
{
    perform(exit_body);
}

static void on_exit_do(char **a)
{
    (void)a;
    exit_body = take_body();
    atexit(run_exit_body);
}

static const verb process_verbs[] = {
    {"sleep", nap},        /* :MS */
    {"spin", spin},        /* :MS of the CPU */
    {"now", print_time},   /* [:monotonic] */
    {"name", name_thread}, /* :NAME */
    {"wait", wait_for_line},
    {"ours", count_ours},
    {"look", look_for_gpu},
    {"steal", steal_descriptors}, /* :PATH */
    {"close", close_descriptors},
    {"hog", use_up_descriptors},
    {"maps", count_mappings},
    {"stderr", replace_stderr},  /* :PATH */
    {"chdir", change_directory}, /* :PATH */
    {"setenv", set_variable},    /* :NAME:VALUE */
    {"api", call_api},           /* :FUNCTION[:SECONDS] */
    {"ticks", step_by_signal},   /* [:MICROSECONDS] */
    {"end", end},                /* :HOW[:STATUS] */
    {"exec", replace_program},   /* :FORM[:PATH] */
    {"gather", gather},          /* :THREADS */
    {"together{", together},     /* :THREADS */
    {"in_turn{", in_turn},       /* :THREADS */
    {"background{", in_background},
    {"repeat{", repeat}, /* :TIMES */
    {"during{", during}, /* :MS */
    {"fork{", in_child},
    {"atexit{", on_exit_do},
    {NULL, NULL},
};

static const verb *find(const verb *verbs, const char *name)
{
    while (verbs->name && strcmp(verbs->name, name) != 0)
        verbs++;
    return verbs->name ? verbs : NULL;
}

static void perform(char **words)
{
    for (self.next = words; *self.next && strcmp(*self.next, "}") != 0;) {
        char text[4096], *parts[8] = {0}, *rest = text;
        snprintf(text, sizeof text, "%s", *self.next++);
        for (size_t i = 0; rest && i < 7; i++)
            parts[i] = strsep(&rest, ":");
        const verb *found = find(process_verbs, text);
        found = found ? found : find(nvtx_verbs, text);
        if (!found && (found = find(cuda_verbs, text)))
            start_cuda();
        if (!found) {
            fprintf(stderr, "unknown verb %s\n", text);
            exit(2);
        }
        found->perform(parts + 1);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static char lines[BUFSIZ]; /* or a forked child might have to allocate it */
    setvbuf(stdout, lines, _IOLBF, sizeof lines);
    perform(argv + 1);
    return 0;
}
