#include "analyze/live/pace.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "analyze/steps/told.h"
#include "analyze/totals.h"

enum {
    FEW_EVENTS = 1 << 11, /* which any process may keep */
    MOST_EVENTS = 1 << 18,
    BATCH_EVENTS = 1 << 14, /* that are sorted together, once there is a pattern */
    MOST_ROOMS = 16,
    CONVINCING_STEPS = 8, /* of an optimizer */
    FITTING_ANCHORS = 3,
    MISSED_STEPS = 16, /* after which a pattern has gone */
};
#define MEAN_SPAN_NS 60000000000
#define SHORT_LESSON_NS 30000000000 /* if it has shown many steps */
#define LONG_LESSON_NS 600000000000
#define RELEARN_NS 300000000000 /* what no optimizer confirms */

static void pass_boundary(kt_pace *pace, int64_t at_ns)
{
    if (pace->boundary_ns && at_ns > pace->boundary_ns) {
        pace->first_ns = pace->strides ? pace->first_ns : pace->boundary_ns;
        pace->recent_ns[pace->strides++ % KT_RECENT_STEPS] = at_ns - pace->boundary_ns;
        pace->steps += at_ns > pace->counted_ns;
        pace->counted_ns = kt_greater(pace->counted_ns, at_ns);
    }
    pace->boundary_ns = kt_greater(pace->boundary_ns, at_ns);
}

static void start_over(kt_pace *pace, kt_step_source source)
{
    pace->source = source;
    pace->strides = pace->waits = 0;
    pace->boundary_ns = 0;
}

static bool has_optimizer(const kt_pace *pace)
{
    return pace->pattern.anchor.symbol & KT_SYMBOL_OPTIMIZER;
}

static size_t period_of(const kt_pace *pace)
{
    return pace->pattern.head + pace->pattern.tail;
}

static void scan(kt_pace *pace)
{
    for (; pace->scanned < pace->count; pace->scanned++) {
        const kt_event *event = &pace->events[pace->scanned];
        pace->horizon_ns = kt_greater(pace->horizon_ns, event->at_ns);
        pace->since_anchor += kt_event_is_launch(event);
        pace->waits += pace->boundary_ns && kt_event_is_wait(event);
        pace->saw_optimizer |= (event->symbol & KT_SYMBOL_OPTIMIZER) != 0;
        if (event->symbol == KT_SYMBOL_GAP)
            pace->boundary_ns = 0;
        if (!kt_has_feature(event, pace->pattern.anchor, &pace->trail) ||
            (pace->boundary_ns && 4 * pace->since_anchor < period_of(pace)))
            continue;
        pace->since_anchor = pace->excused = 0;
        pace->anchors++;
        pace->after_anchor = pace->scanned + 1;
        pass_boundary(pace, event->at_ns);
    }
}

static void adopt(kt_pace *pace, kt_pattern pattern)
{
    pace->pattern = pattern;
    pace->trail = (kt_trail){0};
    pace->scanned = pace->anchors = pace->after_anchor = 0;
    start_over(pace, KT_STEPS_SEQUENCE);
}

/* Whether its anchor comes back here a few times, and always after about as many launches. */
static bool fits(const kt_pace *pace, const kt_pattern *pattern)
{
    size_t anchors = 0, launches = 0;
    kt_trail trail = {0};
    for (const kt_event *event = pace->events; event < pace->events + pace->count; event++) {
        launches += kt_event_is_launch(event);
        if (!kt_has_feature(event, pattern->anchor, &trail))
            continue;
        if (anchors++ && !kt_is_regular(launches, pattern->head + pattern->tail))
            return false;
        launches = 0;
    }
    return anchors >= FITTING_ANCHORS;
}

static void try_to_learn(kt_pace *pace)
{
    kt_sequence sequence = {0};
    kt_sequence_set(&sequence, pace->events, pace->count);
    kt_pattern pattern;
    pace->tried = pace->count;
    /* An evaluation does not overrule the training's pattern. */
    if (sequence.launch_count && kt_pattern_learn(&pattern, &sequence) &&
        (!has_optimizer(pace) || pattern.anchor.symbol & KT_SYMBOL_OPTIMIZER)) {
        adopt(pace, pattern);
    }
    free(sequence.launches);
}

static bool is_lesson_over(const kt_pace *pace, int64_t now_ns)
{
    int64_t span_ns = kt_minus(now_ns, pace->events[0].at_ns);
    return pace->count == MOST_EVENTS || span_ns > LONG_LESSON_NS ||
           (has_optimizer(pace) && pace->anchors > CONVINCING_STEPS) ||
           (pace->anchors > KT_RECENT_STEPS && span_ns > SHORT_LESSON_NS);
}

static bool is_pattern_missed(const kt_pace *pace, size_t excused)
{
    return pace->pattern.anchor.symbol &&
           pace->since_anchor > MISSED_STEPS * period_of(pace) + excused;
}

static void forget_events(kt_pace *pace)
{
    pace->count = pace->scanned = pace->tried = pace->anchors = pace->after_anchor = 0;
}

/* The job does something else now, so only what followed the last anchor is worth learning from. */
static void begin_lesson_after_anchor(kt_pace *pace)
{
    pace->count -= pace->after_anchor;
    memmove(pace->events, pace->events + pace->after_anchor, pace->count * sizeof *pace->events);
    pace->scanned = pace->count;
    pace->tried = pace->anchors = pace->after_anchor = 0;
    pace->learnt = false;
}

static void go_on_learning(kt_pace *pace, int64_t now_ns)
{
    if (pace->count > pace->tried &&
        (pace->count >= pace->tried + pace->tried / 2 || is_lesson_over(pace, now_ns)))
        try_to_learn(pace);
    scan(pace);
}

static void digest(kt_pace *pace, int64_t now_ns, bool may_learn)
{
    if (!pace->count)
        return;
    kt_events_sort(pace->events + pace->scanned, pace->count - pace->scanned);
    const kt_pattern *offered = &pace->school->pattern;
    if (!pace->learnt && !has_optimizer(pace) && offered->anchor.symbol && fits(pace, offered)) {
        adopt(pace, *offered);
        pace->learnt = true;
    }
    if (!pace->learnt && may_learn)
        go_on_learning(pace, now_ns);
    scan(pace);
    if (is_pattern_missed(pace, pace->excused) && (pace->learnt || pace->after_anchor)) {
        begin_lesson_after_anchor(pace);
        if (may_learn)
            go_on_learning(pace, now_ns);
    }
    if (pace->learnt) {
        pace->learnt =
            has_optimizer(pace) || (pace->saw_optimizer == pace->knew_optimizer &&
                                    kt_minus(pace->horizon_ns, pace->learnt_ns) <= RELEARN_NS);
        forget_events(pace);
    } else if (may_learn && pace->count && is_lesson_over(pace, now_ns)) {
        pace->learnt = true;
        pace->learnt_ns = pace->horizon_ns;
        if (has_optimizer(pace))
            pace->school->pattern = pace->pattern;
        pace->knew_optimizer = pace->saw_optimizer;
        pace->excused = 2 * pace->since_anchor; /* so that fruitless lessons grow rare */
        forget_events(pace);
    }
}

static void push(kt_pace *pace, const kerntape_record *record, uint32_t symbol, uint32_t shape)
{
    int64_t at_ns = symbol == KT_SYMBOL_GAP ? kt_greater(record->host_start_ns, pace->horizon_ns)
                                            : record->host_start_ns;
    if (record->result > 0 || at_ns <= 0)
        return;
    if (pace->count == pace->capacity) {
        if (pace->count >= BATCH_EVENTS)
            digest(pace, at_ns, true);
        if (pace->count == pace->capacity) {
            pace->capacity = pace->capacity ? 2 * pace->capacity : FEW_EVENTS / 8;
            pace->events = XRESIZEVEC(kt_event, pace->events, pace->capacity);
        }
    }
    pace->events[pace->count++] =
        (kt_event){at_ns, kt_plus(at_ns, kt_greater(record->host_ns, 1)), symbol, shape};
}

static void add_range(kt_pace *pace, const kerntape_record *range)
{
    size_t depth = 0;
    for (const char *at = range->range; (at = strstr(at, " > ")); at++)
        depth++;
    if (pace->source != KT_STEPS_RANGE || depth < pace->range_depth) {
        start_over(pace, KT_STEPS_RANGE);
        pace->range_depth = depth;
    }
    /* From end to end, since the range may hold only a part of the step. */
    if (depth != pace->range_depth)
        return;
    pass_boundary(pace, kt_plus(range->host_start_ns, range->host_ns));
    pace->excused = MISSED_STEPS * pace->since_anchor + FEW_EVENTS;
    pace->since_anchor = 0;
    pace->pattern = (kt_pattern){0};
    forget_events(pace);
}

static void add_call(kt_pace *pace, const kerntape_record *record, uint32_t kernel_symbol)
{
    if (record->kind == KERNTAPE_KERNEL && record->node < 0 && kernel_symbol)
        push(pace, record, kernel_symbol, kt_kernel_shape(record));
    else if (record->kind == KERNTAPE_GRAPH)
        push(pace, record, kt_graph_symbol(record), kt_graph_shape(record));
    else if (record->kind == KERNTAPE_COPY)
        push(pace, record, kt_copy_symbol(record), 0);
    else if (record->kind == KERNTAPE_SYNC)
        push(pace, record, KT_SYMBOL_SYNC, 0);
}

/* A profiler's ranges cover only a few steps, so ranges that nobody named can run out. */
static void count_outside_ranges(kt_pace *pace, const kerntape_record *record)
{
    if (!kt_is_launch(record))
        return;
    if (++pace->since_anchor > (pace->strides ? pace->excused : MOST_EVENTS)) {
        start_over(pace, KT_STEPS_NONE);
        pace->learnt = false;
    }
}

void kt_pace_add(kt_pace *pace, const kerntape_record *record, uint32_t kernel_symbol,
                 const char *step_range)
{
    bool told = step_range || pace->source == KT_STEPS_MARKS || pace->source == KT_STEPS_RANGE;
    switch (record->kind) {
    case KERNTAPE_STEP:
        if (step_range)
            break;
        if (pace->source != KT_STEPS_MARKS)
            start_over(pace, KT_STEPS_MARKS);
        forget_events(pace);
        pass_boundary(pace, record->host_start_ns);
        break;
    case KERNTAPE_RANGE:
        if (pace->source != KT_STEPS_MARKS && kt_is_step_range(record->text, step_range))
            add_range(pace, record);
        break;
    case KERNTAPE_LOSS:
    case KERNTAPE_DAMAGE:
    case KERNTAPE_PAUSE:
    case KERNTAPE_RESUME:
        if (!told)
            push(pace, record, KT_SYMBOL_GAP, 0);
        else if (record->kind == KERNTAPE_DAMAGE)
            pace->boundary_ns = 0;
        break;
    default:
        if (!told)
            add_call(pace, record, kernel_symbol);
        else if (!step_range && pace->source == KT_STEPS_RANGE)
            count_outside_ranges(pace, record);
    }
}

void kt_pace_release(kt_pace *pace)
{
    pace->school->rooms -= pace->has_room;
    pace->has_room = false;
    free(pace->events);
    pace->events = NULL;
    pace->capacity = 0;
    forget_events(pace);
}

void kt_pace_rest(kt_pace *pace, int64_t now_ns)
{
    if (!pace->has_room && pace->count > FEW_EVENTS && pace->school->rooms < MOST_ROOMS) {
        pace->has_room = true;
        pace->school->rooms++;
    }
    /* Without room it sees a moment at a time, in which layers would pass for steps. */
    bool keeps = pace->has_room || pace->count <= FEW_EVENTS;
    digest(pace, now_ns, keeps || !pace->horizon_ns || pace->tried >= BATCH_EVENTS);
    if (!keeps || !pace->count)
        kt_pace_release(pace);
}

/* The slow strides at the start, for as long as the first is remembered. A lone one may be slow. */
static size_t warm_up_strides(const kt_pace *pace)
{
    if (pace->strides < 2 || pace->strides > KT_RECENT_STEPS)
        return pace->strides == 1;
    int64_t sorted_ns[KT_RECENT_STEPS];
    memcpy(sorted_ns, pace->recent_ns, sizeof sorted_ns);
    qsort(sorted_ns, pace->strides, sizeof *sorted_ns, kt_by_int64);
    int64_t median_ns = sorted_ns[(pace->strides - 1) / 2];
    size_t count = 0;
    while (count < pace->strides && pace->recent_ns[count] - median_ns > median_ns / 10)
        count++;
    return count;
}

/* Within the first step, its layers or micro-batches pass for steps. */
static bool may_be_layers(const kt_pace *pace)
{
    return pace->source == KT_STEPS_SEQUENCE && !has_optimizer(pace) &&
           2 * pace->waits < pace->strides;
}

int64_t kt_pace_steady_ns(const kt_pace *pace)
{
    int64_t at_ns = pace->strides && !may_be_layers(pace) ? pace->first_ns : INT64_MAX;
    for (size_t i = warm_up_strides(pace); i > 0; i--)
        at_ns = kt_plus(at_ns, pace->recent_ns[i - 1]);
    return at_ns;
}

int64_t kt_pace_step_ns(const kt_pace *pace)
{
    if (pace->source == KT_STEPS_SEQUENCE && is_pattern_missed(pace, 0))
        return KERNTAPE_UNKNOWN;
    int64_t sum_ns = 0;
    size_t count = 0, steady = pace->strides - (pace->strides > 1 ? warm_up_strides(pace) : 0);
    while (count < steady && count < KT_RECENT_STEPS && sum_ns < MEAN_SPAN_NS)
        sum_ns = kt_plus(sum_ns, pace->recent_ns[(pace->strides - ++count) % KT_RECENT_STEPS]);
    return count ? sum_ns / (int64_t)count : KERNTAPE_UNKNOWN;
}
