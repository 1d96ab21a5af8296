#include "kernels.h"

#include "timeline.h"

#include <string.h>

/* Years, and still far from overflowing the timeline. */
#define LONGEST_RUN_NS (UINT64_C(1) << 58)

struct sim_program sim_kernel_program(const struct sim_code *function, void *const *parameters)
{
    if (strstr(function->name, "trap"))
        return (struct sim_program){.error = CUDA_ERROR_LAUNCH_FAILED};
    if (!parameters || !parameters[0])
        return (struct sim_program){0};
    if (function->image->holds_programs)
        return *(const struct sim_program *)parameters[0];
    uint64_t run_ns;
    memcpy(&run_ns, parameters[0], sizeof run_ns);
    if (run_ns > LONGEST_RUN_NS)
        run_ns = LONGEST_RUN_NS;
    return (struct sim_program){.run_ns = sim_to_host_ns((int64_t)run_ns)};
}
