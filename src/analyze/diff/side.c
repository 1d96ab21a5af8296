#include "analyze/diff/side.h"

#include "analyze/mix.h"
#include "analyze/saturate.h"

/* Past this many shapes, a kernel's new ones count as one. */
enum { MOST_SHAPES = 100000, KNOWN_SITES = 1 << 12 };

typedef struct {
    uint64_t site;
    int64_t node;
    kt_shaped *shaped;
    kt_timings *timings[2];
} known_site;

typedef struct kt_gathering {
    const kt_step_plan *plan;
    kt_wall *wall;
    kt_strata strata;
    size_t cuts_passed;
    bool launched;
    known_site sites[KNOWN_SITES];
} gathering;

/* Whether the filter leaves each process's start and end in. */
static bool spans_process(const kt_side *side, const kt_source *source)
{
    return !(source->lacks & KT_LACKS_START_UP) && !kt_filter_splits_tapes(side->scan->filter);
}

static gathering *process_of(kt_side *side, const kt_source *source)
{
    if (!side->process) {
        side->process = XCNEW(gathering);
        side->process->plan = kt_step_plan_of(&side->plans, side->sources);
        side->process->wall = kt_wall_new(side->process->plan);
        if (spans_process(side, source))
            kt_wall_add_start(side->process->wall, source->tape);
    }
    return side->process;
}

static bool is_steady(gathering *process, int64_t at_ns)
{
    const kt_step_plan *plan = process->plan;
    size_t passed = process->cuts_passed;
    bool fits = (!passed || plan->cuts[passed - 1].at_ns <= at_ns) &&
                (passed == plan->cut_count || plan->cuts[passed].at_ns > at_ns);
    if (!fits) {
        passed = 0;
        for (size_t end = plan->cut_count; passed < end;) {
            size_t middle = passed + (end - passed) / 2;
            if (plan->cuts[middle].at_ns <= at_ns)
                passed = middle + 1;
            else
                end = middle;
        }
    }
    process->cuts_passed = passed;
    return passed && plan->cuts[passed - 1].bin;
}

/* Imported launches have no site, so each comes here, and uthash's own hash would be slow. */
static unsigned hash_of(const kt_shaped *shaped)
{
    const kt_launch_shape *shape = &shaped->key.shape;
    uint64_t hash = shaped->key.name->index * 31 + shape->shared_bytes;
    for (size_t axis = 0; axis < 3; axis++)
        hash = (hash * 1021 + shape->grid[axis]) * 1021 + shape->block[axis] + shape->cluster[axis];
    return kt_table_hash(hash);
}

static kt_shaped *shaped_of(kt_side *side, const kerntape_record *launch, const kt_name *name)
{
    kt_shaped wanted = {.key = {.name = name,
                                .shape.shared_bytes = launch->dynamic_shared_bytes,
                                .in_graph = launch->node >= 0,
                                .listed = kt_is_listed_graph(launch)},
                        .of_nccl = name->of_nccl},
              *found;
    memcpy(wanted.key.shape.grid, launch->grid, sizeof launch->grid);
    memcpy(wanted.key.shape.block, launch->block, sizeof launch->block);
    memcpy(wanted.key.shape.cluster, launch->cluster, sizeof launch->cluster);
    HASH_FIND_BYHASHVALUE(hh, side->shapes, &wanted.key, sizeof wanted.key, hash_of(&wanted),
                          found);
    if (!found && HASH_COUNT(side->shapes) >= MOST_SHAPES) {
        wanted.key.shape = (kt_launch_shape){0};
        HASH_FIND_BYHASHVALUE(hh, side->shapes, &wanted.key, sizeof wanted.key, hash_of(&wanted),
                              found);
    }
    if (!found) {
        found = XNEW(kt_shaped);
        *found = wanted;
        HASH_ADD_BYHASHVALUE(hh, side->shapes, key, sizeof wanted.key, hash_of(found), found);
    }
    return found;
}

static kt_shaped *count_launch(kt_side *side, const kerntape_record *launch, const kt_name *name,
                               bool steady)
{
    gathering *process = side->process;
    known_site *known =
        &process->sites[(launch->site + (uint64_t)launch->node * 1021) % KNOWN_SITES];
    if (known->site != launch->site || known->node != launch->node || !launch->site)
        *known = (known_site){launch->site, launch->node, shaped_of(side, launch, name), {0}};
    kt_shaped *shaped = known->shaped;
    if (!known->timings[steady])
        known->timings[steady] =
            kt_strata_find(&process->strata, &shaped->sums[steady], name, launch);
    double weight = launch->summary ? kt_timings_add_summary(known->timings[steady], launch)
                                    : kt_timings_add(known->timings[steady], launch);
    if (launch->timing == KERNTAPE_TIMED) {
        double ns = launch->summary
                        ? (double)launch->summary->gpu_ns / (double)launch->summary->launches
                        : (double)launch->gpu_ns;
        shaped->weight += weight;
        shaped->sum_ns += weight * ns;
        shaped->squares += weight * ns * ns;
    } else if (launch->timing == KERNTAPE_ROUGH && shaped->key.listed) {
        shaped->rough_ns = (double)launch->gpu_ns;
    }
    process->launched = true;
    side->launches[steady] += kt_launches_in(launch);
    return shaped;
}

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    kt_side *side = state;
    gathering *process = process_of(side, source);
    bool steady = is_steady(process, record->host_start_ns);
    bool has_timeline = !(source->lacks & KT_LACKS_TIMELINE);
    if (record->kind == KERNTAPE_CARD) {
        kt_setup_add_card(&side->setup, record->card);
    } else if (!kt_is_launch(record)) {
        if (has_timeline)
            kt_wall_add_other(process->wall, record, steady);
    } else if (record->result == 0) {
        const kt_shaped *shaped = count_launch(side, record, name, steady);
        if (has_timeline && record->node < 0)
            kt_wall_add_launch(
                process->wall, record, shaped->of_nccl ? KT_LAYER_COLLECTIVE : KT_LAYER_KERNEL,
                shaped->weight > 0 ? shaped->sum_ns / shaped->weight : shaped->rough_ns, steady);
    }
    return true;
}

static void end_process(kt_side *side, const kerntape_tape *tape)
{
    gathering *process = side->process;
    kt_sums unused = {0};
    kt_strata_finish(&process->strata, tape, &unused);
    /* A launcher or a data loader that only touched CUDA is no copy of the job. */
    kt_wall_finish(process->wall, process->launched ? &side->times : NULL);
    free(process);
    side->process = NULL;
    side->sources++;
}

static void end_tape(void *state, const kt_source *source)
{
    kt_side *side = state;
    const kerntape_tape *tape = source->tape;
    gathering *process = process_of(side, source);
    const kt_step_plan *plan = process->plan;
    if (process->launched) {
        side->processes++;
        side->with_steps += plan->cut_count > 0;
        side->steps += plan->steps;
        for (size_t bin = 1; bin < KT_BINS; bin++)
            side->steps_in_bin[bin] += plan->steps_in_bin[bin];
        kt_setup_add_tape(&side->setup, tape);
        kt_setup_add_fact(&side->setup, "recorded by", kt_origin_name(source->origin));
    }
    if (process->launched && spans_process(side, source)) {
        kt_wall_add_end(process->wall, tape);
        if (tape->process_start_ns > 0 && tape->init_start_ns > 0) {
            side->with_start++;
            side->before_cuda_ns +=
                (double)kt_greater(0, tape->init_start_ns - tape->process_start_ns);
        }
    }
    end_process(side, tape);
}

kt_analysis kt_side_analysis(kt_side *side)
{
    return (kt_analysis){
        .state = side, .record = take_record, .tape_end = end_tape, .reads_imports = true};
}

void kt_side_finish(kt_side *side)
{
    if (!side->scan->filter->kernel_count || side->scan->totals.graph_kernels)
        return;
    for (kt_shaped *each = side->shapes; each; each = each->hh.next)
        each->key.listed = false; /* none is looked up any more */
}

kt_sum kt_shaped_sum(const kt_shaped *shaped, bool per_step)
{
    kt_sum sum = shaped->sums[1];
    if (!per_step)
        kt_sum_add(&sum, &shaped->sums[0]);
    return sum;
}

double kt_side_units(const kt_side *side, bool per_step)
{
    int64_t units = per_step ? 0 : side->processes;
    for (size_t bin = 1; per_step && bin < KT_BINS; bin++)
        units += side->steps_in_bin[bin];
    return (double)kt_greater(units, 1);
}

double kt_side_steps_each(const kt_side *side)
{
    return kt_side_units(side, true) / kt_side_units(side, false);
}

void kt_side_free(kt_side *side)
{
    if (side->process)
        end_process(side, &(kerntape_tape){0});
    KT_HASH_FREE(side->shapes, free);
    kt_setup_free(&side->setup);
    kt_step_plans_free(&side->plans);
}
