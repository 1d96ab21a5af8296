#include "launches_text.h"

#include <inttypes.h>

#include "answer.h"
#include "output/advice.h"
#include "output/units.h"
#include "output/wrap.h"

enum { LABEL_WIDTH = 13, INDENT = 2, LINES_ROUND_TABLE = 2, LINES_AT_END = 3 /* the prompt too */ };
enum { MIN_APIS = 4, APIS_PER_TURN = 2 };

typedef struct {
    const kt_screen *screen;
    size_t lines;
} page;

/* No label is for the headline. */
static void print_line(page *on, const char *label, const char *text)
{
    if (!label) {
        on->lines += kt_print_headline(on->screen, text, 0);
        return;
    }
    on->lines += kt_print_labelled(on->screen, label, text, INDENT + LABEL_WIDTH);
}

#define PRINT(on, label, ...) print_line(on, label, kt_sentence_of(__VA_ARGS__).text)
#define TIME(ns) kt_duration(ns, false).text

static kt_words share_of(int64_t part_ns, int64_t span_ns)
{
    return kt_percent((double)part_ns / (double)kt_greater(1, span_ns));
}

static void print_idle(page *on, const kt_idle *idle)
{
    const int64_t *ns = idle->time.ns;
    if (kt_idle_ns(idle) < 0)
        PRINT(on, "GPU idle", "unknown, since no launch was timed; at most %s", TIME(ns[KT_HIGH]));
    else if (ns[KT_HIGH] == 0)
        PRINT(on, "GPU idle", "none during them: it had other work, or waited for none of them");
    else if (ns[KT_LOW] == ns[KT_HIGH])
        PRINT(on, "GPU idle", "%s during them, with all of this process's work finished",
              TIME(ns[KT_LIKELY]));
    else
        PRINT(on, "GPU idle", "~%s during them, estimated: between %s and %s", TIME(ns[KT_LIKELY]),
              TIME(ns[KT_LOW]), TIME(ns[KT_HIGH]));
}

static void print_cause(page *on, const kt_launches *launches, const kt_cause_sum *top)
{
    const kt_slowness *slow = &top->worst;
    const int64_t *idle_ns = slow->idle.time.ns;
    const char *reason = kt_cause_reason(top->cause);
    if (top->verdict == KT_COSTLY)
        PRINT(on, NULL, "Slow calls left the GPU idle for %s%s of the time, because %s.",
              idle_ns[KT_LOW] < idle_ns[KT_HIGH] ? "~" : "",
              share_of(idle_ns[KT_LIKELY], top->worst_span_ns).text, reason);
    else
        PRINT(on, NULL, "Calls were slow because %s. %s", reason,
              top->verdict == KT_HARMLESS ? "That was harmless: the GPU did not wait."
                                          : "The cost to the GPU cannot be told.");
    const kt_thread *thread = top->thread;
    PRINT(on, "slow calls", "%s took %s of %s%s, above all in thread %s",
          kt_count(slow->calls).text, TIME(slow->delay_ns), TIME(top->worst_span_ns),
          thread->rank >= 0 ? kt_sentence_of(" on rank %" PRId64, thread->rank).text : "",
          kt_thread_words(thread).text);
    print_idle(on, &slow->idle);
    print_line(on, "remedy", kt_cause_remedy(top, launches));
}

static void print_no_cause(page *on, const kt_launches *launches, int64_t quick_calls)
{
    kt_slowness slow = kt_slow_calls_sum(&launches->slow);
    if (!quick_calls) {
        PRINT(on, NULL, "There is no call that ought to be quick, and so none to explain.");
        return;
    }
    PRINT(on, NULL, "Nothing to blame: %s of %s took %s or more.",
          slow.calls ? kt_count(slow.calls).text : "none",
          kt_count_of(quick_calls, "launch or other quick call", "launches and other quick calls")
              .text,
          TIME(launches->slow_ns));
    if (!slow.calls)
        return;
    PRINT(on, "slow calls", "took %s of %s; each cause's are too few or too short to matter",
          TIME(slow.delay_ns), TIME(launches->span_ns));
    print_idle(on, &slow.idle);
}

static void print_caveats(page *on, const kt_launches *launches)
{
    if (launches->without_evidence)
        PRINT(on, "cannot tell",
              "descheduling, loading or the other calls, on %s by an older recorder",
              kt_count_of(launches->without_evidence, "tape", "tapes").text);
    if (launches->without_cpu_clock)
        PRINT(on, "cannot tell", "descheduling, on %s without a thread's CPU clock",
              kt_count_of(launches->without_cpu_clock, "tape", "tapes").text);
    if (launches->with_blocking)
        PRINT(on, "blocking", "CUDA_LAUNCH_BLOCKING=1 makes each launch wait for its kernel");
}

static void print_head(page *on, const kt_launches *launches)
{
    int64_t quick_calls = 0, own_ns = 0, own_waited_ns = 0, open_calls = 0;
    const kt_thread *stuck = NULL;
    for (size_t i = 0; i < launches->latency.threads_shown; i++) {
        const kt_thread *thread = launches->latency.threads[i];
        quick_calls += thread->quick_calls;
        own_ns = kt_plus(own_ns, thread->own_ns);
        own_waited_ns = kt_plus(own_waited_ns, thread->own_waited_ns);
        if (thread->open && (!open_calls++ || thread->open_ns > stuck->open_ns))
            stuck = thread;
    }
    if (launches->slow.causes[0].verdict != KT_MINOR)
        print_cause(on, launches, &launches->slow.causes[0]);
    else
        print_no_cause(on, launches, quick_calls);
    if (stuck)
        PRINT(on, "not returned", "%s in thread %s, after %s%s", stuck->open->name,
              kt_thread_words(stuck).text, TIME(stuck->open_ns),
              open_calls > 1 ? kt_sentence_of(", and %" PRId64 " more", open_calls - 1).text : "");
    if (own_waited_ns)
        PRINT(on, "our own time",
              "%s, and %s of the slow calls' time, which p50, p99 and max leave out",
              TIME(own_ns - kt_lesser(own_ns, own_waited_ns)), TIME(own_waited_ns));
    else
        PRINT(on, "our own time", "%s, left out of every other figure", TIME(own_ns));
    print_caveats(on, launches);
}

/* Every cause is shown, and the other tables take turns at the lines that are left. The APIs get
 * most, since a slow call is much like the next. */
static void share_lines(size_t *shown, const kt_table *tables, size_t height, size_t used)
{
    for (kt_launch_table which = 0; which < KT_TABLE_COUNT; which++) {
        size_t count = tables[which].row_count;
        size_t least = which == KT_TABLE_CAUSES ? count : which == KT_TABLE_APIS ? MIN_APIS : 1;
        shown[which] = least < count ? least : count;
        used += count ? LINES_ROUND_TABLE + shown[which] : 0;
    }
    for (size_t before = 0; used != before;) {
        before = used;
        for (kt_launch_table which = 0; which < KT_TABLE_COUNT; which++) {
            size_t turns = which == KT_TABLE_APIS ? APIS_PER_TURN : 1;
            for (; turns && shown[which] < tables[which].row_count && used < height; turns--) {
                shown[which]++;
                used++;
            }
        }
    }
}

static void print_left_out(const kt_screen *screen, const kt_table *tables, const size_t *shown)
{
    bool any = false;
    for (kt_launch_table which = 0; which < KT_TABLE_COUNT; which++) {
        if (shown[which] == tables[which].row_count)
            continue;
        fprintf(screen->file, "%s%s %s in %s", screen->dim, any ? "," : "… and more rows:",
                kt_count((int64_t)(tables[which].row_count - shown[which])).text,
                kt_launch_table_name(which));
        any = true;
    }
    if (any)
        fprintf(screen->file, "%s\n", screen->plain);
}

static void print_one_table(const kt_screen *screen, const kt_request *request,
                            const kt_launches *launches)
{
    kt_table table = kt_launch_table_of(launches, request->table);
    size_t shown = kt_rows_to_show(request, screen, LINES_ROUND_TABLE + 1, table.row_count);
    if (!table.row_count) {
        fprintf(screen->file, "The table of %s is empty.\n", kt_launch_table_name(request->table));
        return;
    }
    kt_print_rows(screen, &table, shown, "launches");
}

void kt_print_launches(const kt_screen *screen, const kt_request *request,
                       const kt_launches *launches)
{
    if (request->has_table) {
        print_one_table(screen, request, launches);
        return;
    }
    if (!launches->latency.threads_shown) {
        fputs(request->filter_words ? "No call passes the filters.\n" : "No call was recorded.\n",
              screen->file);
        kt_print_next(screen, kt_on_same_tapes("info", request, true));
        return;
    }
    page on = {screen, 0};
    print_head(&on, launches);
    kt_table tables[KT_TABLE_COUNT];
    size_t shown[KT_TABLE_COUNT];
    for (kt_launch_table which = 0; which < KT_TABLE_COUNT; which++)
        tables[which] = kt_launch_table_of(launches, which);
    tables[KT_TABLE_THREADS].row_count = 0; /* the APIs' rows say more */
    share_lines(shown, tables, screen->height, on.lines + LINES_AT_END);
    bool has_finding = launches->slow.causes[0].verdict != KT_MINOR;
    const char *cut = NULL;
    for (kt_launch_table which = 0; which < KT_TABLE_COUNT; which++) {
        size_t count = tables[which].row_count;
        if (request->top)
            shown[which] = request->top < count ? request->top : count;
        if (!count)
            continue;
        putc('\n', screen->file);
        kt_text_table(screen, &tables[which], shown[which]);
        if (shown[which] < count && (!cut || (which == KT_TABLE_SLOW && has_finding)))
            cut = kt_launch_table_name(which);
    }
    print_left_out(screen, tables, shown);
    char *next = kt_on_same_tapes(cut ? "launches" : "stats", request, true);
    kt_print_next(screen, cut ? kt_add_word(kt_add_word(next, "--table"), cut) : next);
}
