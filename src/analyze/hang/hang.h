/* Whether a job hangs, and which ranks are at fault. It reads only the ends of the tapes, and keeps
 * nothing between calls. docs/hang.md gives the rules. */
#ifndef KT_ANALYZE_HANG_HANG_H
#define KT_ANALYZE_HANG_HANG_H

#include "analyze/hang/witness.h"
#include "analyze/names.h"

#define KT_HANG_STALL_NS 5000000000
#define KT_HANG_BUSY_NS 2000000000 /* a rank that did something so lately is still working */

/* Of two findings with as many victims, the earlier here comes first. */
#define KT_HANG_VERDICTS(X)                     \
    X(SKIPPED, "skipped")                       \
    X(OPERATION_MISMATCH, "operation_mismatch") \
    X(SIZE_MISMATCH, "size_mismatch")           \
    X(ORDER_MISMATCH, "order_mismatch")         \
    X(FAULT, "fault")                           \
    X(DIED, "died")                             \
    X(EXITED, "exited")                         \
    X(KERNEL_STUCK, "kernel_stuck")             \
    X(CALL_STUCK, "call_stuck")                 \
    X(NEVER_ENTERED, "never_entered")           \
    X(NO_TAPE, "no_tape")                       \
    X(ALL_ENTERED, "all_entered")               \
    X(CANNOT_TELL, "cannot_tell")
#define KT_HANG_CONSTANT(constant, word) KT_HANG_##constant,
typedef enum { KT_HANG_NO_VERDICT, KT_HANG_VERDICTS(KT_HANG_CONSTANT) } kt_hang_verdict;

typedef enum { KT_HANG_POSSIBLE, KT_HANG_LIKELY, KT_HANG_CERTAIN } kt_hang_certainty;

typedef enum {
    KT_OUTCOME_NO_HANG,
    KT_OUTCOME_CANNOT_TELL,
    KT_OUTCOME_FAILURE, /* a fault, a mismatch or a death, for which nothing has waited long */
    KT_OUTCOME_HANG,
} kt_hang_outcome;

/* A launch or another call. Its texts are NULL where they are not known. */
typedef struct kt_hang_deed {
    const char *name; /* the kernel's, or else the call's */
    bool is_launch;
    const char *site;
    enum { KT_SITE_OWN, KT_SITE_SAME_KERNEL, KT_SITE_EARLIER } site_basis;
    int64_t launch_id, stream, at_ns;
    int64_t count; /* of a suspect: its kernel's launches that may be unfinished */
} kt_hang_deed;

enum { KT_HANG_SUSPECTS = 16 };

typedef struct kt_hang_finding {
    kt_hang_verdict verdict;
    kt_hang_certainty certainty;
    const kt_witness *witness; /* NULL without a tape, or if it is about several ranks */
    int64_t rank;
    const kt_op *awaited;     /* as the others called it; may be NULL */
    const char *awaited_in;   /* or else the NCCL call that they are in; may be NULL */
    const kt_op *own;         /* what it called in its place, or is in; may be NULL */
    bool called;              /* it did call `awaited`, and its GPU has not reached it */
    bool in_cycle;            /* those that wait for it are those that it waits for */
    int64_t skipped_at;       /* the number that the call which it left out has on the others */
    const kt_op *skipped;     /* that call, if it was kept */
    const kt_witness **group; /* the ranks that a finding about several is about */
    size_t group_count;
    const kt_witness **victims; /* that wait for it, directly or not */
    size_t victim_count;
    int64_t waited_ns;  /* the longest of theirs; without any, its own */
    int64_t overdue_ns; /* by which its tape ends before theirs, if clocks may explain that; or 0 */
    bool marks_would_tell; /* more than the tapes do */

    kt_hang_deed last, last_finished;
    char *range;                             /* the NVTX ranges round `last`, or NULL */
    kt_hang_deed suspects[KT_HANG_SUSPECTS]; /* a kernel each, oldest first */
    size_t suspect_count;
    int64_t suspect_launches; /* of all kernels; unknown if they were not looked for */
} kt_hang_finding;

typedef struct kt_hang_options {
    int64_t stall_ns; /* so long without progress is a hang */
    int64_t until_ns; /* the moment to judge, or KT_NEVER_NS for the tapes' ends */
    int64_t now_ns;
} kt_hang_options;

typedef struct kt_hang {
    kt_hang_options options;
    kt_hang_outcome outcome;
    kt_hang_finding *findings; /* the gravest first */
    size_t finding_count, finding_capacity;
    kt_process *processes; /* one for each tape */
    size_t process_count;
    kt_witness **witnesses; /* of the intact ones, without copies, by rank */
    size_t witness_count;
    int64_t *missing_ranks; /* that have no tape, or a blind one */
    size_t missing_count;
    int64_t end_ns; /* of the newest tape */
    bool live;      /* which is not closed, and was written just now */
    /* Also when nothing hangs. Each may be NULL. */
    const kt_witness *longest_waiter, *first_to_end;
    const kt_witness *spared;  /* stalled ranks wait for it, and it is too early to blame it */
    bool spared_works;         /* or else it may as well be stuck or dead */
    const kt_witness *unheard; /* whose detail begins too late to show that nothing hangs */

    /* Its own. */
    kt_stretch *stretches;
    struct kt_communicator_view *communicators;
    struct kt_channel *channels;
    kt_filter no_filter;
    kt_names names;
    struct kt_call_sites *sites;
} kt_hang;

/* The paths' texts, of one attempt's tapes, must outlast the answer. It uses up to 65 cores. */
kt_hang *kt_hang_examine(char *const *paths, size_t path_count, kt_hang_options options);

void kt_hang_free(kt_hang *hang);

/* The id of the job that was judged; may be empty. */
const char *kt_hang_job(const kt_hang *hang);

const char *kt_hang_verdict_name(kt_hang_verdict verdict);
const char *kt_hang_certainty_name(kt_hang_certainty certainty);
const char *kt_hang_outcome_name(kt_hang_outcome outcome);

#endif
