/* Graphs, their nodes and their edges. They hold nothing of a context, so they outlive it. Call
 * with the lock held. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "work.h"

/* An edge is listed at both its ends, each time with the node at the other. */
struct sim_edges {
    struct sim_edge {
        struct sim_node *node;
        CUgraphEdgeData data;
    } * items;
    size_t count;
};

struct sim_node {
    struct sim_object object;
    /* Addresses are reused and ids are not. `source_id` is that of the node that this one copies.
     */
    uint64_t id, source_id;
    struct sim_graph *graph;
    size_t index; /* in the graph's list */
    struct sim_edges in, out;
    struct sim_work work;
    struct sim_graph **children; /* an embedded graph, or a conditional's bodies */
    size_t child_count;
    void *argument_pointers[SIM_MOST_ARGUMENTS]; /* lent out with a kernel's parameters */
    bool disabled;                               /* only in an executable */
};

struct sim_graph {
    struct sim_object object;
    uint64_t id, source_id;
    struct sim_node **nodes; /* in the order of their creation */
    size_t count;
    bool embedded, has_memory_nodes;
    struct sim_step *schedule; /* only in an executable; a step for each node */
};

/* A graph's contents, as a set of these bits. */
#define SIM_HOLDS(type) (1u << CU_GRAPH_NODE_TYPE_##type)
#define SIM_HOLDS_DEVICE_UPDATABLE (1u << 31)
#define SIM_HOLDS_MEMORY_NODES (SIM_HOLDS(MEM_ALLOC) | SIM_HOLDS(MEM_FREE))
#define SIM_HOLDS_DEVICE_WORK (SIM_HOLDS(KERNEL) | SIM_HOLDS(MEMCPY) | SIM_HOLDS(MEMSET))

/* No kernel can set a condition, so its handle carries its default value in this many low bits. */
#define SIM_CONDITION_BITS 32

CUresult sim_graph_find(CUgraph handle, struct sim_graph **graph);
/* Also refuses a graph that can be neither cloned nor embedded. */
CUresult sim_graph_find_copyable(CUgraph handle, struct sim_graph **graph);
CUresult sim_node_find(CUgraphNode handle, struct sim_node **node);

struct sim_graph *sim_graph_new(void);
struct sim_graph *sim_graph_copy(const struct sim_graph *source);
void sim_graph_free(struct sim_graph *graph);
/* Looks into embedded graphs too. */
unsigned sim_graph_contents(const struct sim_graph *graph);
/* The direct copy of `source` among the graph's own nodes, or NULL. */
struct sim_node *sim_graph_copy_of(const struct sim_graph *graph, const struct sim_node *source);

struct sim_node *sim_graph_add(struct sim_graph *graph, const struct sim_work *work);
/* Checks new parameters for a node, and makes the work that it would then do. */
CUresult sim_node_describe(const struct sim_node *node, const CUgraphNodeParams *params,
                           struct sim_work *work);
/* The node takes the graph over. */
void sim_node_embed(struct sim_node *node, struct sim_graph *child);

/* Whether an edge may lead from `from` to a node of this type. */
bool sim_edge_is_valid(const struct sim_node *from, CUgraphNodeType to, CUgraphEdgeData data);
bool sim_edge_data_equal(CUgraphEdgeData a, CUgraphEdgeData b);
void sim_edges_append(struct sim_edges *edges, struct sim_node *node, CUgraphEdgeData data);
void sim_edge_add(struct sim_node *from, struct sim_node *to, CUgraphEdgeData data);
void sim_edge_remove(struct sim_node *from, struct sim_node *to);

/* Ends the answer to a query for a list of `found` nodes, of which those that fit were written. */
void sim_node_list_end(CUgraphNode *list, size_t *count, size_t found);

#endif
