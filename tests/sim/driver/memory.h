/* The memory that the GPU can reach, all of which is host memory. Call with the lock held. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "entries.h"

enum sim_memory_kind { SIM_PAGEABLE, SIM_DEVICE, SIM_PINNED, SIM_REGISTERED, SIM_OVERRUN };

/* SIM_OVERRUN if the range is partly inside an allocation. */
enum sim_memory_kind sim_memory_kind(CUdeviceptr start, size_t size);

bool sim_memory_reachable(CUdeviceptr start, size_t size);

#endif
