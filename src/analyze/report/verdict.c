#include "analyze/report/verdict.h"

#include <math.h>

struct kt_shaped {
    kt_finding sum;
    int64_t most_ns; /* that one shape costs; the evidence is of that one */
    UT_hash_handle hh;
};

static kt_bounded around(int64_t ns, double below_ns, double above_ns)
{
    return (kt_bounded){
        {ns - kt_lesser(ns, kt_round(below_ns)), ns, kt_plus(ns, kt_round(above_ns))}};
}

/* The parts are disjoint, but for a backlog that outlasts a batch and then proves too long. */
static void fit_parts(kt_bounded *parts, int64_t judged_ns)
{
    int64_t left_ns = judged_ns, least_ns = 0, most_ns = 0;
    for (int part = KT_TIME_UNKNOWN - 1; part >= 0; part--) {
        int64_t *ns = parts[part].ns;
        ns[KT_LIKELY] = kt_greater(0, kt_lesser(ns[KT_LIKELY], left_ns));
        ns[KT_LOW] = kt_lesser(ns[KT_LOW], ns[KT_LIKELY]);
        ns[KT_HIGH] = kt_lesser(judged_ns, kt_greater(ns[KT_HIGH], ns[KT_LIKELY]));
        left_ns -= ns[KT_LIKELY];
        least_ns += ns[KT_LOW];
        most_ns += ns[KT_HIGH];
    }
    parts[KT_TIME_UNKNOWN] =
        (kt_bounded){{kt_greater(0, judged_ns - most_ns), left_ns, judged_ns - least_ns}};
}

static void split_time(const kt_tab *tab, kt_judged_gpu *gpu)
{
    kt_bounded *parts = gpu->parts, idle = {{0}};
    memcpy(parts, tab->parts, sizeof gpu->parts);
    for (kt_time_part part = 0; part < KT_TIME_PART_COUNT; part++)
        kt_bounded_add(&idle, &parts[part]);
    const int64_t *covered_ns = tab->covered_ns;
    const double *doubt_ns = tab->doubt_ns;
    int64_t judged_ns = gpu->periods_ns[KT_JUDGED_TIME];
    int64_t exposed_ns = covered_ns[KT_COMMUNICATING] - covered_ns[KT_COMPUTING];
    /* Where compute lies decides too how much of the rest is exposed. */
    double moved = doubt_ns[KT_COMPUTING] / (double)kt_greater(1, covered_ns[KT_COMPUTING]);
    double exposed_doubt_ns = doubt_ns[KT_COMMUNICATING] + fmin(1, moved) * (double)exposed_ns;
    double copies_doubt_ns = doubt_ns[KT_TRANSFERRING] + doubt_ns[KT_COPYING];
    parts[KT_TIME_COMMUNICATION] = around(exposed_ns, exposed_doubt_ns, exposed_doubt_ns);
    parts[KT_TIME_COPIES] = around(covered_ns[KT_COPYING] - covered_ns[KT_COMMUNICATING],
                                   copies_doubt_ns, copies_doubt_ns);
    parts[KT_TIME_BETWEEN] = around(tab->between_ns, 0, 0);
    /* Anchors hold compute tighter than its timings do: it can differ only as the rest does. */
    double rest_ns = exposed_doubt_ns + copies_doubt_ns + (double)tab->between_ns / 2;
    double less_ns = (double)kt_greater(0, idle.ns[KT_HIGH] - idle.ns[KT_LIKELY]) + rest_ns;
    double more_ns = (double)kt_greater(0, idle.ns[KT_LIKELY] - idle.ns[KT_LOW]) + rest_ns;
    /* But they are only limits: a wait may return late, and queued work may start late. */
    less_ns = fmax(fmin(doubt_ns[KT_COMPUTING], less_ns), tab->stretched_ns);
    parts[KT_TIME_COMPUTE] =
        around(covered_ns[KT_COMPUTING], less_ns, fmin(doubt_ns[KT_COMPUTING], more_ns));
    fit_parts(parts, judged_ns);
}

bool kt_case_is_costly(const kt_case *of, int64_t cost_ns, int percent)
{
    return kt_reaches_percent(cost_ns, of->gpu->periods_ns[KT_JUDGED_TIME], percent);
}

static bool is_same(const kt_finding *a, const kt_finding *b)
{
    return a->kind == b->kind && a->cause == b->cause && a->site == b->site &&
           a->kernel == b->kernel;
}

void kt_case_submit(kt_case *of, kt_finding *found, int percent)
{
    kt_report *report = of->report;
    int64_t judged_ns = of->gpu->periods_ns[KT_JUDGED_TIME], *cost_ns = found->cost.ns;
    if (!kt_case_is_costly(of, cost_ns[KT_LIKELY], percent))
        return;
    cost_ns[KT_LIKELY] = kt_lesser(cost_ns[KT_LIKELY], judged_ns);
    cost_ns[KT_LOW] = kt_lesser(cost_ns[KT_LOW], cost_ns[KT_LIKELY]);
    cost_ns[KT_HIGH] = kt_lesser(kt_greater(cost_ns[KT_HIGH], cost_ns[KT_LIKELY]), judged_ns);
    found->gpus = 1;
    found->worst_gpu = report->gpu_count - 1;
    found->worst_share = (double)cost_ns[KT_LIKELY] / (double)judged_ns;
    of->gpu->health = KT_TROUBLED;
    if (cost_ns[KT_LIKELY] > of->first_cost_ns) {
        of->first_cost_ns = cost_ns[KT_LIKELY];
        of->gpu->first = found->kind;
    }
    for (kt_finding *known = report->findings; known < report->findings + report->finding_count;
         known++) {
        if (!is_same(known, found))
            continue;
        kt_bounded_add(&found->cost, &known->cost);
        found->gpus += known->gpus;
        *known = found->worst_share > known->worst_share ? *found : *known;
        known->cost = found->cost;
        known->gpus = found->gpus;
        return;
    }
    KT_RESERVE(report->findings, report->finding_capacity, report->finding_count + 1);
    report->findings[report->finding_count++] = *found;
}

bool kt_case_has_kernel(const kt_case *of, const kt_task *task)
{
    const kt_name *name = task->key.name;
    return task->key.device == of->board->device && task->labour == KT_COMPUTING &&
           name->kind == KERNTAPE_KERNEL && kt_filter_passes_name(of->report->filter, name->text);
}

void kt_shapes_add(kt_shapes *shapes, const kt_finding *found)
{
    struct kt_shaped *known;
    HASH_FIND_PTR(shapes->by_kernel, &found->kernel, known);
    if (!known) {
        known = XCNEW(struct kt_shaped);
        known->sum.kernel = found->kernel;
        HASH_ADD_PTR(shapes->by_kernel, sum.kernel, known);
    }
    kt_bounded cost = known->sum.cost;
    kt_bounded_add(&cost, &found->cost);
    if (found->cost.ns[KT_LIKELY] >= known->most_ns) {
        known->most_ns = found->cost.ns[KT_LIKELY];
        known->sum = *found;
    }
    known->sum.cost = cost;
}

void kt_shapes_submit(kt_shapes *shapes, kt_case *of)
{
    for (struct kt_shaped *each = shapes->by_kernel; each; each = each->hh.next)
        kt_case_submit(of, &each->sum, KT_COSTLY_PERCENT);
    KT_HASH_FREE(shapes->by_kernel, free);
}

void kt_case_judge(kt_case *of)
{
    kt_judged_gpu *gpu = of->gpu;
    split_time(&of->board->tab, gpu);
    gpu->health = KT_UNTOLD;
    if (gpu->periods_ns[KT_JUDGED_TIME] < KT_LEAST_JUDGED_NS)
        return;
    int64_t unused_ns = 0;
    for (kt_time_part part = KT_TIME_LAUNCHING; part < KT_TIME_PART_COUNT; part++)
        unused_ns += gpu->parts[part].ns[KT_LIKELY];
    /* The kernels that a filter leaves out may be the trouble. */
    if (!kt_case_is_costly(of, unused_ns, KT_UNTOLD_PERCENT) && !of->report->filter->kernel_count)
        gpu->health = KT_HEALTHY;
    kt_find_idling(of);
    kt_find_exposure(of);
    kt_find_throttling(of);
    kt_find_sharing(of);
    kt_find_crowding(of);
    kt_find_poor_grids(of);
    kt_find_slowdown(of);
}
