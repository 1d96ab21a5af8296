#include "schedule.h"

#include "event.h"
#include "memory.h"

#include <stdlib.h>

/* A graph's schedule has two uses for each index: a place in the order, and a node's own index. */
struct sim_step {
    struct sim_node *in_order;
    size_t lane;
    struct sim_mark *done; /* while a run is being queued */
    /* While planning: */
    size_t sorted_dependencies;
    bool ends_lane;
    const struct sim_node *seen_from;
};

static struct sim_step *step_of(const struct sim_node *node)
{
    return &node->graph->schedule[node->index];
}

static bool sort(struct sim_graph *graph)
{
    size_t sorted = 0;
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->in.count == 0)
            graph->schedule[sorted++].in_order = graph->nodes[i];
    for (size_t i = 0; i < sorted; i++) {
        const struct sim_edges *out = &graph->schedule[i].in_order->out;
        for (size_t edge = 0; edge < out->count; edge++) {
            struct sim_node *next = out->items[edge].node;
            if (++step_of(next)->sorted_dependencies == next->in.count)
                graph->schedule[sorted++].in_order = next;
        }
    }
    return sorted == graph->count;
}

/* The nearest ancestor that is last in its lane, or NULL. Following it adds no false wait, and
 * keeps the lanes few, each of which slows the timeline. */
static struct sim_step *lane_to_follow(const struct sim_node *node, const struct sim_node **pending)
{
    size_t count = 0;
    pending[count++] = node;
    for (size_t i = 0; i < count; i++) {
        for (size_t edge = 0; edge < pending[i]->in.count; edge++) {
            const struct sim_node *ancestor = pending[i]->in.items[edge].node;
            struct sim_step *step = step_of(ancestor);
            if (step->ends_lane)
                return step;
            if (step->seen_from != node)
                pending[count++] = ancestor;
            step->seen_from = node;
        }
    }
    return NULL;
}

static void deal(struct sim_graph *graph)
{
    const struct sim_node **pending = sim_need(calloc(graph->count, sizeof(struct sim_node *)));
    size_t lanes = 0;
    for (size_t i = 0; i < graph->count; i++) {
        const struct sim_node *node = graph->schedule[i].in_order;
        struct sim_step *followed = lane_to_follow(node, pending);
        if (followed)
            followed->ends_lane = false;
        step_of(node)->lane = followed ? followed->lane : lanes++;
        step_of(node)->ends_lane = true;
    }
    free(pending);
}

bool sim_schedule_plan(struct sim_graph *graph)
{
    if (graph->count == 0)
        return true;
    graph->schedule = sim_need(calloc(graph->count, sizeof *graph->schedule));
    if (!sort(graph))
        return false;
    deal(graph);
    for (size_t i = 0; i < graph->count; i++)
        for (size_t child = 0; child < graph->nodes[i]->child_count; child++)
            if (!sim_schedule_plan(graph->nodes[i]->children[child]))
                return false;
    return true;
}

CUresult sim_schedule_check(const struct sim_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        const struct sim_node *node = graph->nodes[i];
        const CUgraphNodeParams *params = &node->work.params;
        if (params->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
            TRY(sim_event_check(params->eventRecord.event));
        if (params->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
            TRY(sim_event_check(params->eventWait.event));
        for (size_t child = 0; child < node->child_count; child++)
            TRY(sim_schedule_check(node->children[child]));
    }
    return CUDA_SUCCESS;
}

static void run_conditional(const struct sim_node *node, struct sim_queue *lane)
{
    const CUDA_CONDITIONAL_NODE_PARAMS *params = &node->work.params.conditional;
    uint64_t value = params->handle & ((UINT64_C(1) << SIM_CONDITION_BITS) - 1);
    uint64_t body = params->type == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
    if (body < node->child_count)
        sim_schedule_run(node->children[body], lane);
}

static void run_node(const struct sim_node *node, struct sim_queue *lane)
{
    const struct sim_work *work = &node->work;
    switch (work->params.type) {
    case CU_GRAPH_NODE_TYPE_GRAPH:
        sim_schedule_run(node->children[0], lane);
        break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        run_conditional(node, lane);
        break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        sim_event_record_in(work->params.eventRecord.event, lane);
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        sim_event_await_in(work->params.eventWait.event, lane);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        sim_region_queue(work->allocation, work->params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC, lane);
        break;
    default: {
        struct sim_program program = work->program;
        program.in_graph = true;
        sim_queue_push(lane, &program);
    }
    }
}

static bool is_awaited(const struct sim_node *node)
{
    for (size_t i = 0; i < node->out.count; i++)
        if (step_of(node->out.items[i].node)->lane != step_of(node)->lane)
            return true;
    return node->out.count == 0;
}

void sim_schedule_run(const struct sim_graph *graph, struct sim_queue *queue)
{
    struct sim_mark *start = sim_queue_mark(queue);
    for (size_t i = 0; i < graph->count; i++) {
        const struct sim_node *node = graph->schedule[i].in_order;
        struct sim_step *step = step_of(node);
        struct sim_queue *lane = sim_queue_branch(queue, step->lane);
        if (node->in.count == 0)
            sim_queue_await(lane, start);
        for (size_t edge = 0; edge < node->in.count; edge++) {
            const struct sim_step *dependency = step_of(node->in.items[edge].node);
            if (dependency->lane != step->lane)
                sim_queue_await(lane, dependency->done);
        }
        if (!node->disabled)
            run_node(node, lane);
        step->done = is_awaited(node) ? sim_queue_mark(lane) : NULL;
        if (node->out.count == 0)
            sim_queue_await(queue, step->done);
    }
    for (size_t i = 0; i < graph->count; i++)
        sim_mark_release(graph->schedule[i].done);
    sim_mark_release(start);
}
