/* The simulated devices, which never change. Any thread may ask. */
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "entries.h"

#define SIM_MAX_BLOCK_THREADS 1024
#define SIM_MAX_BLOCK_Z 64
#define SIM_MAX_GRID_YZ 65535
#define SIM_DEFAULT_SHARED_BYTES 49152
#define SIM_MAX_SHARED_BYTES 232448
#define SIM_MEMORY_BYTES ((size_t)80 << 30)

CUresult sim_device_check(CUdevice device);

/* Whether it has clusters and programmatic dependent launch. */
bool sim_device_is_hopper_or_later(void);

#endif
