#include "top_text.h"

#include <inttypes.h>

#include "answer.h"
#include "output/escape.h"
#include "output/live_tables.h"
#include "output/units.h"
#include "output/wrap.h"

enum {
    KERNELS_ONCE = 5,
    LINES_ROUND_RANKS = KERNELS_ONCE + 9,
    LEAST_KERNELS = 3,
    LEAST_RANKS = 3,
};
#define LEAST_LEFT_OUT_NS 20000000000 /* that is worth a --from */

/* Text in memory, with the size and the colours of a screen. */
typedef struct {
    kt_screen screen;
    char *text;
    size_t bytes;
} sheet;

static void open_sheet(sheet *own, const kt_screen *like)
{
    own->screen = *like;
    own->screen.file = open_memstream(&own->text, &own->bytes);
    if (!own->screen.file)
        xmalloc_failed(sizeof(FILE));
}

static char *close_sheet(sheet *own)
{
    if (fclose(own->screen.file))
        xmalloc_failed(0);
    return own->text;
}

static void print_ranks(const kt_screen *screen, const kt_overview *overview, size_t first,
                        size_t count)
{
    char *note = NULL;
    kt_live_rows rows = {overview, first, &note};
    kt_table table = kt_standing_table(&rows);
    sheet plain;
    open_sheet(&plain, screen);
    kt_text_table(&plain.screen, &table, count);
    free(note);
    char *text = close_sheet(&plain), *rest = text;
    fprintf(screen->file, "%s\n", strsep(&rest, "\n"));
    for (size_t i = first; i < first + count; i++) {
        const kt_standing *of = &overview->standings[i];
        const char *colour = of->in_the_past                     ? screen->dim
                             : of->concern == KT_CONCERN_CULPRIT ? screen->red
                             : of->concern < KT_CONCERN_IDLE     ? screen->yellow
                                                                 : "";
        fprintf(screen->file, "%s%s%s\n", colour, strsep(&rest, "\n"),
                *colour ? screen->plain : "");
    }
    free(text);
}

static void print_kernels(const kt_screen *screen, const kt_overview *overview, size_t count)
{
    kt_table table = kt_busy_kernel_table(overview);
    putc('\n', screen->file);
    kt_text_table(screen, &table, count);
}

/* Returns how many lines it took. */
static size_t print_heading(const kt_screen *screen, const kt_overview *overview)
{
    char *finding = kt_overview_finding(overview), *census = kt_overview_census(overview);
    size_t lines = kt_print_headline(screen, finding, 0);
    lines += *census ? kt_print_wrapped(screen, census, 0, 0) : 0;
    free(census);
    free(finding);
    return lines;
}

/* Other commands read the last attempt, or all of them, and the worst may be of any. */
static char *on_its_attempt(const char *command, const kt_request *request,
                            const kt_live_process *process)
{
    char *words = kt_on_same_tapes(command, request, false);
    const kt_whereabouts *where = process ? &process->whereabouts : NULL;
    if (!where || where->attempts < 2 || !where->attempt)
        return words;
    return kt_add_attempt(words, (int64_t)where->attempt);
}

/* Over the whole of a long run, a delay that began lately is lost. */
static char *add_stretch(char *words, const kt_live_process *process)
{
    int64_t from_ns = kt_minus(process->time_ns.older, process->whereabouts.origin_ns);
    if (!process->whereabouts.attempt ||
        from_ns < kt_greater(LEAST_LEFT_OUT_NS, kt_trend_growth(&process->time_ns)))
        return words;
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64 "s", from_ns / 1000000000);
    return reconcat(words, words, " --from ", seconds, NULL);
}

static char *next_arguments(const kt_request *request, const kt_overview *overview)
{
    kt_concern concern = overview->worst ? overview->worst->concern : KT_CONCERN_NONE;
    const kt_live_process *process = overview->worst ? overview->worst->process : NULL;
    if (concern <= KT_CONCERN_WAITING)
        return on_its_attempt("hang", request, process);
    if (concern < KT_CONCERN_IDLE && overview->ranks > 1)
        return add_stretch(on_its_attempt("ranks", request, process), process);
    return on_its_attempt("report", request, process);
}

static size_t at_most(size_t most, size_t count)
{
    return count < most ? count : most;
}

void kt_top_print(const kt_request *request, const kt_overview *overview)
{
    kt_screen screen = kt_screen_of(stdout);
    size_t shown = kt_rows_to_show(request, &screen, LINES_ROUND_RANKS, overview->count);
    print_heading(&screen, overview);
    putchar('\n');
    print_ranks(&screen, overview, 0, shown);
    kt_print_more_rows(&screen, overview->count - shown, "", "top");
    if (overview->kernel_count)
        print_kernels(&screen, overview, at_most(KERNELS_ONCE, overview->kernel_count));
    kt_print_next(&screen, next_arguments(request, overview));
}

/* The ranks get what they need, but for a quarter that is the kernels'. */
static void print_tables(const kt_screen *screen, const kt_request *request,
                         const kt_overview *overview, kt_scroll *scroll, size_t lines)
{
    enum { BLANK_AND_HEADINGS = 2 };
    size_t room = lines > BLANK_AND_HEADINGS ? lines - BLANK_AND_HEADINGS : 1;
    size_t kernels =
        at_most(room / 4 > LEAST_KERNELS ? room / 4 : LEAST_KERNELS, overview->kernel_count);
    size_t for_kernels = kernels ? kernels + BLANK_AND_HEADINGS : 0;
    if (room < for_kernels + at_most(LEAST_RANKS, overview->count))
        for_kernels = 0;
    size_t shown = at_most(room - for_kernels, overview->count);
    shown = request->top ? at_most(request->top, shown) : shown;
    scroll->shown = (int64_t)shown;
    scroll->first = kt_greater(0, kt_lesser(scroll->first, (int64_t)(overview->count - shown)));
    putc('\n', screen->file);
    print_ranks(screen, overview, (size_t)scroll->first, shown);
    if (kernels && room > shown + BLANK_AND_HEADINGS)
        print_kernels(screen, overview,
                      at_most(room - shown - BLANK_AND_HEADINGS, overview->kernel_count));
}

static size_t print_trouble(const kt_screen *screen, const kt_following *following)
{
    if (!following->trouble_count)
        return 0;
    fputs(screen->yellow, screen->file);
    if (following->trouble_count > 1)
        fprintf(screen->file, "%zu inputs cannot be read. ", following->trouble_count);
    kt_print_escaped(screen->file, following->troubles[0]);
    fprintf(screen->file, "%s\n", screen->plain);
    return 1;
}

static void print_keys(const kt_screen *screen, const kt_request *request,
                       const kt_overview *overview, const kt_scroll *scroll)
{
    fprintf(screen->file, "%sq quit", screen->dim);
    if (overview && overview->count) {
        fprintf(screen->file, "  o %s", scroll->by_rank ? "worst first" : "by rank");
        if ((size_t)scroll->shown < overview->count)
            fprintf(screen->file, "  ↑↓ %s to %s of %s", kt_count(scroll->first + 1).text,
                    kt_count(scroll->first + scroll->shown).text,
                    kt_count((int64_t)overview->count).text);
        fprintf(screen->file, "%s  ", screen->plain);
        kt_print_next(screen, next_arguments(request, overview));
    }
}

/* Copies a line, with all of its colours and as many characters as fit. Returns the next. */
static const char *copy_line(const kt_screen *screen, const char *line)
{
    for (size_t width = 0; *line && *line != '\n';) {
        uint32_t character;
        bool is_colour = *line == '\033';
        size_t length = is_colour ? strcspn(line, "m") + 1 : kt_decode(line, &character);
        if (is_colour || width++ < screen->width)
            fwrite(line, 1, length, screen->file);
        line += length ? length : 1;
    }
    return line + (*line == '\n');
}

char *kt_top_screen(const kt_following *following, const kt_overview *overview, kt_scroll *scroll,
                    const char *status)
{
    kt_screen screen = kt_screen_of(stdout);
    sheet body, keys, all;
    open_sheet(&body, &screen);
    size_t used = 1;
    if (overview)
        used += print_heading(&body.screen, overview) + print_trouble(&body.screen, following);
    else
        kt_print_headline(&body.screen, status, 0);
    if (overview && overview->count)
        print_tables(&body.screen, following->request, overview, scroll,
                     screen.height > used ? screen.height - used : 0);
    open_sheet(&keys, &screen);
    print_keys(&keys.screen, following->request, overview, scroll);

    open_sheet(&all, &screen);
    const char *line = close_sheet(&body);
    for (size_t i = 1; i < screen.height; i++) {
        line = copy_line(&all.screen, line);
        fprintf(all.screen.file, "%s\n", screen.plain);
    }
    close_sheet(&keys);
    copy_line(&all.screen, screen.height > 1 ? keys.text : line);
    fputs(screen.plain, all.screen.file);
    free(keys.text);
    free(body.text);
    return close_sheet(&all);
}
