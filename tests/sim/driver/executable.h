/* Executable graphs: private copies of graphs, ready to launch. Call with the lock held. */
#ifndef SIM_EXECUTABLE_H
#define SIM_EXECUTABLE_H

#include "graph.h"

struct sim_executable {
    struct sim_object object;
    struct sim_graph *graph;
    cuuint64_t flags;
    /* The id tells whether the context at this address is still the one. */
    const struct sim_context *context;
    unsigned long long context_id;
    struct sim_mark *last_launch; /* its launches are ordered, even across streams */
};

/* Refuses one whose context is gone, which is fit only to be destroyed. */
CUresult sim_executable_find(CUgraphExec handle, struct sim_executable **executable);

#endif
