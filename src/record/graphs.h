/* What we know of each executable graph of the job: its kernels and, if a copy may be run in its
 * place, its twin, which is a clone of the source graph that follows the job's changes. The job's
 * own graphs are only read. Job's threads. */
#ifndef KT_RECORD_GRAPHS_H
#define KT_RECORD_GRAPHS_H

#include "record/survey.h"

typedef struct {
    CUgraphNode handle;
    uint32_t index;
} kt_node_key;

int kt_node_key_order(const void *left, const void *right);

enum { KT_COPIES = 4 };

typedef struct kt_graph {
    CUgraphExec handle;
    uint32_t number; /* 1, 2, 3... in the order of instantiation */
    kt_context *context;
    unsigned long long flags;
    atomic_bool claimed;
    atomic_bool barred; /* from being copied, for good */

    /* The rest belongs to whoever has claimed it. */
    kt_listing *listing; /* NULL if its kernels are unknown */
    kt_bytes batches;    /* of NCCL operations; see captured.h */
    kt_node *nodes;
    kt_node_key *keys; /* by the handles that setters use, sorted */
    size_t node_count;
    CUgraph twin;
    size_t twin_nodes;
    size_t stale_nodes;
    bool updated; /* the twin is of another source graph than the keys */
    uint64_t launches, updated_before;

    struct kt_copy *copies[KT_COPIES]; /* made as they are needed, since each has one flight */
    CUevent fence;    /* recorded after a launch, to order the graph and its copy across streams */
    bool fenced_copy; /* the last launch was the copy's, so the next must wait for the fence */
    uint32_t due_weight; /* not 0: the copy is to run next, and the fence follows the last launch */
    uint32_t patience;
    uint32_t copies_run;
    int64_t build_ns; /* what the last copy took to make */
} kt_graph;

/* After the job's call has succeeded. `source` is NULL for a graph that was first met at a launch.
 */
void kt_graphs_instantiated(CUgraphExec handle, CUgraph source, unsigned long long flags);
void kt_graphs_updated(CUgraphExec handle, CUgraph source);

/* Before the job's call. */
void kt_graphs_destroying(CUgraphExec handle);

/* In a forked child, where the table's lock may be held for ever. */
void kt_graphs_abandon(void);

/* NULL if it is unknown. */
kt_graph *kt_graphs_find(CUgraphExec handle);

/* CUDA lets one thread at a time use a graph. If a job breaks that rule, this is false, and the
 * graph is never copied again. */
bool kt_graph_claim(kt_graph *graph);
void kt_graph_unclaim(kt_graph *graph);

/* The rest needs the claim. The first notes why on the tape, in words that follow "it has". */
void kt_graph_bar(kt_graph *graph, const char *obstacle);
void kt_graph_note_if_unlisted(const kt_graph *graph);
void kt_graph_drop_copies(kt_graph *graph);
void kt_graph_drop_twin(kt_graph *graph);

/* Whether to copy a change into the twin now. One that recurs at every launch is copied only when
 * the copy is about to run; `*before` is the launch that followed it last time. */
bool kt_graph_wants_change(kt_graph *graph, uint64_t *before);

#endif
