/* How a graph runs. Its nodes are dealt to lanes, which are branches of the launching queue, so
 * that no node waits for one that it does not depend on. Call with the lock held. */
#ifndef SIM_SCHEDULE_H
#define SIM_SCHEDULE_H

#include "graph.h"
#include "timeline.h"

/* Once, for a graph whose edges will not change. False if it has a cycle. */
bool sim_schedule_plan(struct sim_graph *graph);

/* Whether the events of its nodes can be used. */
CUresult sim_schedule_check(const struct sim_graph *graph);

/* Queues one run. It keeps nothing of the graph, which may then change or die. */
void sim_schedule_run(const struct sim_graph *graph, struct sim_queue *queue);

#endif
