#include "analyze/diff/parts.h"

#include "analyze/diff/kernels.h"

/* Two runs cannot show how much a third would differ, so each part is allowed this share of its
 * lesser side, beyond what sampling and the steps show. What is done once varies the most. */
#define START_UP_DRIFT 0.2
#define HOST_DRIFT 0.05
#define LEAST_RUN_MARGIN_NS 1e6

/* One side's figures for a process or a step. The last of each array is the total. */
typedef struct {
    double ns[KT_DIFF_PART_COUNT + 1];
    double sampling_ns[KT_DIFF_PART_COUNT + 1], stepping_ns[KT_DIFF_PART_COUNT + 1]; /* margins */
    double steps; /* the steady ones of a process */
} figures;

enum { TOTAL = KT_DIFF_PART_COUNT };

/* The GPU's work in one phase. Launches are as the job queued them, so a graph is one. */
typedef struct {
    kt_sum launches, collectives, graph_kernels, graph_collectives, unlisted;
} work;

static work work_of(const kt_side *side, size_t phase)
{
    work all = {0};
    for (const kt_shaped *each = side->shapes; each; each = each->hh.next) {
        kt_sum sum = each->sums[phase];
        if (each->key.listed)
            sum.estimated_ns += sum.bound_ns;
        if (each->key.in_graph)
            kt_sum_add(each->of_nccl ? &all.graph_collectives : &all.graph_kernels, &sum);
        else
            kt_sum_add(each->of_nccl ? &all.collectives : &all.launches, &sum);
        if (!each->key.in_graph && !each->key.listed && !each->of_nccl)
            kt_sum_add(&all.unlisted, &sum);
    }
    return all;
}

static double total_ns_of(const kt_sum *sum)
{
    return (double)sum->measured_ns + sum->estimated_ns;
}

static double margin_ns_of(const kt_sum *sum)
{
    return fmax(0, (double)kt_estimate_of(sum).margin_ns);
}

bool kt_side_is_timed(const kt_side *side)
{
    int64_t launches = 0, unknown = 0;
    for (const kt_shaped *each = side->shapes; each; each = each->hh.next) {
        kt_sum sum = kt_shaped_sum(each, false);
        launches += each->key.listed ? 0 : sum.launches;
        unknown += each->key.listed ? 0 : sum.unknown;
    }
    return unknown * 2 < launches || !launches;
}

static void assign_layers(const kt_side sides[2], kt_diff_part part_of[KT_LAYERS])
{
    unsigned lacks = sides[0].scan->lacks | sides[1].scan->lacks;
    bool calls = !(lacks & KT_LACKS_HOST_TIMES), start = calls && !(lacks & KT_LACKS_START_UP);
    part_of[KT_LAYER_KERNEL] = KT_IN_KERNELS;
    part_of[KT_LAYER_COLLECTIVE] = KT_IN_COMMUNICATION;
    part_of[KT_LAYER_COPY] = KT_IN_COPIES;
    part_of[KT_LAYER_SETUP_CALL] = part_of[KT_LAYER_EARLY] = start ? KT_IN_START_UP : KT_IN_HOST;
    part_of[KT_LAYER_ALLOC_CALL] = calls ? KT_IN_ALLOCATION : KT_IN_HOST;
    part_of[KT_LAYER_COPY_CALL] = calls ? KT_IN_COPIES : KT_IN_HOST;
    part_of[KT_LAYER_NCCL_CALL] = calls ? KT_IN_COMMUNICATION : KT_IN_HOST;
    part_of[KT_LAYER_WAIT] = calls ? KT_IN_REST : KT_IN_HOST;
    part_of[KT_LAYER_HOST] = KT_IN_HOST;
    if (kt_side_is_timed(&sides[0]) && kt_side_is_timed(&sides[1]))
        return;
    /* Nobody knows when the GPU was busy, so nor what any call was waiting for. */
    for (kt_layer layer = 0; layer < KT_LAYERS; layer++)
        if (part_of[layer] != KT_IN_START_UP && part_of[layer] != KT_IN_ALLOCATION)
            part_of[layer] = KT_IN_REST;
}

/* The sweep placed untimed work by guesses. This puts the final estimates in their place, at the
 * cost of the time that nothing else explains. */
static void correct(double ns[KT_LAYERS], const kt_wall_times *times, size_t phase, const work *all)
{
    const double *placed_ns = times->placed_ns[phase];
    double *kernels = &ns[KT_LAYER_KERNEL], *collectives = &ns[KT_LAYER_COLLECTIVE];
    double idle_ns = ns[KT_LAYER_WAIT] + ns[KT_LAYER_HOST];
    double room_ns = *kernels + *collectives + idle_ns;
    if (placed_ns[KT_LAYER_KERNEL] > 0)
        *kernels = fmin(room_ns, fmax(*kernels, times->one_stream_ns[phase]) *
                                     (total_ns_of(&all->launches) / placed_ns[KT_LAYER_KERNEL]));
    if (placed_ns[KT_LAYER_COLLECTIVE] > 0)
        *collectives *= total_ns_of(&all->collectives) / placed_ns[KT_LAYER_COLLECTIVE];
    *collectives = fmin(*collectives, room_ns - *kernels);
    double left_ns = room_ns - *kernels - *collectives;
    ns[KT_LAYER_WAIT] = idle_ns > 0 ? left_ns * (ns[KT_LAYER_WAIT] / idle_ns) : left_ns;
    ns[KT_LAYER_HOST] = left_ns - ns[KT_LAYER_WAIT];

    /* Nothing says what ran beside a graph's collectives, so they get their share of its time. */
    double inside_ns = total_ns_of(&all->graph_collectives);
    if (inside_ns > 0) {
        double others_ns = total_ns_of(&all->graph_kernels) + total_ns_of(&all->unlisted);
        double moved_ns = fmin(inside_ns, *kernels * inside_ns / (inside_ns + others_ns));
        *kernels -= moved_ns;
        *collectives += moved_ns;
    }
}

static void add_phase(figures *own, const kt_side *side, size_t phase, const kt_diff_part *part_of)
{
    double ns[KT_LAYERS] = {0};
    for (size_t bin = phase; bin < (phase ? KT_BINS : 1); bin++)
        for (kt_layer layer = 0; layer < KT_LAYERS; layer++)
            ns[layer] += side->times.ns[bin][layer];
    work all = work_of(side, phase);
    correct(ns, &side->times, phase, &all);
    for (kt_layer layer = 0; layer < KT_LAYERS; layer++) {
        own->ns[part_of[layer]] += ns[layer];
        own->ns[TOTAL] += ns[layer];
    }
    double kernels_ns = margin_ns_of(&all.launches);
    double collectives_ns = margin_ns_of(&all.collectives) + margin_ns_of(&all.graph_collectives);
    own->sampling_ns[KT_IN_KERNELS] += kernels_ns;
    own->sampling_ns[KT_IN_COMMUNICATION] += collectives_ns;
    /* What the estimates miss ends up in these two. */
    own->sampling_ns[KT_IN_HOST] += hypot(kernels_ns, collectives_ns);
    own->sampling_ns[KT_IN_REST] += hypot(kernels_ns, collectives_ns);
}

/* The margin of a step's mean, from the means of runs of steps. Neighbouring steps are alike, so
 * their own spread would promise too much. */
static double stepping_ns_of(const kt_side *side, size_t part, const kt_diff_part *part_of)
{
    double bins = 0, mean_ns = 0, squares = 0;
    for (size_t bin = 1; bin < KT_BINS; bin++) {
        double ns = 0;
        if (!side->steps_in_bin[bin])
            continue;
        for (kt_layer layer = 0; layer < KT_LAYERS; layer++)
            ns += part == TOTAL || part_of[layer] == part ? side->times.ns[bin][layer] : 0;
        double off_ns = ns / (double)side->steps_in_bin[bin] - mean_ns;
        mean_ns += off_ns / ++bins;
        squares += off_ns * off_ns * (bins - 1) / bins;
    }
    return bins > 1 ? kt_student_t(bins - 1) * sqrt(squares / (bins - 1) / bins) : 0;
}

static figures figures_of(const kt_side *side, kt_stretch stretch, const kt_diff_part *part_of)
{
    figures own = {0};
    if (stretch != KT_STEADY_STEP)
        add_phase(&own, side, 0, part_of);
    if (stretch != KT_OUTSIDE_STEPS)
        add_phase(&own, side, 1, part_of);
    double units = kt_side_units(side, stretch == KT_STEADY_STEP);
    double steps = stretch == KT_OUTSIDE_STEPS ? 0 : kt_side_units(side, true) / units;
    own.steps = kt_side_steps_each(side);
    for (size_t part = 0; part <= TOTAL; part++) {
        own.ns[part] /= units;
        own.sampling_ns[part] /= units;
        own.stepping_ns[part] = steps * stepping_ns_of(side, part, part_of);
    }
    return own;
}

/* Both sides are given the spread of the calmer one. Stalls or a slowdown that only one side has
 * are a change, and not its noise. */
static double stepping_margin_ns(const figures sides[2], size_t part, kt_stretch stretch)
{
    double a_ns = sides[0].stepping_ns[part], b_ns = sides[1].stepping_ns[part];
    double ratio = stretch == KT_STEADY_STEP ? sides[0].steps / sides[1].steps : 1;
    a_ns *= sqrt(1 + ratio);
    b_ns *= sqrt(1 + 1 / ratio);
    /* A single step shows no spread, which does not make it calm. */
    return sides[0].steps < 2 || sides[1].steps < 2 ? fmax(a_ns, b_ns) : fmin(a_ns, b_ns);
}

static double drift_of(kt_diff_part part)
{
    return part == KT_IN_START_UP  ? START_UP_DRIFT
           : part == KT_IN_KERNELS ? KT_GPU_DRIFT
                                   : HOST_DRIFT;
}

static void round_parts(kt_wall_split *split, const figures sides[2])
{
    for (size_t side = 0; side < 2; side++) {
        int64_t *rounded[KT_DIFF_PART_COUNT];
        for (size_t part = 0; part < KT_DIFF_PART_COUNT; part++)
            rounded[part] = &split->parts[part].ns[side];
        split->total.ns[side] = kt_round_signed(sides[side].ns[TOTAL]);
        if (sides[side].ns[TOTAL] < 0x1p58) /* more comes only from a damaged file */
            kt_round_to_sum(sides[side].ns, rounded, KT_DIFF_PART_COUNT, split->total.ns[side]);
        else
            *rounded[KT_IN_KERNELS] = split->total.ns[side];
    }
}

kt_wall_split kt_split_wall(const kt_side sides[2], kt_stretch stretch)
{
    kt_diff_part part_of[KT_LAYERS];
    assign_layers(sides, part_of);
    const figures both[2] = {figures_of(&sides[0], stretch, part_of),
                             figures_of(&sides[1], stretch, part_of)};
    kt_wall_split split = {.total.known = true};
    round_parts(&split, both);
    for (kt_layer layer = 0; layer < KT_LAYERS; layer++)
        split.parts[part_of[layer]].known = true;
    double least_ns = stretch == KT_STEADY_STEP ? 0 : LEAST_RUN_MARGIN_NS, drift_ns = 0;
    for (kt_diff_part part = 0; part < KT_DIFF_PART_COUNT; part++) {
        double own_ns = drift_of(part) * fmin(both[0].ns[part], both[1].ns[part]);
        drift_ns = hypot(drift_ns, own_ns);
        split.parts[part].margin_ns =
            hypot(hypot(both[0].sampling_ns[part], both[1].sampling_ns[part]),
                  hypot(stepping_margin_ns(both, part, stretch),
                        part == KT_IN_KERNELS ? own_ns : fmax(own_ns, least_ns)));
    }
    split.total.margin_ns =
        hypot(stepping_margin_ns(both, TOTAL, stretch), fmax(drift_ns, least_ns));
    if (stretch == KT_STEADY_STEP)
        split.kernel_step_margin_ns = stepping_margin_ns(both, KT_IN_KERNELS, stretch);
    return split;
}

static figures kernel_figures_of(const kt_side *side, bool per_step)
{
    kt_sum sums[KT_DIFF_PART_COUNT + 1] = {0};
    for (const kt_shaped *each = side->shapes; each; each = each->hh.next) {
        kt_sum sum = each->key.listed ? (kt_sum){0} : kt_shaped_sum(each, per_step);
        kt_sum_add(&sums[each->of_nccl ? KT_IN_COMMUNICATION : KT_IN_KERNELS], &sum);
        kt_sum_add(&sums[TOTAL], &sum);
    }
    figures own = {0};
    for (size_t part = 0; part <= TOTAL; part++) {
        own.ns[part] = total_ns_of(&sums[part]) / kt_side_units(side, per_step);
        own.sampling_ns[part] = margin_ns_of(&sums[part]) / kt_side_units(side, per_step);
    }
    return own;
}

kt_wall_split kt_split_kernel_time(const kt_side sides[2], bool per_step)
{
    const figures both[2] = {kernel_figures_of(&sides[0], per_step),
                             kernel_figures_of(&sides[1], per_step)};
    bool known = kt_side_is_timed(&sides[0]) && kt_side_is_timed(&sides[1]);
    kt_wall_split split = {0};
    round_parts(&split, both);
    for (size_t part = 0; part <= TOTAL; part++) {
        kt_change *own = part == TOTAL ? &split.total : &split.parts[part];
        own->known =
            known && (part == TOTAL || part == KT_IN_KERNELS || part == KT_IN_COMMUNICATION);
        own->margin_ns = hypot(hypot(both[0].sampling_ns[part], both[1].sampling_ns[part]),
                               KT_GPU_DRIFT * fmin(both[0].ns[part], both[1].ns[part]));
    }
    return split;
}
