/* The simulator's environment variables: read at the first driver call, and constant after it. */
#ifndef SIM_SETTINGS_H
#define SIM_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#define SIM_MAX_DEVICES 16

extern struct sim_settings {
    int64_t devices;
    int64_t mig;
    int64_t driver_version;
    int64_t drift_ppm;
    int64_t launch_ns;
    int64_t load_ns;
    int64_t allocation_ns;
    int64_t gap_ns;
    int64_t graph_gap_ns;
    int64_t compute_capability;
    int64_t launch_blocking;
    const char *faults, *fault_log;
    const char *log;
} sim_settings;

void sim_settings_read(void);

bool sim_parse_integer(const char *text, int64_t *value);

/* A whole number of ns, us, ms or s; ns if there is no unit. */
bool sim_parse_duration(const char *text, int64_t *value_ns);

#endif
