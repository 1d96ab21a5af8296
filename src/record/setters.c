#include "record/setters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "record/budget.h"
#include "record/clock.h"
#include "record/edges.h"
#include "record/graphs.h"
#include "record/thread.h"

static kt_node *find_node(const kt_graph *graph, CUgraphNode handle)
{
    const kt_node_key wanted = {.handle = handle};
    const kt_node_key *key = graph->keys ? bsearch(&wanted, graph->keys, graph->node_count,
                                                   sizeof wanted, kt_node_key_order)
                                         : NULL;
    return key ? &graph->nodes[key->index] : NULL;
}

static void relist(kt_graph *graph, const kt_node *node, const kt_setting *setting, kt_lane *lane)
{
    kt_survey survey = {.cache = &lane->kernels, .context = graph->context};
    if (setting->kernel)
        kt_survey_kernel(&survey, setting->kernel);
    else
        kt_survey_graph(&survey, setting->child);
    kt_listed *kernels = (kt_listed *)survey.kernels.data;
    if (survey.failed || survey.kernels.size != node->kernel_count * sizeof *kernels) {
        survey.obstacle = "been changed in a way that could not be listed";
    } else {
        if (setting->kernel && kernels) {
            const kt_listed *old = &graph->listing->kernels[node->first_kernel];
            memcpy(kernels->shape.cluster, old->shape.cluster, sizeof old->shape.cluster);
            kernels->disabled = old->disabled;
        }
        kt_listing_change(&graph->listing, node->first_kernel, kernels, node->kernel_count);
    }
    if (survey.obstacle)
        kt_graph_bar(graph, survey.obstacle);
    kt_survey_free(&survey);
}

static void enable(kt_graph *graph, kt_node *node, bool enabled)
{
    node->disabled = !enabled;
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return;
    kt_listed changed = graph->listing->kernels[node->first_kernel];
    changed.disabled = !enabled;
    kt_listing_change(&graph->listing, node->first_kernel, &changed, 1);
}

/* A graph has no setter for a child, so a new node takes the old one's place. */
static bool replace_child(CUgraph twin, kt_node *node, CUgraph child)
{
    CUgraphNode old = node->twin;
    return kt_cuda.add_child_node(&node->twin, twin, NULL, 0, child) == CUDA_SUCCESS &&
           kt_edges_move(twin, old, KT_INCOMING, node->twin) &&
           kt_edges_move(twin, old, KT_OUTGOING, node->twin) &&
           kt_cuda.node_destroy(old) == CUDA_SUCCESS;
}

static bool mirror(const kt_graph *graph, kt_node *node, const kt_setting *setting)
{
    if (setting->context && setting->context != graph->context->handle)
        return false;
    if (setting->kernel)
        return kt_cuda.kernel_node_set(node->twin, setting->kernel) == CUDA_SUCCESS;
    if (setting->copy)
        return kt_cuda.copy_node_set(node->twin, setting->copy) == CUDA_SUCCESS;
    if (setting->fill)
        return kt_cuda.fill_node_set(node->twin, setting->fill) == CUDA_SUCCESS;
    if (setting->child)
        return replace_child(graph->twin, node, setting->child);
    CUgraphNodeParams other = *setting->other; /* the driver may write to it */
    return kt_cuda.node_set(node->twin, &other) == CUDA_SUCCESS;
}

static void change_twin(kt_graph *graph, kt_node *node, const kt_setting *setting)
{
    bool wanted = kt_graph_wants_change(graph, &node->set_before);
    /* A setter replaces all of its node's parameters, so it also makes up for those skipped. */
    graph->stale_nodes += (size_t)!wanted - node->stale;
    node->stale = !wanted;
    if (!wanted)
        return;
    int64_t start_ns = kt_clock_ns();
    kt_visit visit;
    bool mirrored = kt_driver_enter(graph->context->handle, &visit);
    if (mirrored) {
        mirrored = mirror(graph, node, setting);
        kt_driver_leave(&visit);
    }
    if (!mirrored)
        kt_graph_bar(graph, "been changed in a way that its clone could not follow");
    kt_budget_spend(KT_FOR_GRAPHS, kt_clock_since(start_ns));
}

static void follow(kt_graph *graph, const kt_setting *setting)
{
    kt_graph_drop_copies(graph);
    kt_node *node = find_node(graph, setting->node);
    kt_lane *lane = kt_thread_lane();
    if (!node || !lane || !graph->listing) {
        kt_graph_bar(graph, "been changed at a node that kerntape does not know");
        return;
    }
    if (setting->enabled)
        enable(graph, node, *setting->enabled);
    else if (setting->kernel || setting->child)
        relist(graph, node, setting, lane);

    if (node->nested)
        kt_graph_bar(graph, "been changed inside a child graph");
    else if (graph->updated)
        kt_graph_drop_twin(graph); /* which of its nodes was meant is a guess */
    else if (graph->twin && !setting->enabled)
        change_twin(graph, node, setting);
}

void kt_setters_follow(const kt_setting *setting)
{
    kt_graph *graph = kt_graphs_find(setting->graph);
    if (!graph || !kt_graph_claim(graph))
        return;
    int job_errno = errno;
    bool listed = graph->listing;
    follow(graph, setting);
    if (listed)
        kt_graph_note_if_unlisted(graph);
    kt_graph_unclaim(graph);
    errno = job_errno;
}
