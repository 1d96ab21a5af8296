#include "record/copy.h"

#include <stdlib.h>

#include "record/clock.h"
#include "record/edges.h"

typedef struct {
    CUgraph graph; /* the clone, or a child graph in it */
    CUgraphNode node;
} located;

typedef struct {
    kt_copy *copy;
    const kt_instruments *instruments;
    kt_kernel_cache *cache;
    located *kernels; /* as in the listing */
} builder;

/* Finds the kernels at and under a node, in the listing's order, and checks that they are its. */
/* NOLINTNEXTLINE(misc-no-recursion): the survey has bounded the depth */
static bool locate(builder *build, CUgraph graph, CUgraphNode node, uint32_t *index)
{
    const kt_listing *listing = build->copy->listing;
    CUgraphNodeType type;
    if (kt_cuda.node_type(node, &type) != CUDA_SUCCESS)
        return false;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
        CUDA_KERNEL_NODE_PARAMS_v2 parameters = {0};
        if (*index >= listing->count || kt_cuda.kernel_node_get(node, &parameters) != CUDA_SUCCESS)
            return false;
        build->kernels[*index] = (located){graph, node};
        return listing->kernels[(*index)++].kernel ==
               kt_kernels_find(build->cache, kt_node_function(&parameters), build->copy->context);
    }
    if (type != CU_GRAPH_NODE_TYPE_GRAPH)
        return true;
    CUgraph child;
    size_t count = 0;
    CUgraphNode *nodes = kt_cuda.child_node_graph(node, &child) == CUDA_SUCCESS
                             ? kt_graph_nodes(child, &count)
                             : NULL;
    bool found = nodes;
    for (size_t i = 0; found && i < count; i++)
        found = locate(build, child, nodes[i], index);
    free(nodes);
    return found;
}

static bool add_stamp(builder *build, located kernel, kt_direction side, uint32_t index)
{
    CUgraphNode stamp;
    return kt_instrument_add_node(&stamp, kernel.graph, NULL, build->instruments->stamp,
                                  (uintptr_t)&build->copy->stamps[index]) == CUDA_SUCCESS &&
           kt_edges_move(kernel.graph, kernel.node, side, stamp) &&
           (side == KT_INCOMING ? kt_edge_add(kernel.graph, stamp, kernel.node)
                                : kt_edge_add(kernel.graph, kernel.node, stamp));
}

/* In a chain, the stamp that ends one kernel also starts the next. */
static bool share_stamp(const builder *build, CUgraphNode kernel, uint32_t *index)
{
    CUgraphNode before = kt_edges_only_neighbour(kernel, KT_INCOMING);
    CUgraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS_v2 parameters = {0};
    /* Every kernel has its end stamp by now, so a kernel node right before this one is a stamp. */
    if (!before || !kt_edges_only_neighbour(before, KT_OUTGOING) ||
        kt_cuda.node_type(before, &type) != CUDA_SUCCESS || type != CU_GRAPH_NODE_TYPE_KERNEL ||
        kt_cuda.kernel_node_get(before, &parameters) != CUDA_SUCCESS || !parameters.kernelParams)
        return false;
    uint64_t place =
        (*(const uint64_t *)parameters.kernelParams[0] - (uintptr_t)build->copy->stamps) /
        sizeof(uint64_t);
    if (place >= build->copy->stamp_count)
        return false;
    *index = (uint32_t)place;
    return true;
}

static bool splice(builder *build, const kt_graph *graph, CUgraph clone)
{
    kt_copy *copy = build->copy;
    uint32_t count = copy->listing->count, located_count = 0;
    for (const kt_node *node = graph->nodes; node != graph->nodes + graph->node_count; node++) {
        CUgraphNode cloned;
        if (!node->nested && node->kernel_count &&
            (located_count != node->first_kernel ||
             kt_cuda.node_in_clone(&cloned, node->twin, clone) != CUDA_SUCCESS ||
             !locate(build, clone, cloned, &located_count)))
            return false;
    }
    bool spliced = located_count == count;
    for (uint32_t i = 0; spliced && i < count; i++) {
        copy->kernels[i] = (kt_stamped){.start_stamp = count + i, .end_stamp = i};
        spliced = add_stamp(build, build->kernels[i], KT_OUTGOING, i);
    }
    for (uint32_t i = 0; spliced && i < count; i++)
        spliced = share_stamp(build, build->kernels[i].node, &copy->kernels[i].start_stamp) ||
                  add_stamp(build, build->kernels[i], KT_INCOMING, count + i);
    return spliced;
}

static bool instantiate(kt_copy *copy, const kt_graph *graph, CUgraph clone)
{
    unsigned long long flags = graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    if (kt_cuda.graph_instantiate(&copy->executable, clone, flags) != CUDA_SUCCESS) {
        copy->executable = NULL;
        return false;
    }
    for (const kt_node *node = graph->nodes; node != graph->nodes + graph->node_count; node++) {
        CUgraphNode cloned;
        if (node->disabled && (kt_cuda.node_in_clone(&cloned, node->twin, clone) != CUDA_SUCCESS ||
                               kt_cuda.node_enable(copy->executable, cloned, 0) != CUDA_SUCCESS))
            return false;
    }
    return true;
}

kt_copy *kt_copy_build(const kt_graph *graph, kt_kernel_cache *cache)
{
    uint32_t count = graph->listing->count;
    kt_copy *copy = calloc(1, sizeof *copy + count * sizeof *copy->kernels);
    if (!copy)
        return NULL;
    copy->holders = 1;
    copy->context = graph->context;
    copy->listing = kt_listing_hold(graph->listing);
    copy->stamp_count = 2 * count;
    copy->stamps = kt_instruments_take_stamps(&graph->context->instruments, copy->stamp_count);

    builder build = {copy, &graph->context->instruments, cache, calloc(count, sizeof(located))};
    CUgraph clone;
    bool built =
        copy->stamps && build.kernels && kt_cuda.graph_clone(&clone, graph->twin) == CUDA_SUCCESS;
    if (built) {
        built = splice(&build, graph, clone) && instantiate(copy, graph, clone);
        kt_cuda.graph_destroy(clone);
    }
    free(build.kernels);
    if (built)
        return copy;
    kt_copy_retire(copy);
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): it had one holder */
}

void kt_copy_release(kt_copy *copy)
{
    if (--copy->holders)
        return;
    if (copy->stamps)
        kt_instruments_give_stamps(&copy->context->instruments, copy->stamps, copy->stamp_count);
    kt_listing_release(copy->listing);
    free(copy);
}

void kt_copy_retire(kt_copy *copy)
{
    if (copy->executable && !copy->context->gone)
        kt_cuda.executable_destroy(copy->executable);
    kt_copy_release(copy);
}

void kt_copy_take_off(kt_copy *copy, uint32_t weight)
{
    copy->holders++;
    copy->weight = weight;
    /* Relaxed: the driver's own barriers come before the GPU can write. */
    for (uint32_t i = 0; i < copy->stamp_count; i++)
        atomic_store_explicit(&copy->stamps[i], 0, memory_order_relaxed);
}

void kt_copy_read(kt_copy *copy)
{
    int64_t first_ns = INT64_MAX, bias_ns = copy->context->calibration.graph_bias_ns;
    kt_stamped *end = copy->kernels + copy->listing->count;
    for (kt_stamped *kernel = copy->kernels; kernel != end; kernel++) {
        int64_t start_ns = (int64_t)copy->stamps[kernel->start_stamp],
                end_ns = (int64_t)copy->stamps[kernel->end_stamp];
        bool stamped = start_ns && end_ns >= start_ns;
        kernel->gpu_ns = stamped ? kt_max(0, end_ns - start_ns - bias_ns) : -1;
        kernel->offset_ns = start_ns;
        first_ns = stamped ? kt_min(first_ns, start_ns) : first_ns;
    }
    copy->span_ns = 0;
    for (kt_stamped *kernel = copy->kernels; kernel != end; kernel++) {
        kernel->offset_ns = kernel->gpu_ns >= 0 ? kernel->offset_ns - first_ns + bias_ns / 2 : 0;
        copy->span_ns = kt_max(copy->span_ns, kernel->offset_ns + kernel->gpu_ns);
    }
}
