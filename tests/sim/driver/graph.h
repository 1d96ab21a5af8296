/* Graphs: programs that replay one after another, in the order of their capture. Call with the lock
 * held. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "../program.h"

struct sim_graph *sim_graph_new(void);
void sim_graph_add(struct sim_graph *graph, const struct sim_program *program);
void sim_graph_free(struct sim_graph *graph);

#endif
