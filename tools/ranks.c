#include <inttypes.h>
#include <math.h>

#include "analyze/memory.h"
#include "answer.h"
#include "messages.h"
#include "output/rank_tables.h"
#include "output/rank_words.h"
#include "output/units.h"
#include "output/wrap.h"
#include "reading.h"

enum { VALUE_COLUMN = 13, MOST_EXPLAINED = 3, MOST_HOPS = 5, ROWS_WITHOUT_A_CAUSE = 4 };

#define PRINT_LINE(screen, label, text) kt_print_fact(screen, label, VALUE_COLUMN, text)
#define SAY(screen, label, ...) PRINT_LINE(screen, label, xasprintf(__VA_ARGS__))

static void print_straggler(const kt_screen *screen, const kt_ranks *ranks, const kt_rank *rank)
{
    char *headline = kt_word_straggler(ranks, rank);
    kt_print_headline(screen, headline, 0);
    free(headline);
    PRINT_LINE(screen, "evidence", kt_word_evidence(rank));
    if (!kt_is_one_of_suspects(rank))
        PRINT_LINE(screen, "GPU", kt_word_whereabouts(rank));
    for (size_t i = 0; i < rank->hop_count && i < MOST_HOPS; i++)
        PRINT_LINE(screen, i ? "" : "waits", kt_word_hop(&rank->hops[i]));
    if (rank->hop_count > MOST_HOPS)
        SAY(screen, "", "and so on, to %s ranks in all", kt_count(rank->held_up).text);
}

/* The suspects of one slow communicator are one finding, and so are a host's ranks with one cause.
 */
static bool go_together(const kt_rank *a, const kt_rank *b)
{
    if (a->cause != b->cause)
        return false;
    if (kt_is_one_of_suspects(a))
        return a->place.communicator == b->place.communicator;
    return a->host && b->host && strcmp(a->host, b->host) == 0;
}

static void print_stragglers(const kt_screen *screen, const kt_ranks *ranks)
{
    bool *told = XCNEWVEC(bool, ranks->blamed);
    for (size_t i = 0, count = 0; i < ranks->blamed && count < MOST_EXPLAINED; i++) {
        const kt_rank *rank = ranks->all[i];
        if (told[i])
            continue;
        count++;
        print_straggler(screen, ranks, rank);
        int64_t others = 0;
        for (size_t k = i + 1; k < ranks->blamed; k++) {
            others += !told[k] && go_together(rank, ranks->all[k]);
            told[k] |= go_together(rank, ranks->all[k]);
        }
        if (others && !kt_is_one_of_suspects(rank))
            SAY(screen, "also", "%s of this host, for the same cause",
                kt_count_of(others, "more rank", "more ranks").text);
        putc('\n', screen->file);
    }
    free(told);
}

static void print_clocks(const kt_screen *screen, const kt_clocks *clocks)
{
    size_t aligned = clocks->count - clocks->unaligned;
    char *rest = xasprintf("; no timed collective ties %s to them",
                           kt_count_of((int64_t)clocks->unaligned, "more", "more").text);
    if (aligned > 1)
        SAY(screen, "clocks", "%s hosts aligned to within %s%s", kt_count((int64_t)aligned).text,
            kt_duration(clocks->error_ns, false).text, clocks->unaligned ? rest : "");
    else if (clocks->unaligned)
        SAY(screen, "clocks", "not aligned: no timed collective ties the hosts together");
    free(rest);
}

static void print_ranks(const kt_screen *screen, const char *label, const char *before,
                        const kt_rank_list *list)
{
    char *numbers = kt_word_rank_list(list);
    if (list->count)
        SAY(screen, label, "%s%s %s", before, list->count > 1 ? "ranks" : "rank", numbers);
    free(numbers);
}

static void print_basis(const kt_screen *screen, const kt_ranks *ranks)
{
    if (ranks->quiet_ns)
        SAY(screen, "stopped",
            "no rank called a collective in the last %s of the tapes; kerntape hang says whether "
            "the job hangs",
            kt_duration(ranks->quiet_ns, false).text);
    if (ranks->column_count) {
        char steps[64] = "";
        const kt_column *last = &ranks->columns[ranks->column_count - 1];
        if (ranks->steps)
            sprintf(steps, " (steps %" PRId64 " to %" PRId64 ")", ranks->columns->first_step,
                    last->first_step + last->steps - 1);
        SAY(screen, "judged", "%s%s; %s of like ranks; %s matched on %s",
            kt_duration(ranks->judged_ns, false).text, steps,
            kt_count_of((int64_t)ranks->groups, "group", "groups").text,
            kt_count_of(ranks->meetings, "collective", "collectives").text,
            kt_count_of(ranks->communicators, "communicator", "communicators").text);
    }
    if (ranks != ranks->whole)
        SAY(screen, "", "that is the end of %s, in which as a whole no rank stands out",
            kt_duration(ranks->whole->judged_ns, false).text);
    PRINT_LINE(screen, "lately", kt_word_lately(ranks));
    if (ranks->blamed)
        PRINT_LINE(screen, "besides", kt_word_scattered(ranks));
    if (!isnan(ranks->waiting))
        SAY(screen, "in NCCL", "the median rank waits ~%s of the time, and transfers ~%s",
            kt_percent(ranks->waiting).text, kt_percent(ranks->transferring).text);
    PRINT_LINE(screen, "would show", kt_word_sensitivity(ranks));
    print_ranks(screen, "no tape", "", &ranks->missing);
    print_ranks(screen, "not seen", "no collective is on the tape of ", &ranks->silent);
    if (ranks->unmatched)
        SAY(screen, "left out", "%s that cannot be matched across ranks",
            kt_count_of(ranks->unmatched, "NCCL call", "NCCL calls").text);
    print_clocks(screen, &ranks->clocks);
}

static void print_table(const kt_screen *screen, const kt_request *request, const kt_table *table,
                        size_t blamed)
{
    size_t shown = kt_rows_to_show(request, screen, screen->height, table->row_count);
    if (!request->top && !request->filter.ranks.count && shown > blamed + ROWS_WITHOUT_A_CAUSE)
        shown = blamed + ROWS_WITHOUT_A_CAUSE;
    putc('\n', screen->file);
    kt_print_rows(screen, table, shown, "ranks");
    fprintf(screen->file,
            "%sColumns with + are over like ranks. Times from the GPU are estimates.%s\n",
            screen->dim, screen->plain);
}

static char *next_command(const kt_request *request, const kt_ranks *ranks)
{
    static const char *const commands[] = {
        [KT_RANK_SLOWER_KERNELS] = "info", [KT_RANK_MORE_WORK] = "stats",
        [KT_RANK_HOST_STALL] = "report",   [KT_RANK_SLOW_TRANSFER] = "comms",
        [KT_RANK_NO_TAPE] = "info",        [KT_RANK_UNEXPLAINED] = "report",
    };
    if (ranks->quiet_ns)
        return kt_on_same_tapes("hang", request, false);
    if (!ranks->blamed)
        return kt_on_same_tapes(ranks->verdict == KT_RANKS_CANNOT_TELL ? "comms" : "report",
                                request, false);
    const kt_rank *first = ranks->all[0];
    char *words = kt_on_same_tapes(commands[first->cause], request, false), number[32];
    sprintf(number, " --rank %" PRId64, first->rank);
    return first->host && first->rank >= 0 ? reconcat(words, words, number, NULL) : words;
}

static void print_text(const kt_request *request, kt_attempt_choice attempt,
                       const kt_worded_ranks *worded)
{
    kt_screen screen = kt_screen_of(stdout);
    const kt_ranks *ranks = worded->ranks;
    kt_table table = kt_ranks_table(worded);
    if (ranks->blamed)
        print_stragglers(&screen, ranks);
    else
        kt_print_headline(&screen, worded->headline, 0);
    print_basis(&screen, ranks);
    if (table.row_count && ranks->column_count)
        print_table(&screen, request, &table, ranks->blamed);
    char *next = next_command(request, ranks);
    if (attempt.count > 1 && !request->has_attempt) /* the other commands read them all */
        next = kt_add_attempt(next, (int64_t)attempt.number);
    kt_print_next(&screen, next);
}

static void print_answer(const kt_request *request, const kt_reading *reading,
                         const kt_ranks *ranks)
{
    const kt_scan *scan = &reading->scan;
    kt_worded_ranks worded = kt_worded_ranks_of(ranks);
    if (ranks->count && !ranks->row_count)
        kt_warn("no tape has one of these ranks");
    if (request->format == KT_FORMAT_TEXT) {
        print_text(request, reading->attempt, &worded);
    } else {
        kt_table table = kt_ranks_table(&worded);
        kt_row summary = {0};
        kt_ranks_describe(&worded, &summary);
        kt_put(&summary, "tapes", NULL, KT_COUNT, scan->totals.tapes);
        kt_put(&summary, "launches", NULL, KT_COUNT, scan->totals.launches);
        kt_put(&summary, "timed", NULL, KT_COUNT, scan->totals.timed);
        kt_print_data(request, &table, &summary);
    }
    kt_worded_ranks_free(&worded);
}

static void find(void *ranks, kt_scan *scan, const kt_observer *observer)
{
    *(kt_ranks **)ranks = kt_ranks_find(scan, observer);
}

static void perform(const kt_request *request)
{
    const kt_filter *filter = &request->filter;
    if (filter->kernel_count || filter->streams.count || filter->devices.count) {
        kt_error("ranks compares whole GPUs, and so takes no --kernel, --stream or --device");
        return;
    }
    if (filter->steps.count > 1) {
        kt_error(
            "ranks judges one stretch of time, so --step takes one step or range, such as 10-50");
        return;
    }
    kt_reading reading;
    kt_ranks *ranks;
    kt_reading_open(&reading, request);
    reading.uses_calls = true;
    if (kt_reading_watch(&reading, find, &ranks))
        print_answer(request, &reading, ranks);
    kt_ranks_free(ranks);
    kt_reading_close(&reading);
}

const kt_command kt_command_ranks = {
    .name = "ranks",
    .purpose = "which rank holds up the others, and why",
    .examples = "  kerntape ranks /shared/kerntape-out\n"
                "  kerntape ranks /shared/kerntape-out --step 100-200 --format csv\n",
    .operands = KT_READING_OPERANDS,
    .details = "Matches collectives across ranks, follows the waits to their origin, and compares "
               "that rank's\nkernels, work, host and transfers with those of like ranks. It needs "
               "the tapes of all ranks, or\nnearly; --rank only chooses rows. --kernel, --stream "
               "and --device do not apply.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP | KT_FLAGS_LAST_ATTEMPT,
    .perform = perform,
};
