/* What the stand-in CUDA runtimes export beyond cuda_runtime_api.h. Any thread may call it. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

/* Does what nvcc's generated code does for a __global__ function, and returns the handle to launch
 * it by. Only the copy of the runtime that gave a handle knows it. NULL if the table is full. */
const void *kt_sim_register(const char *name);

#endif
