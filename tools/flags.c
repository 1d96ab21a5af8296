#include "flags.h"

#include "analyze/hang/hang.h"
#include "analyze/memory.h"
#include "messages.h"
#include "output/escape.h"
#include "values.h"

/* Choices are written " one two three". */
#define CHOICE(constant, word) " " word
#define FORMATS KT_FORMATS(CHOICE)
#define EXPORTS KT_EXPORTS(CHOICE)
#define SPLITS KT_STATS_SPLITS(CHOICE)
#define ORDERS KT_STATS_ORDERS(CHOICE)
#define TABLES KT_LAUNCH_TABLES(CHOICE)
#define BLOCK_TABLES KT_BLOCK_TABLES(CHOICE)
#define TIMINGS " auto all off"

#define RANGES "numbers and ranges, such as 0,2-5"
#define DURATION "a duration with its unit (ns, us, ms, s, m or h), such as 1.5s"

static bool set_kernel(kt_request *request, const char *value)
{
    kt_filter_add_kernel(&request->filter, value);
    return *value;
}

static bool set_rank(kt_request *request, const char *value)
{
    return kt_parse_ranges(&request->filter.ranks, value);
}

static bool set_stream(kt_request *request, const char *value)
{
    return kt_parse_ranges(&request->filter.streams, value);
}

static bool set_device(kt_request *request, const char *value)
{
    return kt_parse_ranges(&request->filter.devices, value);
}

static bool set_from(kt_request *request, const char *value)
{
    bool good = kt_parse_duration(&request->filter.from_ns, value);
    /* From 0 also keeps calls that began just before the recording. */
    request->filter.has_from = request->filter.from_ns > 0;
    return good;
}

static bool set_to(kt_request *request, const char *value)
{
    return request->filter.has_to = kt_parse_duration(&request->filter.to_ns, value);
}

static bool set_attempt(kt_request *request, const char *value)
{
    request->has_attempt = true;
    request->attempt = strcmp(value, "last") == 0 ? KT_LAST_ATTEMPT : KT_ALL_ATTEMPTS;
    return kt_choose(" last all", value) >= 0 || kt_parse_positive(&request->attempt, value);
}

static bool set_format(kt_request *request, const char *value)
{
    int place = kt_choose(FORMATS, value);
    request->format = (kt_format)place;
    return place >= 0;
}

static bool set_page_format(kt_request *request, const char *value)
{
    int place = kt_choose(FORMATS " html", value);
    request->format = (kt_format)place;
    return place >= 0;
}

static bool set_export_format(kt_request *request, const char *value)
{
    return (request->export_format = (kt_export_format)(kt_choose(EXPORTS, value) + 1));
}

static bool set_file(kt_request *request, const char *value)
{
    request->output = value;
    return *value;
}

static bool set_clocks(kt_request *request, const char *value)
{
    request->own_clocks = strcmp(value, "own") == 0;
    return kt_choose(" aligned own", value) >= 0;
}

static bool set_step(kt_request *request, const char *value)
{
    return kt_parse_ranges(&request->filter.steps, value);
}

static bool set_step_range(kt_request *request, const char *value)
{
    request->filter.step_range = value;
    return *value;
}

static bool set_fail_over(kt_request *request, const char *value)
{
    char *unit;
    request->fail_over = strtod(value, &unit) / 100;
    return unit != value && unit == value + strspn(value, "0123456789.") && strcmp(unit, "%") == 0;
}

static bool set_stall(kt_request *request, const char *value)
{
    return kt_parse_duration(&request->stall_ns, value) && request->stall_ns > 0;
}

static bool set_fail_on(kt_request *request, const char *value)
{
    request->fail_on = strcmp(value, "hang") == 0 ? KT_OUTCOME_FAILURE : KT_OUTCOME_CANNOT_TELL;
    return kt_choose(" hang doubt", value) >= 0;
}

static bool set_failing_grades(kt_request *request, const char *value)
{
    return (request->failing_grades = (unsigned)(kt_choose(" problem warning", value) + 1));
}

static bool set_timeout(kt_request *request, const char *value)
{
    return kt_parse_duration(&request->limit_ns, value) && request->limit_ns > 0;
}

static bool set_by(kt_request *request, const char *value)
{
    for (;; value++) {
        size_t length = strcspn(value, ",");
        int place = kt_choose_part(SPLITS, value, length);
        if (place < 0 && kt_choose_part(" kernel", value, length) < 0) /* which rows always are */
            return false;
        if (place >= 0)
            request->stats.by[place] = true;
        if (!*(value += length))
            return true;
    }
}

static bool set_sort(kt_request *request, const char *value)
{
    /* A column's own name will do too. */
    const char *unit = strrchr(value, '_');
    size_t length = unit && strcmp(unit, "_ns") == 0 ? (size_t)(unit - value) : strlen(value);
    int place = kt_choose_part(ORDERS, value, length);
    request->stats.order = (kt_order)place;
    return place >= 0;
}

static bool set_top(kt_request *request, const char *value)
{
    int64_t rows = INT64_MAX;
    bool good = strcmp(value, "all") == 0 || kt_parse_positive(&rows, value);
    request->top = (size_t)rows;
    return good;
}

static bool set_table(kt_request *request, const char *value)
{
    int place = kt_choose(TABLES, value);
    request->table = (kt_launch_table)place;
    return request->has_table = place >= 0;
}

static bool set_block_table(kt_request *request, const char *value)
{
    int place = kt_choose(BLOCK_TABLES, value);
    request->block_table = (kt_block_table)place;
    return request->has_table = place >= 0;
}

static bool set_launch(kt_request *request, const char *value)
{
    return kt_parse_ranges(&request->launch_ids, value);
}

static bool set_output(kt_request *request, const char *value)
{
    request->folder = value;
    return *value;
}

static bool set_timing(kt_request *request, const char *value)
{
    request->timing = value;
    return kt_choose(TIMINGS, value) >= 0;
}

static bool set_duration(kt_request *request, const char *value)
{
    return request->has_duration = kt_parse_duration(&request->duration_ns, value);
}

static bool set_host(kt_request *request, const char *value)
{
    request->host = value;
    return *value;
}

static bool set_listen(kt_request *request, const char *value)
{
    request->listen = value;
    return *value;
}

static bool set_interval(kt_request *request, const char *value)
{
    return request->has_interval = kt_parse_duration(&request->interval_ns, value);
}

typedef struct flag {
    const char *name;
    const char *placeholder;
    bool (*set)(kt_request *request, const char *value);
    const char *help;
    const char *expected; /* completes "--flag takes" */
    unsigned group;
    char letter;
    bool filters;
} flag;

static const flag flags[] = {
    {"output", "DIR", set_output, "folder for the tapes; default $KERNTAPE_DIR or ./kerntape-out",
     "a folder", KT_FLAGS_RUN | KT_FLAGS_DOCTOR, .letter = 'o'},
    {"timing", "MODE", set_timing, "which launches get GPU times:" TIMINGS, "one of" TIMINGS,
     .group = KT_FLAGS_RUN},
    {"timeout", "TIME", set_timeout, "how long each test may take; default 60s", DURATION,
     .group = KT_FLAGS_DOCTOR},
    {"fail-on", "WHAT", set_failing_grades, "exit with status 1 on: problem, or warning as well",
     "problem or warning", .group = KT_FLAGS_DOCTOR},
    {"for", "TIME", set_duration, "how long all lasts; default 10s, and 0 ends it", DURATION,
     .group = KT_FLAGS_CTL},
    {"listen", "ADDR", set_listen, "serve /metrics over HTTP at [HOST:]PORT; HOST is 127.0.0.1",
     "[HOST:]PORT", .group = KT_FLAGS_METRICS},
    {"output", "FILE", set_file, "replace this file atomically, for node_exporter", "a file",
     KT_FLAGS_METRICS, .letter = 'o'},
    {"top", "N|all", set_top, "kernels of each rank that get series; default 10",
     "a number from 1, or all", .group = KT_FLAGS_METRICS},
    {"interval", "TIME", set_interval, "pause between readings; 0 reads once", DURATION,
     .group = KT_FLAGS_LIVE},
    {"stall", "TIME", set_stall, "a rank is stalled after so long without progress; default 10s",
     DURATION, .group = KT_FLAGS_LIVE},
    {"host", "NAME", set_host, "only this host's tapes, as on a shared file system", "a name",
     .group = KT_FLAGS_LIVE},
    {"by", "KEYS", set_by, "split rows by any of, with commas:" SPLITS,
     "any of these, with commas:" SPLITS, .group = KT_FLAGS_STATS},
    {"sort", "KEY", set_sort, "order of the rows:" ORDERS, "one of" ORDERS,
     .group = KT_FLAGS_STATS},
    {"table", "NAME", set_table, "only this table:" TABLES, "one of" TABLES,
     .group = KT_FLAGS_LAUNCHES},
    {"table", "NAME", set_block_table, "only this table:" BLOCK_TABLES, "one of" BLOCK_TABLES,
     .group = KT_FLAGS_BLOCKS},
    {"launch", "LIST", set_launch, "only the captures of these launch ids", RANGES, KT_FLAGS_BLOCKS,
     .filters = true},
    {"top", "N|all", set_top, "rows to show; default one screen of text, and all of CSV and JSON",
     "a number from 1, or all", .group = KT_FLAGS_TOP},
    {"fail-over", "PCT", set_fail_over,
     "exit with status 1 if B is slower by more than this, such as 5%", "a percentage, such as 5%",
     .group = KT_FLAGS_DIFF},
    {"stall", "TIME", set_stall, "how long without progress is a hang; default 5s", DURATION,
     .group = KT_FLAGS_HANG},
    {"fail-on", "WHAT", set_fail_on, "exit with status 1 on: hang (or a failure), or doubt as well",
     "hang or doubt", .group = KT_FLAGS_HANG},
    {"to", "TIME", set_to, "judge the job as it was TIME after the earliest tape began", DURATION,
     KT_FLAGS_HANG, .filters = true},
    {"output", "FILE", set_file, "the file, or Parquet's folder; its ending gives the format",
     "a file", KT_FLAGS_EXPORT, .letter = 'o'},
    {"clocks", "WHICH", set_clocks,
     "of a timeline's hosts: aligned by their collectives (default), or own", "aligned or own",
     .group = KT_FLAGS_EXPORT},
    /* Of flags with one name, a command has the first that fits. */
    {"format", "FORMAT", set_export_format, "one of" EXPORTS, "one of" EXPORTS,
     .group = KT_FLAGS_EXPORT},
    {"format", "FORMAT", set_page_format, "one of" FORMATS " html", "one of" FORMATS " html",
     .group = KT_FLAGS_HTML},
    {"format", "FORMAT", set_format, "one of" FORMATS, "one of" FORMATS,
     .group = KT_FLAGS_READ | KT_FLAGS_HANG | KT_FLAGS_FORMAT},
    {"kernel", "TEXT", set_kernel, "only names that contain TEXT; repeat it for any of several",
     "part of a name", KT_FLAGS_READ | KT_FLAGS_LIVE, .filters = true},
    {"rank", "LIST", set_rank, "only these ranks, such as 0,2-5", RANGES,
     KT_FLAGS_READ | KT_FLAGS_CTL | KT_FLAGS_LIVE, .filters = true},
    {"stream", "LIST", set_stream, "only these streams", RANGES, KT_FLAGS_READ, .filters = true},
    {"device", "LIST", set_device, "only these devices", RANGES, KT_FLAGS_READ, .filters = true},
    {"from", "TIME", set_from, "only calls from TIME after the earliest tape began, such as 1.5s",
     DURATION, KT_FLAGS_READ, .filters = true},
    {"to", "TIME", set_to, "only calls before TIME", DURATION, KT_FLAGS_READ, .filters = true},
    {"step", "LIST", set_step, "only these steps, as kerntape steps numbers them", RANGES,
     KT_FLAGS_READ, .filters = true},
    {"step-range", "NAME", set_step_range, "take NVTX ranges of this name as the steps", "a name",
     KT_FLAGS_READ | KT_FLAGS_LIVE, .filters = true},
    {"attempt", "WHICH", set_attempt, "only this attempt of a restarted job: 1, 2..., last or all",
     "a number from 1, last or all", KT_FLAGS_READ | KT_FLAGS_LAST_ATTEMPT, .filters = true},
};

/* Also finds a value that is part of the word, as in --top=5 and -oDIR. getopt_long is not used,
 * since it takes abbreviations, which each new flag would break in somebody's script. */
static const flag *find_flag(const kt_command *command, const char *word, const char **value)
{
    for (const flag *each = flags; each < flags + ARRAY_SIZE(flags); each++) {
        if (!(each->group & command->flag_groups))
            continue;
        if (each->letter && word[1] == each->letter) {
            *value = word[2] ? word + 2 : NULL;
            return each;
        }
        size_t length = strcspn(word + 2, "=");
        if (word[1] == '-' && length == strlen(each->name) &&
            !memcmp(word + 2, each->name, length)) {
            *value = word[2 + length] ? word + 3 + length : NULL;
            return each;
        }
    }
    return NULL;
}

static void remember_filter(kt_request *request, const flag *given, const char *value)
{
    char *quoted = kt_shell_quote(value), *before = request->filter_words;
    request->filter_words =
        reconcat(before, before ? before : "", " --", given->name, " ", quoted, NULL);
    free(quoted);
}

/* Takes one flag and its value off `words`. */
static bool take_flag(const kt_command *command, char ***words, kt_request *request)
{
    const char *word = *(*words)++, *value;
    const flag *given = find_flag(command, word, &value);
    if (!given) {
        kt_error("%s has no flag %s; see kerntape help %s", command->name, word, command->name);
        return false;
    }
    if (!value && !(value = *(*words)++)) {
        kt_error("--%s takes %s", given->name, given->expected);
        return false;
    }
    if (!given->set(request, value)) {
        kt_error("bad value \"%s\": --%s takes %s", value, given->name, given->expected);
        return false;
    }
    if (given->filters)
        remember_filter(request, given, value);
    return true;
}

bool kt_parse_flags(const kt_command *command, char **words, kt_request *request)
{
    request->fail_over = -1;
    if (command->flag_groups & KT_FLAGS_LAST_ATTEMPT)
        request->attempt = KT_LAST_ATTEMPT;
    request->operands = XCNEWVEC(char *, (size_t)countargv(words) + 1);
    for (bool flags_ended = false; *words;) {
        const char *word = *words;
        if (flags_ended || word[0] != '-' || !word[1]) {
            request->operands[request->operand_count++] = *words++;
            flags_ended |= (command->flag_groups & KT_FLAGS_RUN) != 0; /* the rest is the job's */
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
            words++;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return request->help = true;
        } else if (!take_flag(command, &words, request)) {
            return false;
        }
    }
    const kt_filter *filter = &request->filter;
    if (filter->has_to && filter->to_ns <= filter->from_ns) {
        kt_error("--to must be later than --from");
        return false;
    }
    return true;
}

void kt_print_flags(const kt_command *command)
{
    const flag *shown = NULL;
    for (const flag *each = flags; each < flags + ARRAY_SIZE(flags); each++) {
        if (!(each->group & command->flag_groups))
            continue;
        if (shown && strcmp(shown->name, each->name) == 0)
            continue;
        shown = each;
        int width = each->letter ? printf("  -%c, ", each->letter) : printf("  ");
        width += printf("--%s %s", each->name, each->placeholder);
        printf("%*s%s\n", 21 - width, "", each->help);
    }
}

void kt_request_free(kt_request *request)
{
    kt_filter_free(&request->filter);
    free(request->launch_ids.items);
    free(request->filter_words);
    free(request->operands);
}
