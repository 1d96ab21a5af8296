/* The log of kernels that ran, which tests take as the truth. Call with the lock held. */
#ifndef SIM_LOG_H
#define SIM_LOG_H

#include "../program.h"

/* Once, before any call. `path` may be NULL, and then nothing is logged. */
void sim_log_open(const char *path);

/* A kernel's name as the log needs it: it lasts, since a module can be unloaded under its queued
 * kernels. Empty if there is no log. */
const char *sim_log_name(const char *name);

void sim_log_kernel(const struct sim_program *kernel, unsigned long long stream_id,
                    int64_t start_ns, int64_t end_ns);
void sim_log_flush(void);

#endif
