/* Forks while the loader's list is locked, or might be. glibc leaves it locked in the child.
 *   forks by-us EXTENSION    while another thread makes first calls, whose walks are slowed down
 *   forks by-job EXTENSION   while a thread of the job's walks it; the child makes the first calls
 */
#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOW_WALK_US = 5000, CHILD_PATIENCE_S = 30 };

typedef int visitor(struct dl_phdr_info *library, size_t size, void *argument);

static void *extension;
static sem_t holding, released;
static atomic_bool slow, called;
static atomic_int walking, walks;

/* A sanitizer's runtime calls this before it is ready. */
__attribute__((visibility("default"), no_sanitize("address", "thread", "undefined"))) int
dl_iterate_phdr(visitor *callback, void *data)
{
    static int (*next)(visitor *, void *);
    if (!next)
        next = (int (*)(visitor *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (!slow)
        return next(callback, data);
    walks++;
    walking++;
    usleep(SLOW_WALK_US);
    int result = next(callback, data);
    walking--;
    return result;
}

/* Through the runtime, and through the driver. */
static void *make_first_calls(void *unused)
{
    int failures = ((int (*)(const char *))dlsym(extension, "launch_all"))("first");
    printf("%d failed, then %d\n", failures, cuStreamSynchronize(NULL));
    called = true;
    return unused;
}

static int status_of(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child ? status : -1;
}

static int by_us(void)
{
    pthread_t thread;
    int caught = 0;
    slow = true;
    pthread_create(&thread, NULL, make_first_calls, NULL);
    while (!called) {
        pid_t child = fork();
        if (!child)
            _exit(walking);
        caught += status_of(child) != 0;
        usleep(SLOW_WALK_US / 5);
    }
    pthread_join(thread, NULL);
    printf("%s, and %d forks came in a walk\n", walks ? "walked" : "never walked", caught);
    return 0;
}

static int stay(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)library, (void)size, (void)argument;
    sem_post(&holding);
    sem_wait(&released);
    return 1;
}

static void *hold_the_list(void *unused)
{
    dl_iterate_phdr(stay, NULL);
    return unused;
}

static int by_job(void)
{
    pthread_t thread;
    usleep(200000); /* as a rule, the recorder has loaded its libraries by then */
    sem_init(&holding, 0, 0);
    sem_init(&released, 0, 0);
    pthread_create(&thread, NULL, hold_the_list, NULL);
    sem_wait(&holding);
    pid_t child = fork();
    if (!child) {
        alarm(CHILD_PATIENCE_S);
        make_first_calls(NULL);
        _exit(0);
    }
    sem_post(&released);
    pthread_join(thread, NULL);
    printf("child status %d\n", status_of(child));
    return 0;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    extension = argc == 3 ? dlopen(argv[2], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!extension || ((int (*)(void))dlsym(extension, "cudaDeviceSynchronize"))())
        return 2;
    return strcmp(argv[1], "by-us") ? by_job() : by_us();
}
