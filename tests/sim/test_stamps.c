/* The recorder's gate and stamp, and the settings that test it: the gap, the compute capability and
 * the log. Each case runs in a process of its own, since settings are read once. */
#include "check.h"
#include "spin.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MINUTE_NS (60000 * MS)

enum { OPENED, REPORT, START, END, WORDS };
enum { WAS_OPEN = 1, WAS_OPENED, EXPIRED };

static CUfunction gate_function, stamp_function, work;
static CUstream stream;
static uint64_t *words;
static char log_path[] = "/tmp/kerntape-sim-log-XXXXXX";

static void set_up(void)
{
    CUcontext context;
    CUmodule module;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoadData(&module, ""));
    OK(cuModuleGetFunction(&gate_function, module, "kerntape_gate"));
    OK(cuModuleGetFunction(&stamp_function, module, "kerntape_stamp"));
    OK(cuModuleGetFunction(&work, module, "work"));
    OK(cuStreamCreate(&stream, 0));
    OK(cuMemHostAlloc((void **)&words, WORDS * sizeof *words, CU_MEMHOSTALLOC_DEVICEMAP));
}

static void gate(uint64_t limit_ns)
{
    OK(cuLaunchKernel(gate_function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&words, &limit_ns},
                      NULL));
}

static int64_t open_gate(void)
{
    int64_t time_ns = now_ns();
    __atomic_store_n(&words[OPENED], (uint64_t)time_ns, __ATOMIC_RELEASE);
    return time_ns;
}

static CUresult stamp(uint64_t *place, bool programmatic)
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = programmatic};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
    return cuLaunchKernelEx(&config, stamp_function, (void *[]){&place}, NULL);
}

/* Makes no driver call. */
static int64_t awaited(int word)
{
    while (!__atomic_load_n(&words[word], __ATOMIC_ACQUIRE))
        usleep(100);
    return (int64_t)words[word];
}

static void bracket_reads_the_kernel_and_two_gaps(void)
{
    gate(MINUTE_NS);
    OK(stamp(&words[START], false));
    OK(spin(work, stream, 5 * MS));
    OK(stamp(&words[END], true));
    usleep(1000);
    int64_t noticed_ns = open_gate() + 2000;
    EQUAL(awaited(REPORT), (noticed_ns & ~3) | WAS_OPENED);
    EQUAL(awaited(START), noticed_ns + 700);
    EQUAL(awaited(END) - awaited(START), 5 * MS + 1400);
}

static void gate_is_open_on_arrival(void)
{
    open_gate();
    gate(MINUTE_NS);
    EQUAL(awaited(REPORT) & 3, WAS_OPEN);
    usleep(5000); /* the device thread falls asleep, and must wake again */
    OK(stamp(&words[END], false));
    BETWEEN(awaited(END) - awaited(REPORT), 5 * MS, INFINITY);
}

static void gate_expires(void)
{
    int64_t before_ns = now_ns();
    gate(2 * MS);
    usleep(3000);
    int64_t opened_ns = open_gate();
    EQUAL(awaited(REPORT) & 3, EXPIRED);
    BETWEEN(awaited(REPORT), before_ns + 2 * MS, opened_ns);
}

static void blocking_launch_waits_for_expiry(void)
{
    gate(5 * MS);
    EQUAL(words[REPORT] & 3, EXPIRED);
}

static void programmatic_launch_is_refused(void)
{
    int major = 0, minor = 0;
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    OK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    EQUAL(major * 10 + minor, 86);
    EQUAL(stamp(&words[END], true), CUDA_ERROR_NOT_SUPPORTED);
    OK(stamp(&words[START], false));
    OK(cuCtxSynchronize());
    HOLDS(words[START] && !words[END]);
}

static void mapped_memory_dies_with_its_context(void)
{
    uint64_t *old_words = words;
    CUcontext context;
    CUmodule module;
    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(msync(old_words, 1, MS_ASYNC), -1);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuModuleLoadData(&module, ""));
    OK(cuModuleGetFunction(&stamp_function, module, "kerntape_stamp"));
    stream = NULL;
    OK(stamp(old_words, false));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* Checks that the log holds a run of `work` for each duration up to `count` ms, and no more. */
static void check_log(int count)
{
    char line[256];
    int lines = 0;
    FILE *log = fopen(log_path, "r");
    while (log && fgets(line, sizeof line, log)) {
        char *field = line + strlen("work");
        EQUAL(strncmp(line, "work\t", strlen("work\t")), 0);
        EQUAL(strtoll(field, &field, 10), ++lines * MS);
        EQUAL(strtoll(field, &field, 10), 1);
        int64_t start_ns = strtoll(field, &field, 10), end_ns = strtoll(field, &field, 10);
        EQUAL(end_ns - start_ns, lines * MS);
        BETWEEN(end_ns, now_ns() - MINUTE_NS, now_ns());
    }
    EQUAL(lines, count);
    if (log)
        fclose(log);
}

static void log_holds_what_ran(void)
{
    OK(spin(work, stream, MS));
    OK(cuCtxSynchronize());
    check_log(1);
    OK(spin(work, stream, 2 * MS));
    OK(cuStreamSynchronize(stream));
    pid_t child = check_fork();
    if (child == 0)
        exit(0); /* must not write its copy of the buffer */
    EQUAL(check_wait(child), 0);
    OK(spin(work, stream, 3 * MS));
    OK(spin(work, stream, MINUTE_NS));
    usleep(4000);
}

static void play(void (*body)(void), const char *variable, const char *value)
{
    pid_t child = check_fork();
    if (child == 0) {
        if (variable)
            setenv(variable, value, 1);
        set_up();
        body();
        check_exit();
    }
    EQUAL(check_wait(child), 0);
}

int main(void)
{
    play(bracket_reads_the_kernel_and_two_gaps, "KERNTAPE_SIM_GAP_TIME", "700");
    play(gate_is_open_on_arrival, NULL, NULL);
    play(gate_expires, NULL, NULL);
    play(blocking_launch_waits_for_expiry, "CUDA_LAUNCH_BLOCKING", "1");
    play(programmatic_launch_is_refused, "KERNTAPE_SIM_COMPUTE_CAPABILITY", "86");
    play(mapped_memory_dies_with_its_context, NULL, NULL);
    OK(close(mkstemp(log_path)));
    play(log_holds_what_ran, "KERNTAPE_SIM_LOG", log_path);
    check_log(3);
    OK(unlink(log_path));
    return check_summary();
}
