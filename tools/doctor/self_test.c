#include "self_test.h"

#include <dlfcn.h>
#include <kerntape/kerntape.h>

#include "../inputs.h"
#include "../messages.h"
#include "analyze/crowd.h"
#include "analyze/memory.h"
#include "analyze/now.h"
#include "analyze/saturate.h"
#include "driver.h"
#include "readback.h"

/* The loader binds it as it would for a job that links the driver, so to the preload's. It is NULL
 * without one, or if our linker has settled it already. */
#pragma weak cuLaunchKernel

enum {
    DOOR_LAUNCHES = 8,
    GRAPH_KERNELS = 2,
    GRAPH_REPLAYS = 4,
    KNOWN_LAUNCHES = 64,
    KNOWN_NS = 200000,
    UNTIMED_ROUNDS = 41,
    UNTIMED_LAUNCHES = 128,
    TIMED_ROUNDS = 21,
    TIMED_LAUNCHES = 16,
    LONG_ENOUGH_S = 3600,
    CARD_NAPS = 100,
    CARD_NAP_NS = 50000000,
};

/* It also counts its turns, each over a nanosecond, so it ends even if the GPU's clock is set
 * back. The recorder would leave it out if `kerntape` were in its name. */
#define KERNEL "doctor_spin"
static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry " KERNEL "(.param .u64 duration) {\n"
                          "  .reg .u64 end, now, turns;\n"
                          "  .reg .pred early;\n"
                          "  ld.param.u64 turns, [duration];\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  add.u64 end, now, turns;\n"
                          "again:\n"
                          "  mov.u64 now, %globaltimer;\n"
                          "  sub.s64 turns, turns, 1;\n"
                          "  setp.gt.s64 early, turns, 0;\n"
                          "  setp.lt.and.u64 early, now, end, early;\n"
                          "  @early bra again;\n"
                          "  ret;\n"
                          "}\n";

typedef struct job {
    kt_test_driver driver;
    kt_checkup *checkup;
    CUfunction kernel;
    CUstream stream;
    PFN_cuLaunchKernel_v4000 door; /* that is in use */
    bool unrecorded;               /* launches are paused or captured */
} job;

static bool launch(job *own, kt_part part, int count, uint64_t duration_ns)
{
    KT_SET_TEXT(own->checkup->doing, own->driver.name.launch);
    for (int i = 0; i < count; i++) {
        CUresult result = own->door(own->kernel, 1, 1, 1, part + 1, 1, 1, 0, own->stream,
                                    (void *[]){&duration_ns}, NULL);
        if (!kt_test_driver_obeyed(&own->driver, result))
            return false;
        own->checkup->launched[part] += !own->unrecorded;
    }
    return true;
}

static bool drain(job *own)
{
    return KT_CALL(&own->driver, wait, own->stream);
}

static bool prepare(job *own)
{
    CUmodule module;
    return kt_test_driver_open(&own->driver, own->checkup) &&
           KT_CALL(&own->driver, load, &module, ptx) &&
           KT_CALL(&own->driver, function, &own->kernel, module, KERNEL) &&
           KT_CALL(&own->driver, stream, &own->stream, CU_STREAM_NON_BLOCKING);
}

/* It stays at the last door, which is the one that most jobs use. */
static bool pass_doors(job *own)
{
    void *resolved = NULL;
    if (!KT_CALL(&own->driver, resolve, "cuLaunchKernel", &resolved, 12000,
                 CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL))
        return false;
    if (!resolved) {
        kt_test_driver_obeyed(&own->driver, CUDA_ERROR_NOT_FOUND);
        return false;
    }
    const PFN_cuLaunchKernel_v4000 doors[] = {[KT_PART_LINKED] = cuLaunchKernel,
                                              [KT_PART_DLSYM] = own->driver.call.launch,
                                              [KT_PART_PROC_ADDRESS] = resolved};
    for (kt_part part = 0; part < ARRAY_SIZE(doors); part++)
        if ((own->door = doors[part]) && !(launch(own, part, DOOR_LAUNCHES, 0) && drain(own)))
            return false;
    return true;
}

static bool run_known_kernels(job *own)
{
    own->checkup->vitals.kernel_ns = KNOWN_NS;
    kerntape_time_all(LONG_ENOUGH_S);
    for (int i = 0; i < KNOWN_LAUNCHES; i++)
        if (!launch(own, KT_PART_IDLE, 1, KNOWN_NS) || !drain(own))
            return false;
    bool ran = launch(own, KT_PART_BACKLOG, KNOWN_LAUNCHES, KNOWN_NS) && drain(own);
    kerntape_time_all(0);
    return ran;
}

static void pause_if(job *own, bool pause)
{
    if ((own->unrecorded = pause))
        kerntape_pause();
    else
        kerntape_resume();
}

/* Runs of launches are paused and recorded in turn, so that a change in the host's speed falls on
 * both. The first launch of a run wakes the GPU, and is not measured. */
static bool measure(job *own, int rounds, int launches, int64_t *bare_ns, int64_t *cost_ns)
{
    kt_crowd bare = {0}, added = {0};
    bool good = true;
    for (int round = 0; good && round < rounds; round++) {
        double each_ns[2] = {0};
        for (int turn = 0; good && turn < 2; turn++) {
            pause_if(own, (round + turn) % 2);
            good = launch(own, KT_PART_COST, 1, 0);
            int64_t start_ns = kt_now_ns(CLOCK_MONOTONIC);
            good = good && launch(own, KT_PART_COST, launches, 0);
            each_ns[own->unrecorded] = (double)(kt_now_ns(CLOCK_MONOTONIC) - start_ns) / launches;
            good = good && drain(own);
        }
        kt_crowd_add(&bare, each_ns[true]);
        kt_crowd_add(&added, each_ns[false] - each_ns[true]);
    }
    pause_if(own, false);
    if (good && bare_ns)
        *bare_ns = kt_round(kt_crowd_median(&bare));
    if (good && kt_crowd_median(&added) >= 1)
        *cost_ns = kt_round(kt_crowd_median(&added));
    free(bare.values);
    free(added.values);
    return good;
}

/* The budget is so small that hardly a launch is timed unless we ask. */
static bool measure_costs(job *own)
{
    kt_vitals *vitals = &own->checkup->vitals;
    if (!measure(own, UNTIMED_ROUNDS, UNTIMED_LAUNCHES, &vitals->launch_ns,
                 &vitals->untimed_cost_ns))
        return false;
    kerntape_time_all(LONG_ENOUGH_S);
    bool good = measure(own, TIMED_ROUNDS, TIMED_LAUNCHES, NULL, &vitals->timed_cost_ns);
    kerntape_time_all(0);
    return good;
}

static bool replay_graph(job *own)
{
    kt_test_driver *driver = &own->driver;
    CUgraph graph;
    CUgraphExec executable;
    own->unrecorded = true;
    if (!KT_CALL(driver, begin_capture, own->stream, CU_STREAM_CAPTURE_MODE_GLOBAL) ||
        !launch(own, KT_PART_GRAPH, GRAPH_KERNELS, 0) ||
        !KT_CALL(driver, end_capture, own->stream, &graph) ||
        !KT_CALL(driver, instantiate, &executable, graph, 0))
        return false;
    own->unrecorded = false;
    for (int i = 0; i < GRAPH_REPLAYS; i++, own->checkup->launched[KT_PART_GRAPH]++)
        if (!KT_CALL(driver, replay, executable, own->stream) || !drain(own))
            return false;
    return true;
}

/* NVML starts on a thread of the recorder's, and may take longer than all the above. */
static void await_card(kt_checkup *checkup)
{
    KT_SET_TEXT(checkup->doing, "the wait for NVML");
    for (int naps = 0; naps < CARD_NAPS && kerntape_flush(); naps++) {
        kt_readback tape;
        kt_readback_open(&tape, kt_default_folder());
        bool settled = !tape.facts || tape.has_card || kt_readback_notes(&tape, "NVML");
        kt_readback_close(&tape);
        if (settled)
            return;
        nanosleep(KT_WAIT_OF(CARD_NAP_NS), NULL);
    }
}

static void find_recorder(kt_checkup *checkup)
{
    Dl_info owner;
    void *function = dlsym(RTLD_DEFAULT, "kerntape_flush");
    if (function && dladdr(function, &owner))
        KT_SET_TEXT(checkup->vitals.library, owner.dli_fname);
    checkup->has_nccl = dlvsym(RTLD_DEFAULT, "ncclAllReduce", "KERNTAPE_HOOKS");
}

void kt_self_test(char **arguments)
{
    job own = {.checkup =
                   *arguments ? kt_checkup_inherit((int)strtol(*arguments, NULL, 10)) : NULL};
    if (!own.checkup) {
        kt_error(KT_SELF_TEST " is only for kerntape doctor to use");
        return;
    }
    own.checkup->self_test_began = true;
    find_recorder(own.checkup);
    bool brief = arguments[1] || !*own.checkup->vitals.library;
    if (prepare(&own) && pass_doors(&own) &&
        (brief || (run_known_kernels(&own) && measure_costs(&own) && replay_graph(&own)))) {
        if (!brief)
            await_card(own.checkup);
        own.checkup->self_test_ran = KT_CALL(&own.driver, release, own.driver.device);
    }
    KT_SET_TEXT(own.checkup->doing, "its exit");
}
