/* Holds the self-test's tape against what the self-test did. */
#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "checks.h"
#include "output/units.h"

#define REPORT_IT "try again without other preloads; if that fails too, report it with this output"
#define IDLE_GPU "run doctor again when the GPU and the host are idle"

/* A kernel takes a microsecond or two to start and to end, and an older GPU's clock ticks once in
 * one. */
enum { TOLERANCE_NS = 5000 };

static const char *const door_names[] = {[KT_PART_LINKED] = "linked symbols",
                                         [KT_PART_DLSYM] = "dlsym",
                                         [KT_PART_PROC_ADDRESS] = "cuGetProcAddress"};

/* What to make of the recorder's notes: the first that fits, by a part of its text. */
static const struct {
    const char *part;
    kt_check check;
    kt_grade grade;
    const char *remedy;
} hints[] = {
    {"libunwind", KT_CHECK_LIBRARIES, KT_GRADE_NOTE, "install libunwind8 where the job runs"},
    {"NVML", KT_CHECK_LIBRARIES, KT_GRADE_NOTE,
     "it comes with the driver; a container needs utility in NVIDIA_DRIVER_CAPABILITIES"},
    {"NVTX's headers", KT_CHECK_LIBRARIES, KT_GRADE_NOTE, "build with tools/quickstart"},
    {"NVTX", KT_CHECK_PRELOADS, KT_GRADE_WARNING, "unset it, unless that tool is to have them"},
    {"driver of CUDA", KT_CHECK_DRIVER, KT_GRADE_WARNING, "install NVIDIA's driver 550 or later"},
    {"driver newer", KT_CHECK_DRIVER, KT_GRADE_WARNING, "install a newer kerntape"},
    {"CUDA_LAUNCH_BLOCKING", KT_CHECK_TIMES, KT_GRADE_WARNING,
     "unset CUDA_LAUNCH_BLOCKING, and run outside ncu"},
    {"has no GPU times", KT_CHECK_TIMES, KT_GRADE_WARNING,
     "set CUDA_DEVICE_MAX_CONNECTIONS above 1, or KERNTAPE_BRACKET=events"},
    {"own kernels", KT_CHECK_TIMES, KT_GRADE_WARNING, REPORT_IT},
    {"gates kept", KT_CHECK_TIMES, KT_GRADE_WARNING, IDLE_GPU},
    {"", KT_CHECK_RECORDER, KT_GRADE_NOTE, NULL},
};

static void relay(kt_checkup *checkup, const kt_rehearsal *full)
{
    for (size_t i = 0; i < full->tape.note_count; i++) {
        size_t hint = 0;
        while (!strstr(full->tape.notes[i], hints[hint].part))
            hint++;
        kt_diagnose(checkup, hints[hint].check, hints[hint].grade, hints[hint].remedy, "%s",
                    full->tape.notes[i]);
    }
    for (size_t i = 0; i < full->warning_count; i++)
        if (strncmp(full->warnings[i], KT_VARIABLE_PREFIX, strlen(KT_VARIABLE_PREFIX)) != 0)
            kt_diagnose(checkup, KT_CHECK_RECORDER, KT_GRADE_WARNING, NULL, "%s",
                        full->warnings[i]);
}

static void judge_recorder(kt_checkup *checkup, const kt_rehearsal *full)
{
    const char *library = checkup->vitals.library;
    const char *version = full->tape.facts ? full->tape.facts->recorder_version : KT_VERSION;
    const char *excuse = full->last_words ? full->last_words : full->trial.mishap;
    bool was_tried = checkup->self_test_began || full->trial.mishap;
    if (strcmp(version, KT_VERSION) != 0)
        kt_diagnose(checkup, KT_CHECK_RECORDER, KT_GRADE_WARNING,
                    "take it out of LD_PRELOAD, or use its own kerntape",
                    "%s is of version %s, and this command of " KT_VERSION, library, version);
    else if (*library)
        kt_diagnose(checkup, KT_CHECK_RECORDER, KT_GRADE_OK, NULL, "%s", library);
    else if (was_tried && kt_checkup_worst(checkup, KT_CHECK_RECORDER) != KT_GRADE_PROBLEM)
        kt_diagnose(checkup, KT_CHECK_RECORDER, KT_GRADE_PROBLEM,
                    "install a kerntape that was built for this system, on a file system that "
                    "lets programs run",
                    "it was not loaded into the self-test%s%s", excuse ? ": " : "",
                    excuse ? excuse : "");
}

static void judge_ending(kt_checkup *checkup, const kt_rehearsal *full)
{
    if (!full->trial.mishap || !checkup->self_test_began)
        return;
    const char *words = full->last_words;
    if (full->trial.timed_out)
        kt_diagnose(checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM,
                    "see whether nvidia-smi answers, and look for Xid errors in dmesg; if the "
                    "driver is only slow, raise --timeout",
                    "the self-test %s", full->trial.mishap);
    else
        kt_diagnose(checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM, REPORT_IT, "the self-test %s%s%s",
                    full->trial.mishap, words ? ": " : "", words ? words : "");
}

static void judge_doors(kt_checkup *checkup, const kt_readback *tape)
{
    char *open = NULL;
    for (kt_part door = 0; door < ARRAY_SIZE(door_names); door++) {
        int64_t launched = checkup->launched[door], recorded = tape->recorded[door];
        if (!launched)
            kt_diagnose(checkup, KT_CHECK_DOORS, KT_GRADE_SKIPPED, NULL,
                        "this build of the command cannot try %s", door_names[door]);
        else if (recorded == launched)
            kt_list_add(&open, door_names[door]);
        else
            kt_diagnose(checkup, KT_CHECK_DOORS, KT_GRADE_PROBLEM,
                        "put the recorder first in LD_PRELOAD, or take the other preloads out",
                        "%s launches by %s gave %s", kt_count(launched).text, door_names[door],
                        kt_count_of(recorded, "record", "records").text);
    }
    if (open)
        kt_diagnose(checkup, KT_CHECK_DOORS, KT_GRADE_OK, NULL, "launches are seen by %s", open);
    free(open);
}

static void judge_counts(kt_checkup *checkup, const kt_readback *tape)
{
    kt_vitals *vitals = &checkup->vitals;
    bool equal = true;
    vitals->launches = vitals->recorded = 0;
    for (kt_part part = 0; part < KT_PART_COUNT; part++) {
        vitals->launches += checkup->launched[part];
        vitals->recorded += tape->recorded[part];
        equal &= checkup->launched[part] == tape->recorded[part];
    }
    const char *trouble = tape->trouble         ? tape->trouble
                          : !tape->facts        ? "there is no tape"
                          : tape->facts->closed ? NULL
                                                : "the tape was not closed";
    if (equal && !trouble)
        kt_diagnose(checkup, KT_CHECK_COUNTS, KT_GRADE_OK, NULL,
                    "the tape has all %s launches of the self-test, with those of a graph",
                    kt_count(vitals->launches).text);
    else
        kt_diagnose(checkup, KT_CHECK_COUNTS, KT_GRADE_PROBLEM, REPORT_IT,
                    "the self-test's %s launches gave %s%s%s", kt_count(vitals->launches).text,
                    kt_count_of(vitals->recorded, "record", "records").text, trouble ? ": " : "",
                    trouble ? trouble : "");
}

/* The median, or -1 if most have no time that can be trusted. */
static int64_t reading_ns(const kt_checkup *checkup, kt_readback *tape, kt_part part)
{
    kt_crowd *times = &tape->gpu_ns[part];
    return 2 * (int64_t)times->count >= checkup->launched[part] ? kt_round(kt_crowd_median(times))
                                                                : -1;
}

static void judge_times(kt_checkup *checkup, kt_readback *tape)
{
    kt_vitals *vitals = &checkup->vitals;
    vitals->idle_kernel_ns = reading_ns(checkup, tape, KT_PART_IDLE);
    vitals->backlog_kernel_ns = reading_ns(checkup, tape, KT_PART_BACKLOG);
    if (vitals->idle_kernel_ns < 0 || vitals->backlog_kernel_ns < 0) {
        size_t timed = tape->gpu_ns[KT_PART_IDLE].count + tape->gpu_ns[KT_PART_BACKLOG].count;
        if (kt_checkup_worst(checkup, KT_CHECK_TIMES) > KT_GRADE_WARNING) /* no note says why */
            kt_diagnose(
                checkup, KT_CHECK_TIMES, KT_GRADE_WARNING, IDLE_GPU,
                "only %zu of %s kernels got a GPU time that can be trusted", timed,
                kt_count(checkup->launched[KT_PART_IDLE] + checkup->launched[KT_PART_BACKLOG])
                    .text);
        return;
    }
    bool near = llabs(vitals->idle_kernel_ns - vitals->kernel_ns) <= TOLERANCE_NS &&
                llabs(vitals->backlog_kernel_ns - vitals->kernel_ns) <= TOLERANCE_NS;
    kt_diagnose(checkup, KT_CHECK_TIMES, near ? KT_GRADE_OK : KT_GRADE_WARNING,
                near ? NULL : IDLE_GPU,
                "kernels of %s read %.1f µs on an idle stream, and %.1f µs behind a backlog",
                kt_duration(vitals->kernel_ns, false).text, (double)vitals->idle_kernel_ns / 1000,
                (double)vitals->backlog_kernel_ns / 1000);
}

/* Such as "2.40 µs", and `otherwise` if it is unknown. */
static kt_words duration_or(int64_t ns, const char *otherwise)
{
    kt_words words;
    KT_SET_TEXT(words.text, ns < 0 ? otherwise : kt_duration(ns, false).text);
    return words;
}

static void tell_bias(kt_checkup *checkup, const kerntape_tape *tape)
{
    const kerntape_device *device = tape->device_count ? tape->devices[0] : NULL;
    if (!device || !*device->bracket) {
        kt_diagnose(checkup, KT_CHECK_BIAS, KT_GRADE_SKIPPED, NULL, "no bracket was calibrated");
        return;
    }
    kt_vitals *vitals = &checkup->vitals;
    KT_SET_TEXT(vitals->bracket, device->bracket);
    vitals->idle_bias_ns = device->idle_bias_ns;
    vitals->backlog_bias_ns = device->backlog_bias_ns;
    vitals->graph_bias_ns = device->graph_bias_ns;
    vitals->bias_error_ns = device->bias_error_ns;
    kt_diagnose(checkup, KT_CHECK_BIAS, KT_GRADE_OK, NULL,
                "%s add %s on an idle stream, %s behind a backlog and %s in a graph; that is taken "
                "off, to within %s",
                device->bracket, duration_or(device->idle_bias_ns, "an unknown time").text,
                duration_or(device->backlog_bias_ns, "an unknown time").text,
                duration_or(device->graph_bias_ns, "an unknown time").text,
                duration_or(device->bias_error_ns, "an unknown time").text);
}

static void tell_cost(kt_checkup *checkup, const kt_readback *tape)
{
    kt_vitals *vitals = &checkup->vitals;
    char *words = xasprintf("a launch takes the host %s; recording it adds %s",
                            kt_duration(vitals->launch_ns, false).text,
                            duration_or(vitals->untimed_cost_ns, "too little to measure").text);
    if (!tape->gpu_ns[KT_PART_COST].count)
        vitals->timed_cost_ns = -1; /* none was timed in the usual way */
    if (vitals->timed_cost_ns >= 0)
        kt_append(&words, ", or %s if it is timed", kt_duration(vitals->timed_cost_ns, false).text);
    kt_diagnose(checkup, KT_CHECK_COST, KT_GRADE_OK, NULL, "%s", words);
    free(words);
}

void kt_check_recording(kt_checkup *checkup, kt_rehearsal *full)
{
    judge_recorder(checkup, full);
    judge_ending(checkup, full);
    relay(checkup, full);
    bool whole = checkup->self_test_ran && !full->trial.mishap && *checkup->vitals.library;
    if (whole && (full->tape.facts || !full->warning_count))
        judge_doors(checkup, &full->tape);
    if (whole)
        judge_counts(checkup, &full->tape);
    if (whole && full->tape.facts && full->tape.recorded[KT_PART_COST]) {
        judge_times(checkup, &full->tape);
        tell_bias(checkup, full->tape.facts);
        tell_cost(checkup, &full->tape);
    } else {
        /* They were of launches that nothing recorded. */
        checkup->vitals.untimed_cost_ns = checkup->vitals.timed_cost_ns = -1;
    }
}
