/* What is wrong with a job, if anything, and where did its time go? Each GPU of each tape is judged
 * by itself, and the results are added up. */
#ifndef KT_ANALYZE_REPORT_REPORT_H
#define KT_ANALYZE_REPORT_REPORT_H

#include "analyze/call_site.h"
#include "analyze/launches/host_call.h"
#include "analyze/report/parts.h"
#include "analyze/scan.h"
#include "analyze/steps/steps.h"

// clang-format off
#define KT_FINDING_KINDS(X) \
    X(LAUNCH_BOUND, "launch_bound") X(HIDDEN_SYNC, "hidden_sync") X(HOST_STALL, "host_stall") \
    X(ALLOCATOR_CHURN, "allocator_churn") X(ALLOCATION, "allocation") \
    X(LATE_COMPILATION, "late_compilation") X(SLOW_CALLS, "slow_calls") X(THROTTLED, "throttled") \
    X(SLOW_BESIDE, "slow_beside") X(SMALL_GRID, "small_grid") X(LAST_WAVE, "last_wave") \
    X(COMMUNICATION, "exposed_communication") X(TRANSFERS, "exposed_transfers") \
    X(SHARED_GPU, "shared_gpu") X(SLOWDOWN, "slowdown") X(UNBALANCED, "unbalanced_sms")
#define KT_FINDING_CAUSES(X) \
    X(UNSAID, NULL) X(RUNNING, "running") X(ASLEEP, "asleep") X(DESCHEDULED, "descheduled") \
    X(OTHER_THREAD, "other_thread") X(KERNEL, "kernel") X(COPY, "copy") X(PINNED, "pinned") \
    X(PAGEABLE, "pageable")
// clang-format on

#define KT_FOUND_CONSTANT(constant, word) KT_FOUND_##constant,
#define KT_DUE_TO_CONSTANT(constant, word) KT_DUE_TO_##constant,
typedef enum { KT_FINDING_KINDS(KT_FOUND_CONSTANT) } kt_finding_kind;
typedef enum { KT_FINDING_CAUSES(KT_DUE_TO_CONSTANT) } kt_finding_cause;

/* Those of different GPUs are one if the first four fields agree. All but `cost` and `gpus` are
 * then of the GPU where it has the greatest share. */
typedef struct kt_finding {
    kt_finding_kind kind;
    kt_finding_cause cause;
    const char *site;
    const kt_name *kernel;

    kt_bounded cost;
    int64_t gpus;
    size_t worst_gpu;
    double worst_share;

    int64_t count, time_ns;           /* of its calls, stalls or launches */
    int64_t other_sites;              /* that are counted in too */
    int64_t longest_ns, longest_step; /* the second is 0 if it is unknown */
    char api[64];
    union {
        struct {
            int64_t host_ns, gpu_ns; /* for one launch; `time_ns` is that in the call */
        } launch;
        struct {
            int64_t failures, frees, bytes;
        } churn;
        int64_t compiling_ns;
        struct {
            int64_t readings, reasons, mhz, top_mhz, temperature_c;
        } clocks;
        struct {
            int64_t alone_ns, beside_ns, alone_timed, beside_timed, bytes;
            const kt_name *rival; /* NULL for a copy */
        } beside;
        struct {
            int64_t blocks, sms, at_once, mean_ns, captures;
            double unused; /* of the SMs' time, in the captures */
        } grid;
        kt_pace_change pace;
        int64_t bytes;
    };
} kt_finding;

typedef enum { KT_HEALTHY, KT_UNTOLD, KT_TROUBLED } kt_health; /* the worse, the greater */

/* These add up to the wall time, from the start of the process to the end of its tape. */
typedef enum { KT_START_UP, KT_WARM_UP, KT_JUDGED_TIME, KT_ENDING, KT_PERIOD_COUNT } kt_period;

/* One GPU of one tape, or the sum of all. */
typedef struct kt_judged_gpu {
    char *host;
    int64_t pid, rank, device;
    kt_health health;
    kt_finding_kind first; /* if it is troubled */
    int64_t periods_ns[KT_PERIOD_COUNT];
    kt_bounded parts[KT_TIME_PART_COUNT];                /* of the judged time */
    int64_t steps, warm_up_steps, judged_steps, step_ns; /* the last is the median */
    int64_t slow_steps, period, slowest_step, slowest_ns;
    int64_t incomplete_steps; /* they hold a pause or a loss, and so have no known length */
    bool steady;              /* the judged time is that of the steady steps */
} kt_judged_gpu;

/* What some tape lacks. */
typedef enum {
    KT_LACKS_TIMINGS,
    KT_LACKS_CALLS,
    KT_LACKS_CPU_CLOCK,
    KT_LACKS_READINGS,
    KT_LACKS_RECORDS,
    KT_LACKS_GRAPH_COMMUNICATION,
    KT_BLIND_SPOT_COUNT
} kt_blind_spot;

typedef struct kt_report {
    kt_finding *findings; /* the costliest first */
    kt_judged_gpu *gpus;
    size_t finding_count, gpu_count;
    kt_judged_gpu all; /* its steps are those of the GPU with the slowest one */
    size_t slowest_gpu;
    bool lacks[KT_BLIND_SPOT_COUNT];
    const kt_filter *filter;

    /* Its own. */
    size_t finding_capacity, gpu_capacity;
    int64_t origin_ns;
    kt_call_sites *sites;
    struct kt_report_tape *tape;
} kt_report;

/* It applies `filter` itself, since all records bear on the rest. So the scan should filter by rank
 * alone. */
void kt_report_init(kt_report *report, const kt_filter *filter, int64_t origin_ns);
kt_analysis kt_report_analysis(kt_report *report);

/* Call it once, after the scan. The results last as long as `report` and the scan. */
void kt_report_finish(kt_report *report);

int64_t kt_wall_ns(const kt_judged_gpu *gpu);

void kt_report_free(kt_report *report);

#endif
