/* Numbers the job's executable graphs, whose handles are reused. Job's threads. */
#ifndef KT_RECORD_GRAPHS_H
#define KT_RECORD_GRAPHS_H

#include <stdint.h>

#include "record/driver.h"

/* 1, 2, 3... in the order of their first launches; 0 without memory. */
uint32_t kt_graphs_number(CUgraphExec handle);

/* Call before it is destroyed. */
void kt_graphs_forget(CUgraphExec handle);

#endif
