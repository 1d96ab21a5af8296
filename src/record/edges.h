/* Rewires our own clones of graphs. Job's threads. */
#ifndef KT_RECORD_EDGES_H
#define KT_RECORD_EDGES_H

#include "record/driver.h"

typedef enum { KT_INCOMING, KT_OUTGOING } kt_direction;

/* Gives the edges on one side of `node` to `heir`, as full dependencies, which are at least as
 * strict as what they were. False on failure, after which the graph is of no use. */
bool kt_edges_move(CUgraph graph, CUgraphNode node, kt_direction side, CUgraphNode heir);

bool kt_edge_add(CUgraph graph, CUgraphNode from, CUgraphNode to);

/* The node on that side if there is exactly one; otherwise NULL. */
CUgraphNode kt_edges_only_neighbour(CUgraphNode node, kt_direction side);

#endif
