/* What the checks of graphs share. A stamp kernel writes the GPU's clock to a place in mapped
 * memory, which shows both when a node ran and which parameter it had. Only the main thread uses
 * these. */
#ifndef SIM_CONFORMANCE_GRAPHS_H
#define SIM_CONFORMANCE_GRAPHS_H

#include "../check.h"
#include "../spin.h"

#define PLACES 8
#define LONG_NS (200 * MS)

/* For what cuda.h calls an error without naming its code. */
#define REFUSED(call) HOLDS((call) != CUDA_SUCCESS)

extern struct fixture {
    CUcontext context;
    CUfunction spin, stamp;
    CUkernel stamp_kernel;
    CUstream stream, other_stream;
    CUevent events[2];
    uint64_t *places;
} fixture;

/* The caller has a current context. */
void set_up_graphs(void);
void test_graph_structure(void);
void test_graph_replay(void);
void test_graph_updates(void);

CUgraph new_graph(void);
/* Good until the next call. */
CUDA_KERNEL_NODE_PARAMS *stamp_params(int place);
CUDA_MEMSET_NODE_PARAMS fill_params(int place, unsigned value);
CUDA_MEMCPY3D copy_params(int to, int from);
/* A host function that adds 1 to a place. */
CUDA_HOST_NODE_PARAMS count_params(int place);

/* `after` may be NULL. */
CUgraphNode add_stamp(CUgraph graph, CUgraphNode after, int place);
CUgraphNode add_spin(CUgraph graph, CUgraphNode after, uint64_t duration_ns);
CUgraphNode add_child(CUgraph graph, CUgraphNode after, CUgraph child);
void launch_stamp(CUstream stream, int place, bool programmatic);

size_t node_count(CUgraph graph);
CUgraphNode only_root(CUgraph graph);
CUgraphNode only_dependent(CUgraphNode node, CUgraphEdgeData *data);
CUgraph child_of(CUgraphNode node);
CUgraphExec instantiate(CUgraph graph);

void clear_places(void);
/* A bit for each place that is not 0. */
unsigned written_places(void);
/* These clear the places, launch, wait, and return written_places(). */
unsigned run_executable(CUgraphExec executable);
unsigned run_graph(CUgraph graph);
int64_t ns_between(int from, int to);

#endif
