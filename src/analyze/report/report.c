#include "analyze/report/report.h"

#include "analyze/report/verdict.h"
#include "analyze/steps/chosen.h"

enum { MOST_SCOUTS = 4 };

/* What is gathered while one tape is read. */
struct kt_report_tape {
    kt_replay replay;
    kt_step_finder *finder;
    /* The finder answers only at the end, which for a long tape is too late to leave the warm-up
     * out. So another is shown the first batch alone, or the next few if that has no steps. */
    kt_step_finder *scout;
    size_t scouts;
    bool chosen;                          /* the filter says which time to judge */
    int64_t steps_start_ns, steps_end_ns; /* of those that it names, so far */
};

void kt_report_init(kt_report *report, const kt_filter *filter, int64_t origin_ns)
{
    *report = (kt_report){.filter = filter, .origin_ns = origin_ns, .sites = kt_call_sites_new()};
}

/* The first point from `inside_ns` towards `outside_ns` that is in none of the chosen steps. */
static int64_t edge_ns(const kt_filter *filter, int64_t inside_ns, int64_t outside_ns)
{
    for (int64_t half; (half = (outside_ns - inside_ns) / 2);)
        *(kt_chosen_holds(filter, inside_ns + half) ? &inside_ns : &outside_ns) = inside_ns + half;
    return outside_ns;
}

/* The judged time is what the filter leaves of this. */
static void choose_time(const kt_report *report, int64_t from_ns, int64_t to_ns)
{
    const kt_filter *filter = report->filter;
    kt_replay *replay = &report->tape->replay;
    if (filter->has_from)
        from_ns = kt_greater(from_ns, kt_plus(report->origin_ns, filter->from_ns));
    if (filter->has_to)
        to_ns = kt_lesser(to_ns, kt_plus(report->origin_ns, filter->to_ns));
    replay->from_ns = kt_replay_time_ns(replay, from_ns);
    replay->to_ns = kt_replay_time_ns(replay, to_ns);
}

/* From the first of the chosen steps to the last, as their records come. */
static void follow_steps(const kt_report *report, int64_t at_ns)
{
    struct kt_report_tape *own = report->tape;
    if (at_ns <= 0 || at_ns < own->steps_end_ns || !kt_chosen_holds(report->filter, at_ns))
        return;
    if (!own->steps_end_ns)
        own->steps_start_ns = edge_ns(report->filter, at_ns, 0) + 1;
    own->steps_end_ns = edge_ns(report->filter, at_ns, INT64_MAX);
    choose_time(report, own->steps_start_ns, own->steps_end_ns);
}

static void begin_tape(kt_report *report, const kt_source *source)
{
    struct kt_report_tape *own = report->tape = XCNEW(struct kt_report_tape);
    kt_replay_init(&own->replay, source->tape, report->sites);
    const kt_filter *filter = report->filter;
    own->chosen = kt_filter_chooses_time(filter);
    choose_time(report, 0, filter->steps.count ? 0 : INT64_MAX);
    own->finder = kt_step_finder_new(report->filter);
    own->scout = own->chosen ? NULL : kt_step_finder_new(report->filter);
}

/* Returns false if it is too late for that. */
static bool judge_from(kt_replay *replay, int64_t epoch_ns)
{
    int64_t from_ns = kt_replay_time_ns(replay, epoch_ns);
    if (from_ns < replay->played_ns)
        return false;
    kt_replay_clear(replay);
    replay->from_ns = from_ns;
    return true;
}

static void hear_scout(const kt_report *report, struct kt_report_tape *own)
{
    kt_steps steps;
    kt_step_finder_finish(own->scout, &steps);
    own->scout = NULL;
    bool settled = steps.steady > 1 && judge_from(&own->replay, steps.steady_start_ns);
    if (!settled && ++own->scouts < MOST_SCOUTS)
        own->scout = kt_step_finder_new(report->filter);
    kt_steps_free(&steps);
}

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    kt_report *report = state;
    if (!report->tape)
        begin_tape(report, source);
    struct kt_report_tape *own = report->tape;
    if (record->kind == KERNTAPE_KERNEL && record->node >= 0)
        return true; /* its graph stands for it */
    if (report->filter->steps.count)
        follow_steps(report, record->host_start_ns);
    kt_step_finder_add(own->finder, record);
    if (own->scout)
        kt_step_finder_add(own->scout, record);
    kt_replay_add(&own->replay, record, name);
    if (kt_replay_is_full(&own->replay)) {
        if (own->scout)
            hear_scout(report, own);
        kt_replay_play(&own->replay, false);
    }
    return true;
}

/* Returns whether the judged time is that of the steady steps. */
static bool play_the_rest(struct kt_report_tape *own, const kt_steps *steps)
{
    kt_replay *replay = &own->replay;
    bool steady = !own->chosen && steps->steady > 1;
    if (steady && !judge_from(replay, steps->steady_start_ns))
        steady = replay->from_ns >= kt_replay_time_ns(replay, steps->steady_start_ns);
    /* The GPU finishes the steps of a host that runs ahead long after they end. */
    if (steady && !steps->runs_ahead)
        replay->to_ns = kt_greater(replay->played_ns, kt_replay_time_ns(replay, steps->end_ns));
    kt_replay_play(replay, true);
    return steady;
}

static void time_periods(const kt_replay *replay, const kt_steps *steps, kt_judged_gpu *gpu)
{
    const kerntape_tape *tape = replay->tape;
    int64_t from_ns = kt_greater(replay->from_ns, replay->first_ns);
    int64_t to_ns = kt_greater(from_ns, kt_lesser(replay->to_ns, replay->last_ns));
    int64_t start_ns = tape->process_start_ns > 0 ? tape->process_start_ns : tape->start_ns;
    start_ns = kt_lesser(kt_replay_time_ns(replay, start_ns), replay->first_ns);
    int64_t warm_up_ns =
        steps->count ? kt_replay_time_ns(replay, steps->start_ns) : replay->first_ns;
    warm_up_ns = kt_greater(start_ns, kt_lesser(warm_up_ns, from_ns));
    gpu->periods_ns[KT_START_UP] = warm_up_ns - start_ns;
    gpu->periods_ns[KT_WARM_UP] = from_ns - warm_up_ns;
    gpu->periods_ns[KT_JUDGED_TIME] = to_ns - from_ns;
    gpu->periods_ns[KT_ENDING] = kt_greater(0, kt_replay_time_ns(replay, tape->end_ns) - to_ns);
}

static void count_steps(const kt_replay *replay, const kt_steps *steps, kt_judged_gpu *gpu)
{
    gpu->steps = steps->count;
    gpu->warm_up_steps = steps->warm_up;
    gpu->step_ns = steps->steady ? steps->median_ns : KERNTAPE_UNKNOWN;
    gpu->incomplete_steps = steps->incomplete;
    gpu->slow_steps = steps->slow;
    gpu->period = steps->period;
    gpu->judged_steps = gpu->steady ? steps->count - steps->warm_up : 0;
    int64_t first_step = 0;
    for (const kt_step *row = steps->rows; row < steps->rows + steps->row_count; row++) {
        if (!row->number || !kt_is_judged(replay, kt_replay_time_ns(replay, row->start_ns)))
            continue;
        /* The steps between those that a filter names have no rows, but are judged too. */
        first_step = first_step ? first_step : row->number;
        if (!gpu->steady)
            gpu->judged_steps = row->number - first_step + 1;
        if (row->phase != KT_PHASE_INCOMPLETE && row->end_ns - row->start_ns > gpu->slowest_ns) {
            gpu->slowest_ns = row->end_ns - row->start_ns;
            gpu->slowest_step = row->number;
        }
    }
    /* It may lie beyond the rows that were kept. */
    const kt_step *worst = &steps->slowest[0];
    if (gpu->steady && steps->slowest_count && worst->end_ns - worst->start_ns > gpu->slowest_ns) {
        gpu->slowest_ns = worst->end_ns - worst->start_ns;
        gpu->slowest_step = worst->number;
    }
}

/* A rank often does a little on a GPU that is not its own. */
static bool is_worth_judging(const kt_report *report, const kt_replay *replay,
                             const kt_board *board)
{
    int64_t works = 0, busy_ns = 0;
    for (size_t i = 0; i < replay->board_count; i++) {
        works += replay->boards[i]->works;
        busy_ns = kt_plus(busy_ns, replay->boards[i]->tab.covered_ns[KT_COPYING]);
    }
    if (report->tape->chosen && !kt_judged_ns(replay, replay->first_ns, replay->last_ns))
        return false;
    if (!board->works || report->filter->devices.count)
        return board->works && kt_ranges_hold(&report->filter->devices, board->device);
    return kt_reaches_percent(board->works, works, KT_SIDE_GPU_PERCENT) ||
           (busy_ns &&
            kt_reaches_percent(board->tab.covered_ns[KT_COPYING], busy_ns, KT_SIDE_GPU_PERCENT));
}

static void judge_board(kt_report *report, const kt_board *board, const kt_steps *steps,
                        bool steady)
{
    const kt_replay *replay = &report->tape->replay;
    const kerntape_tape *tape = replay->tape;
    KT_RESERVE(report->gpus, report->gpu_capacity, report->gpu_count + 1);
    kt_judged_gpu *gpu = &report->gpus[report->gpu_count++];
    *gpu = (kt_judged_gpu){.host = xstrdup(tape->host),
                           .pid = tape->pid,
                           .rank = tape->rank,
                           .device = board->device,
                           .steady = steady};
    time_periods(replay, steps, gpu);
    count_steps(replay, steps, gpu);
    kt_case_judge(
        &(kt_case){.report = report, .replay = replay, .board = board, .steps = steps, .gpu = gpu});
    bool *lacks = report->lacks;
    lacks[KT_LACKS_TIMINGS] |= !replay->any_timed;
    lacks[KT_LACKS_CALLS] |= !replay->any_calls;
    lacks[KT_LACKS_CPU_CLOCK] |= !tape->has_cpu_clock;
    lacks[KT_LACKS_READINGS] |= !board->clocks.count;
    lacks[KT_LACKS_GRAPH_COMMUNICATION] |= replay->graphs_communicate;
}

static void end_tape(void *state, const kt_source *source)
{
    kt_report *report = state;
    struct kt_report_tape *own = report->tape;
    if (!own)
        return;
    if (own->scout)
        kt_step_finder_discard(own->scout);
    kt_steps steps;
    kt_step_finder_finish(own->finder, &steps);
    bool steady = play_the_rest(own, &steps);
    for (size_t i = 0; i < own->replay.board_count; i++)
        if (is_worth_judging(report, &own->replay, own->replay.boards[i]))
            judge_board(report, own->replay.boards[i], &steps, steady);
    const kt_totals *totals = &source->totals;
    report->lacks[KT_LACKS_RECORDS] |=
        totals->lost || totals->lost_calls || totals->damaged_parts || totals->pauses;
    kt_steps_free(&steps);
    kt_replay_free(&own->replay);
    kt_call_sites_forget_reader(report->sites);
    free(own);
    report->tape = NULL;
}

kt_analysis kt_report_analysis(kt_report *report)
{
    return (kt_analysis){.state = report, .record = take_record, .tape_end = end_tape};
}

static int by_cost(const void *a, const void *b)
{
    const kt_finding *left = a, *right = b;
    int order = kt_rising(right->cost.ns[KT_LIKELY], left->cost.ns[KT_LIKELY]);
    return order ? order : kt_rising(left->kind, right->kind);
}

void kt_report_finish(kt_report *report)
{
    if (report->finding_count)
        qsort(report->findings, report->finding_count, sizeof(kt_finding), by_cost);
    kt_judged_gpu *all = &report->all;
    for (size_t i = 0; i < report->gpu_count; i++)
        if (report->gpus[i].slowest_ns > report->gpus[report->slowest_gpu].slowest_ns)
            report->slowest_gpu = i;
    *all = report->gpu_count ? report->gpus[report->slowest_gpu]
                             : (kt_judged_gpu){.health = KT_UNTOLD, .step_ns = KERNTAPE_UNKNOWN};
    for (size_t i = 0; i < report->gpu_count; i++) {
        const kt_judged_gpu *gpu = &report->gpus[i];
        if (i == report->slowest_gpu)
            continue;
        all->health = gpu->health > all->health ? gpu->health : all->health;
        all->steady &= gpu->steady;
        for (kt_period period = 0; period < KT_PERIOD_COUNT; period++)
            all->periods_ns[period] = kt_plus(all->periods_ns[period], gpu->periods_ns[period]);
        for (kt_time_part part = 0; part < KT_TIME_PART_COUNT; part++)
            kt_bounded_add(&all->parts[part], &gpu->parts[part]);
    }
}

int64_t kt_wall_ns(const kt_judged_gpu *gpu)
{
    int64_t ns = 0;
    for (kt_period period = 0; period < KT_PERIOD_COUNT; period++)
        ns = kt_plus(ns, gpu->periods_ns[period]);
    return ns;
}

void kt_report_free(kt_report *report)
{
    for (size_t i = 0; i < report->gpu_count; i++)
        free(report->gpus[i].host);
    free(report->gpus);
    free(report->findings);
    kt_call_sites_free(report->sites);
}
