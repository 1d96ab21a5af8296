#include "record/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "record/hot.h"
#include "record/say.h"

#define DISABLE "KERNTAPE_DISABLE"
#define NVTX "KERNTAPE_NVTX"

kt_options kt_option;
KT_HOT_DATA int64_t kt_slow_ns;
static char start_directory[PATH_MAX];

/* Its place in a list such as "auto|all|off", or -1. */
static int choice(const char *text, const char *words)
{
    size_t length = strlen(text);
    for (int index = 0; *words; index++) {
        size_t word = strcspn(words, "|");
        if (word == length && strncasecmp(text, words, word) == 0)
            return index;
        words += word + (words[word] != 0);
    }
    return -1;
}

/* Returns what follows the number, or NULL. strtod would obey the job's locale. */
static const char *decimal(const char *text, double *value)
{
    double place = 0; /* of the next digit, once past the point */
    bool any = false;
    for (*value = 0; (*text >= '0' && *text <= '9') || (*text == '.' && place == 0); text++) {
        if (*text == '.') {
            place = 1;
            continue;
        }
        any = true;
        place /= 10;
        *value = place > 0 ? *value + place * (*text - '0') : *value * 10 + (*text - '0');
    }
    return any ? text + strspn(text, " ") : NULL;
}

static bool parse_dir(const char *text)
{
    bool relative = text[0] != '/' && start_directory[0];
    int length = snprintf(kt_option.dir, sizeof kt_option.dir, "%s%s%s",
                          relative ? start_directory : "", relative ? "/" : "", text);
    return length < (int)sizeof kt_option.dir;
}

static bool parse_timing(const char *text)
{
    int index = choice(text, "auto|all|off");
    kt_option.timing = (kt_timing_mode)index;
    return index >= 0;
}

static bool parse_budget(const char *text)
{
    double percent;
    const char *unit = decimal(text, &percent);
    kt_option.budget = percent / 100;
    return unit && strcmp(unit, "%") == 0 && percent >= 0.001 && percent <= 100;
}

static bool parse_bracket(const char *text)
{
    int index = choice(text, "auto|events|stamps");
    kt_option.bracket = (kt_bracket_mode)index;
    return index >= 0;
}

static bool parse_graphs(const char *text)
{
    int index = choice(text, "whole|kernels");
    kt_option.graph_kernels = index == 1;
    return index >= 0;
}

static bool parse_max_size(const char *text)
{
    double bytes;
    const char *unit = decimal(text, &bytes);
    int index = unit ? choice(unit, "|B|B|K|KB|KiB|M|MB|MiB|G|GB|GiB|T|TB|TiB") : -1;
    for (int power = index / 3; power > 0; power--)
        bytes *= 1024;
    if (index < 0 || bytes < 16 * 1024 || bytes > 1e18)
        return false;
    kt_option.max_bytes = (uint64_t)bytes;
    return true;
}

static bool parse_run_id(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || *at == '_'))
            return false;
    return snprintf(kt_option.run_id, sizeof kt_option.run_id, "%s", text) <
           (int)sizeof kt_option.run_id;
}

/* Odd for yes, even for no, -1 for neither. */
static int yes_or_no(const char *text)
{
    return choice(text, "0|1|no|yes|false|true|off|on");
}

static bool parse_switch(const char *text)
{
    return yes_or_no(text) >= 0;
}

static bool parse_stacks(const char *text)
{
    kt_option.stacks = yes_or_no(text) % 2 == 1;
    return parse_switch(text);
}

static bool parse_card(const char *text)
{
    kt_option.card = yes_or_no(text) % 2 == 1;
    return parse_switch(text);
}

/* After the timing: with that off, the job's streams get nothing of ours unless it asks. */
static bool parse_progress(const char *text)
{
    bool follows = choice(text, "auto") == 0;
    kt_option.progress = follows ? kt_option.timing != KT_TIMING_OFF : yes_or_no(text) % 2 == 1;
    return follows || parse_switch(text);
}

static bool parse_blocks(const char *text)
{
    kt_option.blocks = yes_or_no(text) % 2 == 1;
    return parse_switch(text);
}

static bool parse_time(const char *text, double least_ns, double most_ns, int64_t *time_ns)
{
    static const double unit_ns[] = {1, 1e3, 1e6, 1e9, 60e9, 60e9, 3600e9};
    double value;
    const char *unit = decimal(text, &value);
    int index = unit ? choice(unit, "ns|us|ms|s|m|min|h") : -1;
    if (index < 0 || value * unit_ns[index] < least_ns || value * unit_ns[index] > most_ns)
        return false;
    *time_ns = (int64_t)(value * unit_ns[index]);
    return true;
}

static bool parse_slow_call(const char *text)
{
    return parse_time(text, 5e3, 1e10, &kt_slow_ns);
}

static bool parse_stall(const char *text)
{
    kt_option.stall_ns = 0;
    return yes_or_no(text) % 2 == 0 || parse_time(text, 1e8, 1e16, &kt_option.stall_ns);
}

static struct {
    const char *name;
    const char *fallback;
    bool (*parse)(const char *text);
    const char *expected;
    const char *in_force;
    char *given; /* as it was read; NULL if it was not set */
} options[] = {
    {"KERNTAPE_DIR", "kerntape-out", parse_dir, "a path that the system can open", NULL, NULL},
    {"KERNTAPE_TIMING", "auto", parse_timing, "auto, all or off", NULL, NULL},
    {"KERNTAPE_BUDGET", "0.4%", parse_budget, "a percentage from 0.001% to 100%", NULL, NULL},
    {"KERNTAPE_BRACKET", "auto", parse_bracket, "auto, events or stamps", NULL, NULL},
    {"KERNTAPE_GRAPHS", "kernels", parse_graphs, "kernels or whole", NULL, NULL},
    {"KERNTAPE_SLOW_CALL", "50us", parse_slow_call, "a time from 5us to 10s", NULL, NULL},
    {"KERNTAPE_STACKS", "on", parse_stacks, "on or off", NULL, NULL},
    {NVTX, "on", parse_switch, "on or off", NULL, NULL},
    {"KERNTAPE_NVML", "on", parse_card, "on or off", NULL, NULL},
    {"KERNTAPE_PROGRESS", "auto", parse_progress, "auto, on or off", NULL, NULL},
    {"KERNTAPE_BLOCKS", "on", parse_blocks, "on or off", NULL, NULL},
    {"KERNTAPE_STALL", "120s", parse_stall, "off, or a time of 100ms or more", NULL, NULL},
    {"KERNTAPE_MAX_SIZE", "1G", parse_max_size, "a size of 16K or more, such as 256M", NULL, NULL},
    {"KERNTAPE_RUN_ID", "", parse_run_id, "up to 32 letters, digits and underscores", NULL, NULL},
    {DISABLE, "0", parse_switch, "0 or 1", NULL, NULL},
};
enum { OPTION_COUNT = sizeof options / sizeof options[0] };

void kt_options_remember_directory(void)
{
    if (!getcwd(start_directory, sizeof start_directory))
        start_directory[0] = 0;
}

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

static void read_cudas(void)
{
    long connections = number_in("CUDA_DEVICE_MAX_CONNECTIONS");
    kt_option.connections = connections > 0 && connections < KT_USUAL_CONNECTIONS
                                ? (int)connections
                                : KT_USUAL_CONNECTIONS;
    /* ncu sets the second for its target, and would profile our kernels with the job's. */
    kt_option.launches_block =
        number_in("CUDA_LAUNCH_BLOCKING") != 0 || getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
}

void kt_options_read(void)
{
    read_cudas();
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const char *text = getenv(options[i].name);
        free(options[i].given);
        options[i].given = text ? strdup(text) : NULL;
        if (text && text[0] && options[i].parse(text)) {
            options[i].in_force = options[i].given ? options[i].given : "";
            continue;
        }
        if (text && text[0])
            kt_warn("%s is \"%.200s\", which is not %s; using \"%s\"", options[i].name, text,
                    options[i].expected, options[i].fallback);
        options[i].parse(options[i].fallback);
        options[i].in_force = options[i].fallback;
    }
}

bool kt_options_have_changed(void)
{
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const char *text = getenv(options[i].name);
        if (strcmp(text ? text : "", options[i].given ? options[i].given : "") != 0)
            return true;
    }
    return false;
}

bool kt_options_describe(size_t index, const char **name, const char **value)
{
    if (index >= OPTION_COUNT)
        return false;
    *name = options[index].name;
    *value = options[index].in_force;
    return true;
}

bool kt_options_disabled(void)
{
    const char *text = getenv(DISABLE);
    return text && yes_or_no(text) % 2 == 1;
}

bool kt_options_want_nvtx(void)
{
    const char *text = getenv(NVTX);
    return !kt_options_disabled() && !(text && yes_or_no(text) % 2 == 0);
}
