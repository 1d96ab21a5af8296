#include "report_text.h"

#include <inttypes.h>
#include <stdarg.h>

#include "analyze/memory.h"
#include "answer.h"
#include "output/escape.h"
#include "output/units.h"
#include "output/wrap.h"

enum { VALUE_COLUMN = 13, LINES_OF_FINDING = 6, LINES_AT_END = 8, MOST_IN_BRIEF = 4 };

#define TIME(ns) kt_duration(ns, false).text

/* Escaped, and broken at spaces so that it stays to the right of its label. */
static __attribute__((format(printf, 3, 4))) void say(const kt_screen *screen, const char *label,
                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fputs(label, screen->file);
    kt_print_wrapped(screen, text, strlen(label), strlen(label));
    free(text);
}

static kt_words share_of(const kt_bounded *time, int64_t whole_ns)
{
    return kt_percent((double)time->ns[KT_LIKELY] / (double)kt_greater(1, whole_ns));
}

static void print_cost(const kt_screen *screen, const kt_report *report, const kt_finding *found)
{
    const int64_t *ns = found->cost.ns;
    char *cost = kt_is_estimate(&found->cost) ? xasprintf("~%s (%s to %s)", TIME(ns[KT_LIKELY]),
                                                          TIME(ns[KT_LOW]), TIME(ns[KT_HIGH]))
                                              : xstrdup(TIME(ns[KT_LIKELY]));
    cost = reconcat(cost, cost, ", ",
                    share_of(&found->cost, report->all.periods_ns[KT_JUDGED_TIME]).text,
                    " of the time", NULL);
    if (report->gpu_count > 1) {
        char *worst = kt_word_gpu(&report->gpus[found->worst_gpu]);
        cost = reconcat(cost, cost, "; on ", kt_count(found->gpus).text, " of ",
                        kt_count((int64_t)report->gpu_count).text, " GPUs, and ",
                        kt_percent(found->worst_share).text, " on ", worst, NULL);
        free(worst);
    }
    say(screen, "   cost      ", "%s", cost);
    free(cost);
}

static void print_finding(const kt_screen *screen, const kt_worded_report *worded, size_t index)
{
    const kt_finding *found = &worded->report->findings[index];
    const kt_finding_words *words = &worded->words[index];
    char number[32];
    snprintf(number, sizeof number, "%zu. ", index + 1);
    fputs(screen->bold, screen->file);
    say(screen, number, "%s", words->headline);
    fputs(screen->plain, screen->file);
    print_cost(screen, worded->report, found);
    if (found->site)
        say(screen, "   where     ", "%s%s%s%s",
            found->kind == KT_FOUND_HOST_STALL ? "before " : "", found->site,
            found->other_sites ? ", and " : "",
            found->other_sites ? kt_count_of(found->other_sites, "other site", "other sites").text
                               : "");
    say(screen, "   evidence  ", "%s", words->evidence);
    say(screen, "   remedy    ", "%s", words->remedy);
    if (index) { /* the first one's ends the report */
        fputs("   next      ", screen->file);
        kt_print_escaped(screen->file, words->next);
        putc('\n', screen->file);
    }
}

static void print_in_brief(const kt_screen *screen, const kt_worded_report *worded, size_t from)
{
    const kt_report *report = worded->report;
    size_t index = from;
    for (; index < report->finding_count && index < from + MOST_IN_BRIEF; index++) {
        char *text = kt_escape(worded->words[index].headline);
        char *cut = kt_cut(text, screen->width / 2 > VALUE_COLUMN ? screen->width - VALUE_COLUMN
                                                                  : VALUE_COLUMN);
        fprintf(
            screen->file, "%zu. %4s  %s\n", index + 1,
            share_of(&report->findings[index].cost, report->all.periods_ns[KT_JUDGED_TIME]).text,
            cut);
        free(text);
        free(cut);
    }
    if (from < report->finding_count)
        fprintf(screen->file, "%sreport --top all gives all %zu findings in full.%s\n", screen->dim,
                report->finding_count, screen->plain);
}

/* The unknown is always shown, and the others if they round to 0.1%. */
static bool is_shown(const kt_judged_gpu *all, kt_time_part part)
{
    return part == KT_TIME_UNKNOWN ||
           all->parts[part].ns[KT_LIKELY] > all->periods_ns[KT_JUDGED_TIME] / 2000;
}

static void print_part(const kt_screen *screen, const kt_judged_gpu *all, kt_time_part part)
{
    const kt_bounded *time = &all->parts[part];
    int64_t judged_ns = all->periods_ns[KT_JUDGED_TIME];
    bool estimated = kt_is_estimate(time) && part != KT_TIME_UNKNOWN;
    char *value = concat(estimated ? "~" : "", kt_duration(time->ns[KT_LIKELY], true).text, NULL);
    fprintf(screen->file, "  %-34s%*s%s %5s", kt_time_part_words(part),
            (int)kt_greater(0, 8 - (int64_t)kt_width(value)), "", value,
            share_of(time, judged_ns).text);
    if (estimated)
        fprintf(screen->file, "  %s%s to %s%s", screen->dim, TIME(time->ns[KT_LOW]),
                TIME(time->ns[KT_HIGH]), screen->plain);
    putc('\n', screen->file);
    free(value);
}

static void print_periods(const kt_screen *screen, const kt_report *report)
{
    const kt_judged_gpu *all = &report->all;
    const int64_t *ns = all->periods_ns;
    const char *names[KT_PERIOD_COUNT] = {"start-up", all->steady ? "warm-up" : "earlier work",
                                          all->steady ? "steady steps" : "judged", "ending"};
    char *text = concat("Wall time ", TIME(kt_wall_ns(all)), NULL);
    if (report->gpu_count > 1)
        text = reconcat(text, text, " over ", kt_count((int64_t)report->gpu_count).text, " GPUs",
                        NULL);
    const char *separator = ": ";
    for (kt_period period = 0; period < KT_PERIOD_COUNT; period++) {
        if (ns[period]) {
            text = reconcat(text, text, separator, names[period], " ", TIME(ns[period]), NULL);
            separator = ", ";
        }
    }
    say(screen, "", "%s.", text);
    free(text);
    if (all->steady && all->incomplete_steps)
        say(screen, "", "The %s steps, %s incomplete; the others' median is %s:",
            kt_count(all->judged_steps).text, kt_count(all->incomplete_steps).text,
            TIME(all->step_ns));
    else if (all->steady)
        say(screen, "",
            "The %s steady steps, with a median of %s (the slowest, step %" PRId64 ", took %s):",
            kt_count(all->judged_steps).text, TIME(all->step_ns), all->slowest_step,
            TIME(all->slowest_ns));
    else if (all->steps)
        say(screen, "", "The judged time, in which %s:",
            kt_count_of(all->judged_steps, "step begins", "steps begin").text);
    else
        say(screen, "", "The judged time, in which no steps were found:");
}

static void print_lacks(const kt_screen *screen, const kt_report *report)
{
    char *lacks = NULL;
    for (kt_blind_spot lack = 0; lack < KT_BLIND_SPOT_COUNT; lack++)
        if (report->lacks[lack])
            lacks = reconcat(lacks, lacks ? lacks : "", lacks ? "; " : "",
                             kt_blind_spot_words(lack), NULL);
    if (lacks)
        say(screen, "", "The tapes cannot tell %s.", lacks);
    free(lacks);
}

static size_t findings_that_fit(const kt_screen *screen, const kt_report *report)
{
    size_t taken = LINES_AT_END +
                   (report->finding_count < MOST_IN_BRIEF ? report->finding_count : MOST_IN_BRIEF);
    for (kt_time_part part = 0; part < KT_TIME_PART_COUNT; part++)
        taken += is_shown(&report->all, part);
    return screen->height > taken + LINES_OF_FINDING ? (screen->height - taken) / LINES_OF_FINDING
                                                     : 1;
}

void kt_print_report(const kt_screen *screen, const kt_worded_report *worded, size_t top,
                     const char *tapes)
{
    const kt_report *report = worded->report;
    size_t in_full = top ? top : findings_that_fit(screen, report);
    for (size_t i = 0; i < in_full && i < report->finding_count; i++)
        print_finding(screen, worded, i);
    if (in_full < report->finding_count)
        print_in_brief(screen, worded, in_full);
    if (!report->finding_count)
        kt_print_headline(screen, worded->headline, 0);
    if (report->all.periods_ns[KT_JUDGED_TIME]) {
        putc('\n', screen->file);
        print_periods(screen, report);
        for (kt_time_part part = 0; part < KT_TIME_PART_COUNT; part++)
            if (is_shown(&report->all, part))
                print_part(screen, &report->all, part);
        print_lacks(screen, report);
    }
    /* With nothing to judge, the question is what the tapes do hold. */
    const char *fallback = report->gpu_count             ? "stats"
                           : report->filter->steps.count ? "steps"
                                                         : "info";
    kt_print_next(screen, report->finding_count
                              ? xstrdup(worded->words[0].next + strlen("kerntape "))
                              : concat(fallback, tapes, NULL));
}
