/* What a kernel does when it runs. */
#ifndef SIM_KERNELS_H
#define SIM_KERNELS_H

#include "../program.h"
#include "module.h"

/* `parameters` is a launch's array of pointers to arguments, and may be NULL. It is read now, as
 * the real driver copies arguments at the launch. */
struct sim_program sim_kernel_program(const struct sim_code *function, void *const *parameters);

#endif
