/* What a subcommand is, and what the command line asks of it. */
#ifndef KT_TOOLS_COMMAND_H
#define KT_TOOLS_COMMAND_H

#include "analyze/stats.h"
#include "output/writer.h"

/* Each is defined in the file of its name. */
#define KT_COMMANDS(X) X(run) X(stats) X(info) X(dump) X(ctl)

typedef enum kt_flag_group {
    KT_FLAGS_READ = 1 << 0, /* the filters and the format */
    KT_FLAGS_STATS = 1 << 1,
    KT_FLAGS_RUN = 1 << 2,
    KT_FLAGS_CTL = 1 << 3,
} kt_flag_group;

/* Zeros are the defaults. */
typedef struct kt_request {
    char **operands; /* ends with NULL: tapes and folders, or the job's command line */
    size_t operand_count;
    bool help;
    kt_filter filter;
    char *filter_words; /* the filters as a shell would need them again, or NULL */
    kt_format format;
    kt_stats_options stats;
    size_t top; /* 0 if it was not given */
    const char *folder;
    const char *timing;
    bool has_duration;
    int64_t duration_ns;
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
