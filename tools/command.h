/* What a subcommand is, and what the command line asks of it. */
#ifndef KT_TOOLS_COMMAND_H
#define KT_TOOLS_COMMAND_H

#include "analyze/stats.h"
#include "output/block_tables.h"
#include "output/launch_tables.h"
#include "output/writer.h"

/* Each is defined in the file of its name. */
// clang-format off
#define KT_COMMANDS(X) \
    X(run) X(report) X(diff) X(steps) X(stats) X(launches) X(comms) X(ranks) X(hang) X(blocks) \
    X(top) X(metrics) X(export) X(info) X(dump) X(ctl) X(doctor)
// clang-format on

typedef enum kt_flag_group {
    KT_FLAGS_READ = 1 << 0, /* the filters and the format */
    KT_FLAGS_STATS = 1 << 1,
    KT_FLAGS_RUN = 1 << 2,
    KT_FLAGS_CTL = 1 << 3,
    KT_FLAGS_TOP = 1 << 4,
    KT_FLAGS_LAUNCHES = 1 << 5,
    KT_FLAGS_HTML = 1 << 6, /* widens --format */
    KT_FLAGS_DIFF = 1 << 7,
    KT_FLAGS_EXPORT = 1 << 8, /* replaces --format */
    KT_FLAGS_BLOCKS = 1 << 9,
    KT_FLAGS_DOCTOR = 1 << 10,
    KT_FLAGS_LIVE = 1 << 11, /* with those of the filters that apply to a running job */
    KT_FLAGS_METRICS = 1 << 12,
    KT_FLAGS_FORMAT = 1 << 13, /* without the other flags of reading */
    KT_FLAGS_HANG = 1 << 14,
    KT_FLAGS_LAST_ATTEMPT = 1 << 15, /* --attempt is last unless it is given */
} kt_flag_group;

enum { KT_ALL_ATTEMPTS = 0, KT_LAST_ATTEMPT = -1 };

#define KT_EXPORTS(X) \
    X(PERFETTO, "perfetto") X(SQLITE, "sqlite") X(FOLDED, "folded") X(PARQUET, "parquet")
#define KT_EXPORT_CONSTANT(constant, word) KT_EXPORT_##constant,
typedef enum { KT_EXPORT_UNSAID, KT_EXPORTS(KT_EXPORT_CONSTANT) } kt_export_format;

/* Zeros are the defaults, but for `fail_over`. */
typedef struct kt_request {
    char **operands; /* ends with NULL: tapes and folders, or the job's command line */
    size_t operand_count;
    bool help;
    kt_filter filter;
    char *filter_words; /* the filters as a shell would need them again, or NULL */
    bool has_attempt;
    int64_t attempt; /* from 1, or one of the two above */
    kt_format format;
    kt_stats_options stats;
    size_t top; /* 0 if it was not given */
    bool has_table;
    kt_launch_table table;
    kt_block_table block_table;
    kt_ranges launch_ids;
    kt_export_format export_format;
    bool own_clocks;    /* the hosts' are not to be aligned */
    const char *output; /* a file, or NULL */
    double fail_over;   /* a share; negative if it was not given */
    int64_t stall_ns;
    unsigned fail_on; /* the least kt_hang_outcome that fails, or 0 */
    const char *folder;
    const char *timing;
    bool has_duration;
    int64_t duration_ns;
    const char *host, *listen; /* may be NULL */
    bool has_interval;
    int64_t interval_ns;
    int64_t limit_ns;
    unsigned failing_grades; /* how many of the worst kt_grade fail */
} kt_request;

typedef struct kt_command {
    const char *name;
    const char *purpose;  /* a few words, for the list of commands */
    const char *examples; /* its help opens with them */
    const char *operands;
    const char *details;
    unsigned flag_groups;
    /* It reports what goes wrong with kt_error, from which main takes the exit status. */
    void (*perform)(const kt_request *request);
} kt_command;

#define KT_DECLARE_COMMAND(name) extern const kt_command kt_command_##name;
KT_COMMANDS(KT_DECLARE_COMMAND)

#endif
