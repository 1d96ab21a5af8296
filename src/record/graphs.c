#include "record/graphs.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "record/budget.h"
#include "record/captured.h"
#include "record/clock.h"
#include "record/copy.h"
#include "record/identity.h"
#include "record/options.h"
#include "record/recorder.h"
#include "record/sampler.h"
#include "record/say.h"
#include "record/thread.h"
#include "tape/hash.h"

/* The driver keeps a few kilobytes for each node of a twin or a copy. */
enum { MOST_TWIN_NODES = 1 << 15 };

typedef struct {
    kt_graph graph;
    UT_hash_handle hh;
} known_graph;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static known_graph *table;
static atomic_uint last_number;
static atomic_bool abandoned;
static atomic_size_t all_twin_nodes;
static _Atomic uint64_t epoch = 1;

void kt_graphs_abandon(void)
{
    abandoned = true;
}

static kt_graph *look_up(CUgraphExec handle, bool remove)
{
    known_graph *found = NULL;
    if (abandoned || !last_number)
        return NULL;
    pthread_mutex_lock(&table_lock);
    HASH_FIND_PTR(table, &handle, found);
    if (found && remove)
        HASH_DEL(table, found);
    pthread_mutex_unlock(&table_lock);
    return found ? &found->graph : NULL;
}

kt_graph *kt_graphs_find(CUgraphExec handle)
{
    kt_lane *lane = kt_this_lane;
    if (!lane || abandoned)
        return look_up(handle, false);
    uint64_t now = epoch;
    kt_handle_slot *slot = kt_handle_find(lane->graphs, KT_GRAPH_SLOTS, handle, NULL, now);
    if (!slot->epoch) {
        slot->thing = look_up(handle, false);
        slot->epoch = slot->thing ? now : 0;
    }
    return slot->thing;
}

bool kt_graph_claim(kt_graph *graph)
{
    if (!atomic_exchange(&graph->claimed, true))
        return true;
    graph->barred = true;
    return false;
}

void kt_graph_unclaim(kt_graph *graph)
{
    graph->claimed = false;
}

void kt_graph_drop_copies(kt_graph *graph)
{
    for (size_t i = 0; i < KT_COPIES; i++) {
        if (graph->copies[i])
            kt_copy_retire(graph->copies[i]);
        graph->copies[i] = NULL;
    }
}

void kt_graph_drop_twin(kt_graph *graph)
{
    kt_graph_drop_copies(graph);
    if (graph->twin && !graph->context->gone)
        kt_cuda.graph_destroy(graph->twin);
    all_twin_nodes -= graph->twin_nodes;
    graph->twin = NULL;
    graph->twin_nodes = graph->stale_nodes = 0;
}

void kt_graph_bar(kt_graph *graph, const char *obstacle)
{
    if (!atomic_exchange(&graph->barred, true))
        kt_remark("a graph is timed only as a whole, because it has %s", obstacle);
    kt_graph_drop_twin(graph);
}

void kt_graph_note_if_unlisted(const kt_graph *graph)
{
    if (!graph->listing)
        kt_remark("the kernels of some graphs are not counted: they could not be listed");
}

bool kt_graph_wants_change(kt_graph *graph, uint64_t *before)
{
    bool recurs = *before && *before == graph->launches;
    *before = graph->launches + 1;
    return !graph->barred && !kt_sampler_has_stopped() &&
           (graph->due_weight ||
            (!recurs && kt_budget_balance_ns(KT_FOR_GRAPHS) > -kt_budget_credit_ns(KT_FOR_GRAPHS)));
}

static void make_twin(kt_graph *graph, CUgraph source)
{
    if (all_twin_nodes + graph->node_count > MOST_TWIN_NODES) {
        kt_remark(
            "some graphs are timed only as a whole: kerntape keeps clones of %d nodes at most",
            MOST_TWIN_NODES);
        return;
    }
    bool cloned = kt_cuda.graph_clone(&graph->twin, source) == CUDA_SUCCESS;
    if (!cloned)
        graph->twin = NULL;
    all_twin_nodes += graph->twin_nodes = graph->node_count;
    for (kt_node *node = graph->nodes; cloned && node != graph->nodes + graph->node_count; node++)
        cloned = node->nested ||
                 kt_cuda.node_in_clone(&node->twin, node->handle, graph->twin) == CUDA_SUCCESS;
    if (cloned)
        kt_budget_include_graphs();
    else
        kt_graph_bar(graph, "nodes that the driver will not clone");
}

/* A node stays disabled through an update, but nothing says which new node is which. */
static void keep_disabled(kt_graph *graph, kt_survey *survey)
{
    kt_node *nodes = (kt_node *)survey->nodes.data;
    for (size_t i = 0; i < graph->node_count; i++) {
        if (!graph->nodes[i].disabled)
            continue;
        survey->obstacle = "been updated with nodes disabled";
        nodes[i].disabled = true;
        if (nodes[i].type == CU_GRAPH_NODE_TYPE_KERNEL)
            ((kt_listed *)survey->kernels.data)[nodes[i].first_kernel].disabled = true;
    }
}

static void take_in(kt_graph *graph, kt_lane *lane, CUgraph source, bool with_twin)
{
    kt_survey survey = {.cache = &lane->kernels, .context = graph->context};
    kt_survey_graph(&survey, source);
    size_t node_count = survey.nodes.size / sizeof(kt_node);
    survey.failed |= graph->updated && node_count != graph->node_count;
    if (!survey.failed)
        keep_disabled(graph, &survey);
    free(graph->nodes);
    graph->nodes = survey.failed ? NULL : (kt_node *)survey.nodes.data;
    graph->node_count = survey.failed ? 0 : node_count;
    if (survey.failed) {
        kt_graph_bar(graph, "nodes that could not be listed");
        kt_survey_free(&survey);
        return;
    }
    graph->listing = kt_listing_new((const kt_listed *)survey.kernels.data,
                                    survey.kernels.size / sizeof(kt_listed));
    kt_bytes_free(&survey.kernels);
    kt_captured_free_list(&graph->batches);
    graph->batches = survey.batches;
    if (survey.obstacle)
        kt_graph_bar(graph, survey.obstacle);
    else if (with_twin && graph->listing && graph->listing->count)
        make_twin(graph, source);
    if (survey.untied)
        kt_remark("a graph's collectives are not recorded or numbered: it is a clone, or holds "
                  "them in a child graph, or their NCCL calls were not seen");
}

int kt_node_key_order(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const kt_node_key *)left)->handle,
              b = (uintptr_t)((const kt_node_key *)right)->handle;
    return (a > b) - (a < b);
}

static void index_nodes(kt_graph *graph)
{
    graph->keys = calloc(graph->node_count + 1, sizeof *graph->keys);
    if (!graph->keys) {
        kt_graph_bar(graph, "no memory for its index");
        return;
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        graph->keys[i] = (kt_node_key){graph->nodes[i].handle, i};
    qsort(graph->keys, graph->node_count, sizeof *graph->keys, kt_node_key_order);
}

static bool may_be_copied(kt_graph *graph)
{
    if (kt_identity_process()->cuda_version > KT_NEWEST_CUDA)
        kt_graph_bar(graph,
                     "a driver newer than this kerntape, which may have new ways to change it");
    if (graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        kt_graph_bar(graph, "been made for launch from the device");
    if (!kt_option.graph_kernels || kt_option.launches_block || kt_sampler_has_stopped())
        graph->barred = true;
    return !graph->barred;
}

static void describe(kt_graph *graph, kt_lane *lane, CUgraph source)
{
    CUcontext current = NULL;
    kt_visit visit;
    if (source && kt_cuda.context_current(&current) == CUDA_SUCCESS && current)
        graph->context = kt_contexts_meet(current);
    if (!graph->context || !kt_driver_enter(current, &visit)) {
        graph->barred = true;
        return;
    }
    take_in(graph, lane, source, may_be_copied(graph));
    index_nodes(graph);
    kt_driver_leave(&visit);
}

static void free_graph(kt_graph *graph)
{
    kt_graph_drop_twin(graph);
    if (graph->fence && !graph->context->gone)
        kt_cuda.event_destroy(graph->fence);
    kt_listing_release(graph->listing);
    kt_captured_free_list(&graph->batches);
    free(graph->nodes);
    free(graph->keys);
    free(graph);
}

void kt_graphs_destroying(CUgraphExec handle)
{
    kt_graph *graph = look_up(handle, true);
    if (!graph)
        return;
    int job_errno = errno;
    epoch++;
    free_graph(graph);
    errno = job_errno;
}

static void add_graph(CUgraphExec handle, kt_lane *lane, CUgraph source, unsigned long long flags)
{
    int64_t start_ns = kt_clock_ns();
    known_graph *added = calloc(1, sizeof *added);
    if (!added)
        return;
    added->graph.handle = handle;
    added->graph.number = ++last_number;
    added->graph.flags = flags;
    describe(&added->graph, lane, source);
    kt_graph_note_if_unlisted(&added->graph);
    pthread_mutex_lock(&table_lock);
    HASH_ADD_PTR(table, graph.handle, added);
    bool kept = KT_HASH_WAS_ADDED(added);
    pthread_mutex_unlock(&table_lock);
    if (!kept)
        free_graph(&added->graph);
    kt_budget_note_cost(kt_clock_since(start_ns));
}

void kt_graphs_instantiated(CUgraphExec handle, CUgraph source, unsigned long long flags)
{
    kt_graphs_destroying(handle); /* its handle may have died with a context */
    int job_errno = errno;
    kt_lane *lane = kt_thread_lane();
    if (lane)
        add_graph(handle, lane, source, flags);
    errno = job_errno;
}

void kt_graphs_updated(CUgraphExec handle, CUgraph source)
{
    kt_graph *graph = kt_graphs_find(handle);
    if (!graph || !kt_graph_claim(graph))
        return;
    int job_errno = errno;
    int64_t start_ns = kt_clock_ns();
    kt_graph_drop_twin(graph);
    kt_listing_release(graph->listing);
    graph->listing = NULL;
    graph->updated = true;
    kt_lane *lane = kt_thread_lane();
    kt_visit visit;
    if (lane && graph->context && !graph->context->gone &&
        kt_driver_enter(graph->context->handle, &visit)) {
        take_in(graph, lane, source, kt_graph_wants_change(graph, &graph->updated_before));
        kt_driver_leave(&visit);
    }
    kt_graph_note_if_unlisted(graph);
    if (graph->twin)
        kt_budget_spend(KT_FOR_GRAPHS, kt_clock_since(start_ns));
    else
        kt_budget_note_cost(kt_clock_since(start_ns));
    kt_graph_unclaim(graph);
    errno = job_errno;
}
