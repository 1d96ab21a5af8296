#include "settings.h"

#include "entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOUR_NS INT64_C(3600000000000)

struct sim_settings sim_settings;

static const struct setting {
    const char *variable;
    int64_t *value;
    bool (*parse)(const char *text, int64_t *value);
    int64_t fallback, least, most;
} settings[] = {
    {"KERNTAPE_SIM_DEVICES", &sim_settings.devices, sim_parse_integer, 1, 0, SIM_MAX_DEVICES},
    {"KERNTAPE_SIM_MIG", &sim_settings.mig, sim_parse_integer, 0, 0, 1},
    {"KERNTAPE_SIM_DRIVER_VERSION", &sim_settings.driver_version, sim_parse_integer, 13000, 11000,
     99990},
    {"KERNTAPE_SIM_DRIFT_PPM", &sim_settings.drift_ppm, sim_parse_integer, 0, -500000, 500000},
    {"KERNTAPE_SIM_LAUNCH_TIME", &sim_settings.launch_ns, sim_parse_duration, 1500, 0, HOUR_NS},
    {"KERNTAPE_SIM_LOAD_TIME", &sim_settings.load_ns, sim_parse_duration, 0, 0, HOUR_NS},
    {"KERNTAPE_SIM_ALLOCATION_TIME", &sim_settings.allocation_ns, sim_parse_duration, 0, 0,
     HOUR_NS},
    {"KERNTAPE_SIM_GRAPH_GAP_TIME", &sim_settings.graph_gap_ns, sim_parse_duration, 0, 0, HOUR_NS},
    {"KERNTAPE_SIM_GAP_TIME", &sim_settings.gap_ns, sim_parse_duration, 0, 0, HOUR_NS},
    {"KERNTAPE_SIM_COMPUTE_CAPABILITY", &sim_settings.compute_capability, sim_parse_integer, 90, 50,
     999},
    {"CUDA_LAUNCH_BLOCKING", &sim_settings.launch_blocking, sim_parse_integer, 0, 0, 1},
};

bool sim_parse_integer(const char *text, int64_t *value)
{
    char *end;
    *value = strtoll(text, &end, 10);
    return end != text && *end == '\0';
}

bool sim_parse_duration(const char *text, int64_t *value_ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"", 1}, {"ns", 1}, {"us", 1000}, {"ms", 1000000}, {"s", 1000000000}};
    char *unit;
    int64_t count = strtoll(text, &unit, 10);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (unit != text && count >= 0 && strcmp(unit, units[i].name) == 0)
            return !__builtin_mul_overflow(count, units[i].ns, value_ns);
    return false;
}

void sim_settings_read(void)
{
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        const struct setting *setting = &settings[i];
        const char *text = getenv(setting->variable);
        int64_t value = setting->fallback;
        if (text && *text &&
            (!setting->parse(text, &value) || value < setting->least || value > setting->most))
            sim_abort("%s=%s: expected %s from %" PRId64 " to %" PRId64, setting->variable, text,
                      setting->parse == sim_parse_duration ? "a time such as 5us, in ns"
                                                           : "a number",
                      setting->least, setting->most);
        *setting->value = value;
    }
    sim_settings.faults = getenv("KERNTAPE_SIM_FAULTS");
    sim_settings.fault_log = getenv("KERNTAPE_SIM_FAULT_LOG");
    sim_settings.log = getenv("KERNTAPE_SIM_LOG");
}
