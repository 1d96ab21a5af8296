#include "output/report_words.h"

#include <inttypes.h>

#include "analyze/card_state.h"
#include "analyze/memory.h"
#include "analyze/report/thresholds.h"
#include "output/escape.h"
#include "output/short_name.h"
#include "output/units.h"

enum { NAME_WIDTH = 40 };

#define TIME(ns) kt_duration(ns, false).text
#define COUNT(count) kt_count(count).text

/* A finding, with what its sentences share. */
typedef struct {
    const kt_finding *found;
    const kt_judged_gpu *gpu;
    const char *tapes;
    char *kernel, *rank;
} subject;

static char *short_name_of(const kt_name *name)
{
    return kt_short_name_of_raw(name && *name->text ? name->text : "a kernel", NAME_WIDTH);
}

static char *command(const subject *of, const char *name, const char *flags)
{
    return concat("kerntape ", name, of->tapes, of->rank, flags, NULL);
}

static char *on_kernel(const subject *of, const char *name, const char *flags)
{
    char *escaped = kt_escape(of->found->kernel->text), *keyword = kt_name_keyword(escaped);
    char *quoted = kt_shell_quote(keyword), *next = command(of, name, "");
    bool usable = *keyword && strstr(of->found->kernel->text, keyword); /* not with an escape */
    next = reconcat(next, next, usable ? " --kernel " : "", usable ? quoted : "", flags, NULL);
    free(escaped);
    free(keyword);
    free(quoted);
    return next;
}

/* Such as "1,824 waits (16 a step)". */
static kt_words how_often(const subject *of, int64_t count, const char *one, const char *many)
{
    kt_words words = kt_count_of(count, one, many);
    int64_t steps = of->gpu->judged_steps;
    size_t used = strlen(words.text);
    if (steps > 1 && count >= steps - steps / 10)
        snprintf(words.text + used, sizeof words.text - used, " (%.20s a step)",
                 COUNT(kt_round((double)count / (double)steps)));
    else if (steps > 1)
        snprintf(words.text + used, sizeof words.text - used, " (in %.20s steps)", COUNT(steps));
    return words;
}

/* Of the step with the longest, if there is one. */
static char *timeline_or(const subject *of, const char *flags)
{
    if (!of->found->longest_step)
        return command(of, "launches", flags);
    char step[80];
    snprintf(step, sizeof step, " --step %" PRId64 " -o step.json.gz", of->found->longest_step);
    return command(of, "export", step);
}

static kt_finding_words word_launch_bound(const subject *of)
{
    const kt_finding *found = of->found;
    kt_words often = how_often(of, found->count, "launch", "launches");
    return (kt_finding_words){
        xstrdup("The job is launch-bound: the GPU finishes its work faster than the host hands it "
                "over."),
        found->launch.gpu_ns < 0
            ? xasprintf("%s, with %s in each call", often.text, TIME(found->time_ns))
            : xasprintf("%s come %s apart, %s of that in the call, and bring %s of work each",
                        often.text, TIME(found->launch.host_ns), TIME(found->time_ns),
                        TIME(found->launch.gpu_ns)),
        "launch fewer and larger kernels: CUDA graphs, fusion (torch.compile), or a larger batch",
        command(of, "stats", " --by site --sort launches")};
}

static kt_finding_words word_sync(const subject *of)
{
    const kt_finding *found = of->found;
    return (kt_finding_words){
        xstrdup(
            "A synchronisation empties the queue, and the GPU idles until the host refills it."),
        xasprintf("%s in %s took %s in all", how_often(of, found->count, "wait", "waits").text,
                  found->api, TIME(found->time_ns)),
        strstr(found->api, "Launch") ? "unset CUDA_LAUNCH_BLOCKING"
                                     : "keep the value on the GPU (no .item(), .cpu() or branch on "
                                       "a tensor), or read it later",
        command(of, "launches", " --table waits")};
}

static kt_finding_words word_stall(const subject *of)
{
    const kt_finding *found = of->found;
    bool running = found->cause == KT_DUE_TO_RUNNING, asleep = found->cause == KT_DUE_TO_ASLEEP;
    char *evidence =
        xasprintf("%s, of %s on average and %s at most",
                  how_often(of, found->count, "gap between calls", "gaps between calls").text,
                  TIME(found->time_ns / kt_greater(1, found->count)), TIME(found->longest_ns));
    if (of->gpu->period && found->count < of->gpu->judged_steps / 2)
        evidence =
            reconcat(evidence, evidence, "; a step is slow every ", COUNT(of->gpu->period), NULL);
    return (kt_finding_words){
        concat("The host stalls, and the GPU waits: ",
               running  ? "the thread runs on the CPU without launching."
               : asleep ? "the thread is asleep or off the CPU."
                        : "the thread makes no CUDA call.",
               NULL),
        evidence,
        running  ? "move that work to another process, or do it while the GPU has work queued"
        : asleep ? "find what it waits for (a data loader, a lock, a file), and fetch that ahead"
                 : "sample the thread there with py-spy or perf",
        timeline_or(of, " --table gaps")};
}

static kt_finding_words word_allocation(const subject *of)
{
    const kt_finding *found = of->found;
    if (found->kind == KT_FOUND_ALLOCATION)
        return (kt_finding_words){
            xstrdup("The GPU waits while the host allocates and frees memory."),
            xasprintf("%s took %s; the longest, %s, took %s",
                      how_often(of, found->count, "call", "calls").text, TIME(found->time_ns),
                      found->api, TIME(found->longest_ns)),
            "reuse buffers or take them from a pool, and do not empty the allocator's cache",
            command(of, "launches", " --table apis")};
    return (kt_finding_words){
        xstrdup(
            "The allocator churns: it runs out of memory, frees its cache, and allocates again."),
        xasprintf("%s led to %s of %s; allocating and freeing took %s",
                  how_often(of, found->churn.failures, "failure", "failures").text,
                  kt_count_of(found->churn.frees, "free", "frees").text,
                  kt_bytes(found->churn.bytes, false).text, TIME(found->time_ns)),
        "use less memory or fewer streams, or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        command(of, "launches", " --table apis")};
}

static kt_finding_words word_loading(const subject *of)
{
    const kt_finding *found = of->found;
    char *evidence =
        xasprintf("%s took %s",
                  how_often(of, found->count, "call that loads code", "calls that load code").text,
                  TIME(found->time_ns));
    if (found->compiling_ns)
        evidence = reconcat(evidence, evidence, ", after ", TIME(found->compiling_ns),
                            " without a CUDA call, which is taken as compiling", NULL);
    return (kt_finding_words){
        concat("The GPU waits for code to be compiled or loaded",
               of->gpu->steady ? ", after the warm-up." : ".", NULL),
        evidence, "keep shapes and constants from changing, or run each variant once in a warm-up",
        timeline_or(of, " --table apis")};
}

static kt_finding_words word_slow_calls(const subject *of)
{
    const kt_finding *found = of->found;
    bool descheduled = found->cause == KT_DUE_TO_DESCHEDULED;
    bool rival = found->cause == KT_DUE_TO_OTHER_THREAD;
    return (kt_finding_words){
        concat("The GPU waits for slow calls",
               descheduled ? ": their thread is descheduled."
               : rival     ? ": another thread holds the driver."
                           : ", whose cause is unknown.",
               NULL),
        xasprintf("%s took %s; the longest took %s%s%s",
                  how_often(of, found->count, "call", "calls").text, TIME(found->time_ns),
                  TIME(found->longest_ns), rival ? ", behind " : ", in ", found->api),
        descheduled ? "give the thread a core of its own; check the CPU quota and the worker counts"
        : rival     ? "have the other thread reuse its memory, and copy from pinned memory"
                    : "see where they are called, and sample the thread with perf",
        command(of, "launches", "")};
}

static kt_finding_words word_throttling(const subject *of)
{
    const kt_finding *found = of->found;
    char *evidence = xasprintf("%s MHz of %s in %s of %s", COUNT(found->clocks.mhz),
                               COUNT(found->clocks.top_mhz), COUNT(found->count),
                               kt_count_of(found->clocks.readings, "reading", "readings").text);
    if (found->clocks.temperature_c > 0)
        evidence = reconcat(evidence, evidence, ", at up to ", COUNT(found->clocks.temperature_c),
                            " °C", NULL);
    const char *separator = ": ";
    for (size_t reason = 0; reason < KT_THROTTLE_REASONS; reason++) {
        const char *words = kt_throttle_words(found->clocks.reasons, reason);
        if (words) {
            evidence = reconcat(evidence, evidence, separator, words, NULL);
            separator = ", ";
        }
    }
    return (kt_finding_words){
        xstrdup("The GPU's clock is throttled."), evidence,
        "check its cooling, power limit and clock settings: nvidia-smi -q -d PERFORMANCE,POWER",
        command(of, "info", "")};
}

static kt_finding_words word_sharing(const subject *of)
{
    return (kt_finding_words){
        xstrdup("The GPU is shared: queued work waits for other processes."),
        xasprintf("timed launches waited %s to start, with up to %s on the GPU",
                  TIME(of->found->time_ns),
                  kt_count_of(of->found->count, "other process", "other processes").text),
        "give the job a GPU or a MIG instance of its own, or share one through MPS",
        command(of, "info", "")};
}

static kt_finding_words word_beside(const subject *of)
{
    const kt_finding *found = of->found;
    char *rival = found->beside.rival ? short_name_of(found->beside.rival)
                  : found->beside.bytes < 0
                      ? xstrdup("a copy")
                      : concat("a copy of ", kt_bytes(found->beside.bytes, false).text, NULL);
    kt_finding_words words = {
        xasprintf("%s is slow only beside another stream's %s.", of->kernel,
                  found->beside.rival ? "kernel" : "copy"),
        xasprintf("%s beside %s (%s timed), and %s alone (%s timed), in the same launch shape",
                  TIME(found->beside.beside_ns), rival, COUNT(found->beside.beside_timed),
                  TIME(found->beside.alone_ns), COUNT(found->beside.alone_timed)),
        "overlap it with work that needs other resources, or give the other stream fewer SMs; the "
        "overlap may still gain more than this costs",
        on_kernel(of, "stats", " --by shape,stream")};
    free(rival);
    return words;
}

static kt_finding_words word_grid(const subject *of)
{
    const kt_finding *found = of->found;
    int64_t blocks = found->grid.blocks, at_once = found->grid.at_once;
    kt_words often = how_often(of, found->count, "launch", "launches");
    char *next = on_kernel(of, "stats", " --by shape,site");
    if (found->kind == KT_FOUND_SMALL_GRID)
        return (kt_finding_words){
            xasprintf("%s has a grid too small for the GPU.", of->kernel),
            xasprintf("%s for %s SMs, with nothing beside it: %s of %s",
                      kt_count_of(blocks, "block", "blocks").text, COUNT(found->grid.sms),
                      often.text, TIME(found->grid.mean_ns)),
            "split its work into more blocks, batch it, or run it beside other work", next};
    return (kt_finding_words){
        xasprintf("%s has a nearly empty last wave.", of->kernel),
        xasprintf(
            "the GPU holds %s of its %s blocks at once, which leaves %s for wave %s: %s of %s",
            COUNT(at_once), COUNT(blocks), COUNT(blocks % at_once), COUNT(blocks / at_once + 1),
            often.text, TIME(found->grid.mean_ns)),
        "size the problem or the tiles so that the blocks fill whole waves", next};
}

static kt_finding_words word_imbalance(const subject *of)
{
    const kt_finding *found = of->found;
    return (kt_finding_words){
        xasprintf("%s leaves the SMs unbalanced.", of->kernel),
        xasprintf("perfect balance would save %s, by %s of its blocks: %s of %s",
                  kt_percent(found->grid.unused).text,
                  kt_count_of(found->grid.captures, "capture", "captures").text,
                  how_often(of, found->count, "launch", "launches").text,
                  TIME(found->grid.mean_ns)),
        "reorder or resize its blocks; kerntape blocks says which would help",
        on_kernel(of, "blocks", "")};
}

static kt_finding_words word_exposure(const subject *of)
{
    const kt_finding *found = of->found;
    if (found->kind == KT_FOUND_COMMUNICATION)
        return (kt_finding_words){
            xstrdup("Communication is exposed: no other kernel runs beside it."),
            xasprintf("%s took %s, which takes in their waits for other ranks",
                      how_often(of, found->count, "NCCL kernel", "NCCL kernels").text,
                      TIME(found->time_ns)),
            "overlap it with compute, or send less; if another rank is late, mend that one first",
            concat("kerntape comms", of->tapes, NULL)};
    bool pageable = found->cause == KT_DUE_TO_PAGEABLE;
    return (kt_finding_words){
        xstrdup("Copies between the host and the GPU are exposed: no kernel runs beside them."),
        xasprintf("%s moved %s in %s, above all with %s memory",
                  how_often(of, found->count, "copy", "copies").text,
                  kt_bytes(found->bytes, false).text, TIME(found->time_ns),
                  pageable ? "pageable" : "pinned"),
        pageable ? "pin the host's memory, and copy on another stream, ahead of need"
                 : "copy on another stream, ahead of need, or keep the data on the GPU",
        command(of, "launches", " --table apis")};
}

static kt_finding_words word_slowdown(const subject *of)
{
    const kt_finding *found = of->found;
    char later[80];
    snprintf(later, sizeof later, " --step %" PRId64 "-%" PRId64, found->pace.step, of->gpu->steps);
    return (kt_finding_words){
        xasprintf("The job becomes slower at step %" PRId64 ", and stays so.", found->pace.step),
        xasprintf("the median step took %s before, and %s in the %s from there",
                  TIME(found->pace.before_ns), TIME(found->pace.after_ns),
                  kt_count_of(found->count, "step", "steps").text),
        "compare earlier and later steps, for larger inputs, other code or a slower GPU",
        command(of, "stats", later)};
}

kt_finding_words kt_word_finding(const kt_report *report, const kt_finding *found,
                                 const char *tapes)
{
    static kt_finding_words (*const wordings[])(const subject *) = {
        [KT_FOUND_LAUNCH_BOUND] = word_launch_bound,
        [KT_FOUND_HIDDEN_SYNC] = word_sync,
        [KT_FOUND_HOST_STALL] = word_stall,
        [KT_FOUND_ALLOCATOR_CHURN] = word_allocation,
        [KT_FOUND_ALLOCATION] = word_allocation,
        [KT_FOUND_LATE_COMPILATION] = word_loading,
        [KT_FOUND_SLOW_CALLS] = word_slow_calls,
        [KT_FOUND_THROTTLED] = word_throttling,
        [KT_FOUND_SLOW_BESIDE] = word_beside,
        [KT_FOUND_SMALL_GRID] = word_grid,
        [KT_FOUND_LAST_WAVE] = word_grid,
        [KT_FOUND_COMMUNICATION] = word_exposure,
        [KT_FOUND_TRANSFERS] = word_exposure,
        [KT_FOUND_SHARED_GPU] = word_sharing,
        [KT_FOUND_SLOWDOWN] = word_slowdown,
        [KT_FOUND_UNBALANCED] = word_imbalance,
    };
    const kt_judged_gpu *gpu = &report->gpus[found->worst_gpu];
    bool by_rank = report->gpu_count > 1 && gpu->rank >= 0;
    subject of = {found, gpu, tapes, short_name_of(found->kernel),
                  by_rank ? xasprintf(" --rank %" PRId64, gpu->rank) : xstrdup("")};
    kt_finding_words words = wordings[found->kind](&of);
    free(of.kernel);
    free(of.rank);
    return words;
}

void kt_finding_words_free(kt_finding_words *words)
{
    free(words->headline);
    free(words->evidence);
    free(words->next);
}

char *kt_word_no_finding(const kt_report *report)
{
    const kt_judged_gpu *gpu = &report->all;
    if (!report->gpu_count)
        return xstrdup("Cannot tell: no GPU was given work in the time to be judged.");
    for (size_t i = report->gpu_count; i--;)
        gpu = report->gpus[i].health == KT_UNTOLD ? &report->gpus[i] : gpu;
    int64_t judged_ns = gpu->periods_ns[KT_JUDGED_TIME], busy_ns = 0;
    for (kt_time_part part = 0; part < KT_TIME_LAUNCHING; part++)
        busy_ns = kt_plus(busy_ns, gpu->parts[part].ns[KT_LIKELY]);
    double whole_ns = (double)kt_greater(1, judged_ns);
    kt_words busy = kt_percent((double)busy_ns / whole_ns);
    if (gpu->health == KT_HEALTHY)
        return xasprintf("The job is healthy: the GPU is at work for %s of the time, and nothing "
                         "costly was found.",
                         busy.text);
    char *which = report->gpu_count > 1 ? kt_word_gpu(gpu) : NULL, *reason;
    int64_t unknown_ns = gpu->parts[KT_TIME_UNKNOWN].ns[KT_LIKELY];
    if (judged_ns < KT_LEAST_JUDGED_NS)
        reason = xasprintf("%s of work is too little to judge", TIME(judged_ns));
    else if (report->filter->kernel_count &&
             !kt_reaches_percent(judged_ns - busy_ns, judged_ns, KT_UNTOLD_PERCENT))
        reason = xstrdup("nothing costly was found, but only the chosen kernels were judged");
    else if (unknown_ns >= (judged_ns - busy_ns) / 2)
        reason = xasprintf("what the GPU did for %s of the time is unknown",
                           kt_percent((double)unknown_ns / whole_ns).text);
    else
        reason = xasprintf("the GPU is at work for only %s of the time, but for no one reason",
                           busy.text);
    reason = reconcat(reason, "Cannot tell", which ? " for " : "", which ? which : "", ": ", reason,
                      ".", NULL);
    free(which);
    return reason;
}

const char *kt_blind_spot_words(kt_blind_spot lack)
{
    static const char *const words[] = {
        [KT_LACKS_TIMINGS] = "how long kernels took (no launch was timed)",
        [KT_LACKS_CALLS] = "waits, allocations and loads from stalls (only launches were recorded)",
        [KT_LACKS_CPU_CLOCK] = "whether a thread ran or slept (no CPU time was recorded)",
        [KT_LACKS_READINGS] = "whether clocks were throttled (there is no reading of NVML)",
        [KT_LACKS_RECORDS] = "what happened where records are missing or recording was paused",
        [KT_LACKS_GRAPH_COMMUNICATION] = "communication from compute inside graphs",
    };
    return words[lack];
}

const char *kt_time_part_words(kt_time_part part)
{
#define WORDS(constant, name, words) words,
    static const char *const words[] = {KT_TIME_PARTS(WORDS)};
    return words[part];
}

char *kt_word_gpu(const kt_judged_gpu *gpu)
{
    if (gpu->rank >= 0)
        return xasprintf("rank %" PRId64, gpu->rank);
    return xasprintf("GPU %" PRId64 " of process %" PRId64, gpu->device, gpu->pid);
}

bool kt_is_estimate(const kt_bounded *time)
{
    return time->ns[KT_HIGH] - time->ns[KT_LOW] > time->ns[KT_LIKELY] / 100;
}
