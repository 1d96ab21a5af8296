/* What `doctor` has found. It lies in memory that the command shares with its children, who take
 * turns at it, so what one found before it hung or crashed is kept. */
#ifndef KT_TOOLS_DOCTOR_CHECKUP_H
#define KT_TOOLS_DOCTOR_CHECKUP_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Their words are printed in CSV, so they are permanent. Statuses go from worst to best. */
// clang-format off
#define KT_CHECKS(X) \
    X(RECORDER, "recorder") X(DRIVER, "driver") X(DEVICE, "device") X(FOLDER, "folder") \
    X(SETTINGS, "settings") X(PRELOADS, "preloads") X(LIBRARIES, "libraries") X(DOORS, "doors") \
    X(COUNTS, "counts") X(TIMES, "times") X(BIAS, "bias") X(COST, "cost")
#define KT_GRADES(X) \
    X(PROBLEM, "problem") X(WARNING, "warning") X(NOTE, "note") X(SKIPPED, "skipped") X(OK, "ok")
// clang-format on

#define KT_CHECK_CONSTANT(constant, word) KT_CHECK_##constant,
typedef enum { KT_CHECKS(KT_CHECK_CONSTANT) KT_CHECK_COUNT } kt_check;
#define KT_GRADE_CONSTANT(constant, word) KT_GRADE_##constant,
typedef enum { KT_GRADES(KT_GRADE_CONSTANT) KT_GRADE_COUNT } kt_grade;

typedef struct kt_diagnosis {
    kt_check check;
    kt_grade grade;
    char finding[PATH_MAX + 512];
    char remedy[256]; /* may be empty */
} kt_diagnosis;

/* X(name, unit). The self-test's kernels last `kernel_ns`, and the next two are what was read. */
// clang-format off
#define KT_VITAL_NUMBERS(X) \
    X(cuda_version, KT_ID) X(launches, KT_COUNT) X(recorded, KT_COUNT) \
    X(kernel_ns, KT_DURATION) X(idle_kernel_ns, KT_DURATION) X(backlog_kernel_ns, KT_DURATION) \
    X(idle_bias_ns, KT_DURATION) X(backlog_bias_ns, KT_DURATION) X(graph_bias_ns, KT_DURATION) \
    X(bias_error_ns, KT_DURATION) \
    X(launch_ns, KT_DURATION) X(untimed_cost_ns, KT_DURATION) X(timed_cost_ns, KT_DURATION)
// clang-format on

/* Unknown numbers are negative, and unknown texts empty. */
#define KT_VITAL_FIELD(name, unit) int64_t name;
typedef struct kt_vitals {
    char library[PATH_MAX], device[256], bracket[16];
    KT_VITAL_NUMBERS(KT_VITAL_FIELD)
} kt_vitals;

/* Of the self-test. A launch has one thread more than its part's number, since an old driver does
 * not tell the recorder a kernel's name. */
typedef enum {
    KT_PART_LINKED, /* the three doors */
    KT_PART_DLSYM,
    KT_PART_PROC_ADDRESS,
    KT_PART_GRAPH,
    KT_PART_IDLE, /* kernels of a known duration */
    KT_PART_BACKLOG,
    KT_PART_COST,
    KT_PART_COUNT
} kt_part;

enum { KT_MOST_DIAGNOSES = 64 };

typedef struct kt_checkup {
    int descriptor; /* of this memory; it survives an exec */
    size_t count;
    kt_diagnosis diagnoses[KT_MOST_DIAGNOSES];
    kt_vitals vitals;
    int64_t launched[KT_PART_COUNT]; /* outside pauses; of the graph, its replays */
    bool has_nccl;                   /* the recorder was built with its hooks */
    char doing[64];                  /* what the latest child was at */
    bool self_test_began;
    bool self_test_ran; /* to its end */
} kt_checkup;

/* NULL, with errno, if there is no such memory. */
kt_checkup *kt_checkup_new(void);

/* The one that a parent made; NULL if `descriptor` is not of one. */
kt_checkup *kt_checkup_inherit(int descriptor);

/* `remedy` may be NULL. A finding is kept once, and without room it replaces a mild one. */
__attribute__((format(printf, 5, 6))) void kt_diagnose(kt_checkup *checkup, kt_check check,
                                                       kt_grade grade, const char *remedy,
                                                       const char *format, ...);

/* KT_GRADE_COUNT if nothing has been said of it. */
kt_grade kt_checkup_worst(const kt_checkup *checkup, kt_check check);

void kt_checkup_free(kt_checkup *checkup);

/* A file in memory, for the same children. -1 with errno if there is none. */
int kt_memory_file(void);

#define KT_SET_TEXT(array, text) snprintf(array, sizeof(array), "%s", text)

#endif
