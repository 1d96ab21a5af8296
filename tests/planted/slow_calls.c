/* Plants one cause of slow launches, on a GPU or the simulator, and then prints as CSV each launch
 * and event record that took 50 us or more by its own clock (CLOCK_REALTIME).
 *
 *   mode   `planted` is 1 if                               `evidence`
 *   hog    a thread on the same core ran during the call   the turns of its loop
 *   rival  another was in the driver for most of the call  that overlap, in ns
 *   queue  the queue was at its limit                      the kernels that were waiting
 *   first  it was the kernel's first launch                the same
 *   quiet  never                                           0
 *
 * `slept` is 1 if the thread gave up its core of its own accord since the slow call before.
 *
 * `background` is `queue` with a second thread, "comm", that now and then launches a kernel and
 * records an event in a stream of its own, as one that drives NCCL does.
 */
#include "job.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SLOW_NS 50000
#define MOST_SECONDS 60
#define MOST_SPANS (1 << 19)
#define LAUNCHES_PER_EVENT 32
#define EVENTS 2
#define LONG_KERNEL_NS 200000
#define FRESH_KERNELS 48
/* A real module has megabytes to load, and a kernel alone takes only some microseconds. */
#define BALLAST ".visible .global .align 4 .b8 ballast[2097152] = {1};\n"
#define RIVAL_BYTES ((size_t)64 << 20)

struct span {
    int64_t start_ns, end_ns;
};

static struct slow_call {
    struct span span;
    const char *name;
    int64_t launches_before, evidence;
    bool planted;
    bool slept;
} slow_calls[MOST_SPANS];
static size_t slow_count;
static int64_t launches, records;

static struct span rival_calls[MOST_SPANS];
static size_t rival_count;
static _Atomic int64_t hog_turns;
static _Atomic bool done;

static CUcontext context;
static CUfunction work;
static CUstream stream;
static CUevent events[EVENTS];
static int64_t run_ns;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool has_slept(void)
{
    static long sleeps;
    struct rusage usage;
    MUST(getrusage(RUSAGE_THREAD, &usage));
    bool slept = usage.ru_nvcsw > sleeps;
    sleeps = usage.ru_nvcsw;
    return slept;
}

/* Records the event if there is no function. */
static void timed_call(CUfunction function, uint64_t kernel_ns, CUevent event, bool first)
{
    int64_t start_ns = now_ns(), turns = hog_turns;
    MUST(function ? spin(function, stream, kernel_ns) : cuEventRecord(event, stream));
    turns = hog_turns - turns;
    int64_t end_ns = now_ns();
    if (end_ns - start_ns >= SLOW_NS && slow_count < MOST_SPANS)
        slow_calls[slow_count++] =
            (struct slow_call){{start_ns, end_ns}, function ? "cuLaunchKernel" : "cuEventRecord",
                               launches,           turns + first,
                               turns > 0 || first, has_slept()};
    ++*(function ? &launches : &records);
}

/* Keeps the queue shallow by polling, since a wait could give up the core between the calls. */
static void launch_for(int64_t duration_ns, uint64_t kernel_ns, int64_t pause_ns)
{
    for (int64_t end_ns = now_ns() + duration_ns; now_ns() < end_ns;) {
        timed_call(work, kernel_ns, NULL, false);
        if (launches % LAUNCHES_PER_EVENT == 0) {
            CUevent older = events[records % EVENTS];
            while (cuEventQuery(older) == CUDA_ERROR_NOT_READY && now_ns() < end_ns)
                continue;
            timed_call(NULL, 0, older, false);
        }
        for (int64_t next_ns = pause_ns ? now_ns() + pause_ns : 0; next_ns && now_ns() < next_ns;)
            continue;
    }
}

static void launch_quietly(int64_t duration_ns)
{
    launch_for(duration_ns, 20000, 100000);
}

/* Pins this thread to its core, and starts a named one on that core or off it. */
static pthread_t start_neighbour(const char *name, void *(*body)(void *), bool same_core)
{
    cpu_set_t own, others;
    pthread_attr_t attributes;
    pthread_t thread;
    size_t core = (size_t)sched_getcpu();
    MUST(sched_getaffinity(0, sizeof others, &others));
    CPU_CLR(core, &others);
    CPU_ZERO(&own);
    CPU_SET(core, &own);
    MUST(sched_setaffinity(0, sizeof own, &own));
    MUST(pthread_attr_init(&attributes));
    MUST(pthread_attr_setaffinity_np(&attributes, sizeof own,
                                     same_core || CPU_COUNT(&others) == 0 ? &own : &others));
    MUST(pthread_create(&thread, &attributes, body, (void *)name));
    pthread_attr_destroy(&attributes);
    return thread;
}

static void stop_neighbour(pthread_t thread)
{
    done = true;
    MUST(pthread_join(thread, NULL));
}

static void *hog(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (!done)
        hog_turns++;
    return NULL;
}

static void plant_hog(void)
{
    pthread_t thread = start_neighbour("hog", hog, true);
    launch_for(run_ns, 0, 0);
    stop_neighbour(thread);
}

static void *rival(void *name)
{
    CUdeviceptr device = 0;
    void *pinned = NULL;
    pthread_setname_np(pthread_self(), name);
    MUST(cuCtxSetCurrent(context));
    while ((!done || rival_count % 4) && rival_count < MOST_SPANS) {
        size_t step = rival_count % 4;
        int64_t start_ns = now_ns();
        MUST(step == 0   ? cuMemAlloc(&device, 4 * RIVAL_BYTES)
             : step == 1 ? cuMemFree(device)
             : step == 2 ? cuMemHostAlloc(&pinned, RIVAL_BYTES, 0)
                         : cuMemFreeHost(pinned));
        rival_calls[rival_count++] = (struct span){start_ns, now_ns()};
        usleep(2000);
    }
    return NULL;
}

static int64_t overlap_ns(struct span a, struct span b)
{
    int64_t start_ns = a.start_ns > b.start_ns ? a.start_ns : b.start_ns;
    int64_t end_ns = a.end_ns < b.end_ns ? a.end_ns : b.end_ns;
    return end_ns > start_ns ? end_ns - start_ns : 0;
}

static void plant_rival(void)
{
    pthread_t thread = start_neighbour("rival", rival, false);
    launch_for(run_ns, 5000, 20000);
    stop_neighbour(thread);
    for (struct slow_call *call = slow_calls; call < slow_calls + slow_count; call++) {
        for (size_t i = 0; i < rival_count; i++)
            call->evidence += overlap_ns(call->span, rival_calls[i]);
        call->planted = 2 * call->evidence > call->span.end_ns - call->span.start_ns;
    }
}

/* The GPU is never idle, so the kernels end at an even pace, a little below their own. The limit
 * counts events too, and whatever a profiler adds, so in kernels it is not one number: half of the
 * deepest queue seen counts as reaching it, provided that the host was held back at all. */
static void plant_queue(void)
{
    int64_t count = run_ns / LONG_KERNEL_NS, before = launches, start_ns = now_ns(), deepest = 0;
    for (int64_t i = 1; i <= count; i++) {
        timed_call(work, LONG_KERNEL_NS, NULL, false);
        if (i % LAUNCHES_PER_EVENT == 0)
            timed_call(NULL, 0, events[0], false);
    }
    MUST(cuStreamSynchronize(stream));
    int64_t total_ns = now_ns() - start_ns;
    for (struct slow_call *call = slow_calls; call < slow_calls + slow_count; call++) {
        if (call->span.start_ns >= start_ns)
            call->evidence = call->launches_before - before -
                             (call->span.start_ns - start_ns) * count / total_ns;
        deepest = call->evidence > deepest ? call->evidence : deepest;
    }
    for (struct slow_call *call = slow_calls; call < slow_calls + slow_count; call++)
        call->planted = 2 * call->evidence > deepest && 4 * deepest < 3 * count;
}

static void *communicate(void *name)
{
    CUstream own;
    pthread_setname_np(pthread_self(), name);
    MUST(cuCtxSetCurrent(context));
    MUST(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    while (!done) {
        MUST(spin(work, own, 20000));
        MUST(cuEventRecord(events[1], own));
        usleep(2000);
    }
    return NULL;
}

static void plant_queue_beside_a_thread(void)
{
    pthread_t thread = start_neighbour("comm", communicate, false);
    plant_queue();
    stop_neighbour(thread);
}

/* A library for each, so that each first launch has a module to load. */
static void plant_first(void)
{
    CUkernel kernels[FRESH_KERNELS];
    static char images[FRESH_KERNELS][1024]; /* the driver may read one at its first launch */
    for (int i = 0; i < FRESH_KERNELS; i++) {
        char name[32];
        CUlibrary library;
        const char *text = PTX_HEADER PTX_SPIN("@"), *place = strchr(text, '@');
        snprintf(name, sizeof name, "fresh_%02d", i);
        snprintf(images[i], sizeof *images, "%.*s%s%s" BALLAST, (int)(place - text), text, name,
                 place + 1);
        MUST(cuLibraryLoadData(&library, images[i], NULL, NULL, 0, NULL, NULL, 0));
        MUST(cuLibraryGetKernel(&kernels[i], library, name));
    }
    for (int i = 0; i < FRESH_KERNELS; i++) {
        timed_call((CUfunction)kernels[i], 5000, NULL, true);
        timed_call((CUfunction)kernels[i], 5000, NULL, false);
        launch_quietly(run_ns / FRESH_KERNELS);
    }
}

static void plant_nothing(void)
{
    launch_quietly(run_ns);
}

static const struct mode {
    const char *name;
    void (*plant)(void);
    const char *variable, *value; /* gives the simulator what a GPU has anyway */
} modes[] = {
    {"hog", plant_hog, NULL, NULL},
    {"rival", plant_rival, "KERNTAPE_SIM_ALLOCATION_TIME", "2ms"},
    {"queue", plant_queue, NULL, NULL},
    {"first", plant_first, "KERNTAPE_SIM_LOAD_TIME", "1ms"},
    {"quiet", plant_nothing, NULL, NULL},
    {"background", plant_queue_beside_a_thread, NULL, NULL},
};

static void print_truth(void)
{
    size_t planted = 0;
    puts("call,tid,start_ns,end_ns,planted,evidence,slept");
    for (const struct slow_call *call = slow_calls; call < slow_calls + slow_count; call++) {
        printf("%s,%d,%" PRId64 ",%" PRId64 ",%d,%" PRId64 ",%d\n", call->name, getpid(),
               call->span.start_ns, call->span.end_ns, call->planted, call->evidence, call->slept);
        planted += call->planted;
    }
    fprintf(stderr, "%" PRId64 " launches, %" PRId64 " event records, %zu slow, %zu planted\n",
            launches, records, slow_count, planted);
}

int main(int argc, char **argv)
{
    const struct mode *mode = NULL;
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 2;
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            mode = &modes[i];
    if (!mode || argc > 3 || !(seconds > 0 && seconds <= MOST_SECONDS)) {
        fprintf(stderr,
                "usage: slow_calls hog|rival|queue|first|quiet|background [SECONDS, up to %d]\n",
                MOST_SECONDS);
        return 2;
    }
    run_ns = (int64_t)(seconds * 1e9);
    setenv("CUDA_MODULE_LOADING", "LAZY", true);
    if (mode->variable)
        setenv(mode->variable, mode->value, false);
    work = start_cuda(&context);
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (int i = 0; i < EVENTS; i++)
        MUST(cuEventCreate(&events[i], CU_EVENT_DISABLE_TIMING));
    /* Before any pinning, which threads that start with the first launch would inherit. */
    timed_call(work, 0, NULL, mode->plant == plant_first);
    MUST(cuStreamSynchronize(stream));
    mode->plant();
    MUST(cuStreamSynchronize(stream));
    print_truth();
    return 0;
}
