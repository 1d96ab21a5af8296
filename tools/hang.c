#include "analyze/hang/hang.h"

#include <inttypes.h>

#include "analyze/identity.h"
#include "analyze/saturate.h"
#include "answer.h"
#include "hang_choice.h"
#include "messages.h"
#include "output/escape.h"
#include "output/hang_table.h"
#include "output/hang_words.h"
#include "output/units.h"
#include "output/wrap.h"
#include "reading.h"

enum { LABEL_WIDTH = 17, LIST_WIDTH = 70, SHOWN_SUSPECTS = 5, LINES_ROUND_TABLE = 20 };

#define PRINT_LINE(screen, label, text) kt_print_fact(screen, label, LABEL_WIDTH, text)

static void print_ranks(const kt_screen *screen, const char *label, char *list)
{
    PRINT_LINE(screen, label, kt_cut(list, LIST_WIDTH));
    free(list);
}

static void print_place(const kt_screen *screen, const kt_witness *witness)
{
    char *text = xasprintf("host %s, pid %" PRId64, witness->process->host, witness->process->pid);
    if (witness->device >= 0)
        text = reconcat(text, text, ", GPU ", kt_count(witness->device).text,
                        *witness->uuid ? " (" : "", witness->uuid, *witness->uuid ? ")" : "", NULL);
    PRINT_LINE(screen, "where", text);
}

static void print_operation(const kt_screen *screen, const char *label, const kt_op *op)
{
    if (!op || !op->line)
        return;
    char *name = kt_hang_operation(op);
    PRINT_LINE(screen, label,
               xasprintf("%s on communicator %.6s, of %s", name,
                         kt_identity_of(op->line->key.communicator).text,
                         kt_count_of(kt_greater(op->line->size, 0), "rank", "ranks").text));
    free(name);
}

static void print_suspects(const kt_screen *screen, const kt_hang_finding *finding)
{
    if (finding->suspect_launches < 0)
        return;
    PRINT_LINE(screen, "last finished",
               finding->last_finished.name ? kt_hang_deed_words(&finding->last_finished)
                                           : xstrdup("no launch is known to have finished"));
    int64_t rest = finding->suspect_launches;
    for (size_t i = 0; i < finding->suspect_count && i < SHOWN_SUSPECTS; i++) {
        const kt_hang_deed *suspect = &finding->suspects[i];
        char *text = kt_hang_deed_words(suspect);
        if (suspect->count > 1)
            text = reconcat(text, text, " (", kt_count(suspect->count).text, " launches)", NULL);
        PRINT_LINE(screen, i ? "" : finding->suspect_launches > 1 ? "suspects" : "suspect", text);
        rest -= suspect->count;
    }
    if (rest)
        PRINT_LINE(screen, "",
                   concat("and ", kt_count_of(rest, "more launch", "more launches").text, NULL));
}

static void print_last(const kt_screen *screen, const kt_hang_finding *finding)
{
    if (!finding->last.name)
        return;
    char *text = kt_hang_deed_words(&finding->last);
    PRINT_LINE(screen, finding->last.is_launch ? "last launched" : "last called", text);
    PRINT_LINE(screen, "in range", xstrdup(finding->range));
}

static void print_finding(const kt_screen *screen, const kt_hang_finding *finding)
{
    if (finding->witness)
        print_place(screen, finding->witness);
    PRINT_LINE(screen, "evidence", kt_hang_evidence(finding));
    print_last(screen, finding);
    print_suspects(screen, finding);
    if (finding->in_cycle)
        print_operation(screen, "it is in", finding->own);
    print_operation(screen, finding->victim_count ? "they are in" : "the others'",
                    finding->awaited);
    print_ranks(screen, "waiting ranks", kt_hang_ranks(finding->victims, finding->victim_count));
}

static void print_caveats(const kt_screen *screen, const kt_hang *hang)
{
    bool unmarked = false, mute = false;
    for (size_t i = 0; i < hang->finding_count; i++)
        unmarked |= hang->findings[i].marks_would_tell;
    for (size_t i = 0; i < hang->witness_count; i++)
        mute |= hang->witnesses[i]->process->mute;
    print_ranks(screen, "no tape of", kt_hang_rank_list(hang->missing_ranks, hang->missing_count));
    if (hang->first_to_end && !hang->finding_count)
        PRINT_LINE(screen, "first to end", kt_hang_who(hang->first_to_end));
    if (hang->witness_count)
        PRINT_LINE(screen, "as of",
                   concat(kt_date(hang->end_ns).text,
                          hang->live ? ", and the job is still running" : "", NULL));
    if (mute)
        kt_print_wrapped(screen,
                         "Some tapes have no heartbeat, so they do not show how long a wait "
                         "lasted, or whether a process lived.",
                         0, 0);
    if (unmarked)
        kt_print_wrapped(screen,
                         "Progress marks would show how far each GPU got: record with "
                         "KERNTAPE_PROGRESS=on.",
                         0, 0);
}

static char *next_command(const kt_request *request, const kt_hang *hang, int64_t origin_ns)
{
    const kt_hang_finding *first = hang->findings;
    if (!hang->finding_count || !first->last.name)
        return kt_on_same_tapes(hang->finding_count ? "info" : "report", request, true);
    char *next = kt_on_same_tapes("dump", request, true), flags[80] = "";
    int64_t from_ms = kt_minus(first->last.at_ns, origin_ns) / 1000000 - 100;
    int used =
        first->rank >= 0 ? snprintf(flags, sizeof flags, " --rank %" PRId64, first->rank) : 0;
    if (from_ms > 0)
        snprintf(flags + used, sizeof flags - (size_t)used, " --from %" PRId64 "ms", from_ms);
    return reconcat(next, next, flags, NULL);
}

static void print_attempt(const kt_screen *screen, const kt_hang_choice *choice)
{
    const char *job = kt_hang_job(choice->hang);
    if (choice->judged > 1)
        PRINT_LINE(screen, "attempt",
                   xasprintf("%zu%s%s%s, the worst of %zu that ran side by side",
                             choice->attempt.number, *job ? " (job " : "", job, *job ? ")" : "",
                             choice->judged));
}

static void print_text(const kt_request *request, const kt_hang_choice *choice,
                       const kt_table *rows)
{
    const kt_hang *hang = choice->hang;
    kt_screen screen = kt_screen_of(stdout);
    char *headline = kt_hang_headline(hang);
    kt_print_headline(&screen, headline, 0);
    free(headline);
    print_attempt(&screen, choice);
    if (hang->finding_count)
        print_finding(&screen, hang->findings);
    print_caveats(&screen, hang);
    if (hang->finding_count > 1) {
        size_t shown = kt_rows_to_show(request, &screen, LINES_ROUND_TABLE, rows->row_count);
        putchar('\n');
        kt_print_rows(&screen, rows, shown, "hang");
    }
    int64_t origin_ns = INT64_MAX;
    for (size_t i = 0; i < hang->witness_count; i++)
        origin_ns = kt_lesser(origin_ns, hang->witnesses[i]->process->start_ns);
    char *next = next_command(request, hang, origin_ns);
    kt_attempt_choice attempt = choice->attempt;
    if (attempt.count > 1 && !request->has_attempt)
        next = kt_add_attempt(next, attempt.number < attempt.count ? (int64_t)attempt.number
                                                                   : KT_LAST_ATTEMPT);
    kt_print_next(&screen, next);
}

/* Older detail is missed only if the reading got to where it ends. */
static void tell_reach(const kt_hang *hang)
{
    int64_t short_tapes = 0;
    for (size_t i = 0; i < hang->process_count; i++) {
        const kt_process *process = &hang->processes[i];
        const kt_stretch *files = process->files;
        if ((!process->detail_ns && !(process->intact && files->head)) ||
            short_tapes++ >= KT_WARNINGS_BEFORE_FOLDING)
            continue;
        if (!files->head)
            kt_warn("%s: this covers the time since %s; the detail of earlier launches is gone",
                    files->path, kt_date(process->detail_ns).text);
        else
            kt_warn("%s: %s; the whole tape begins with %s", files->path,
                    files->first == files->last
                        ? "this is one segment, read alone"
                        : "this segment and those after it are read without their first file",
                    files->head);
    }
    kt_tell_folded("tapes without their beginning", short_tapes);
}

/* Returns whether any tape could be read. One without a frame is an error only if none could. */
static bool tell_troubles(const kt_hang *hang)
{
    const kt_process *end = hang->processes + hang->process_count;
    bool read_any = false;
    int64_t troubles = 0;
    for (const kt_process *each = hang->processes; each < end; each++)
        read_any |= each->intact;
    for (const kt_process *each = hang->processes; each < end; each++) {
        if (each->error)
            kt_error("%s", each->error);
        else if ((each->intact && !each->damage && !each->lossy) ||
                 troubles++ >= KT_WARNINGS_BEFORE_FOLDING)
            continue;
        else if (!each->intact)
            kt_tell_frameless(each->files->path, read_any);
        else
            kt_warn("%s: %s", each->files->path,
                    each->damage ? each->damage : "the recorder lost records near its end");
    }
    kt_tell_folded("tapes with gaps", troubles);
    tell_reach(hang);
    return read_any;
}

static void perform(const kt_request *request)
{
    kt_hang_choice choice = kt_hang_choose(request);
    const kt_hang *hang = choice.hang;
    if (tell_troubles(hang)) {
        kt_hang_table *table = kt_hang_table_new(hang);
        kt_table rows = kt_hang_rows(table);
        kt_row summary = {0};
        kt_hang_describe(table, choice.attempt.number, &summary);
        if (request->format == KT_FORMAT_TEXT)
            print_text(request, &choice, &rows);
        else
            kt_print_data(request, &rows, &summary);
        if (request->fail_on && hang->outcome >= request->fail_on)
            kt_fail_check();
        kt_hang_table_free(table);
    }
    kt_hang_choice_free(&choice);
}

const kt_command kt_command_hang = {
    .name = "hang",
    .purpose = "whether a job hangs, and which rank is at fault",
    .examples = "  kerntape hang kerntape-out\n"
                "  kerntape hang kerntape-out --stall 2m --fail-on hang --format json\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "Follows the ranks' waits to their cause, and says what that rank last did. It needs "
        "the tapes of\nall ranks, and gives the same answer after the job was "
        "killed.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_HANG | KT_FLAGS_TOP | KT_FLAGS_LAST_ATTEMPT,
    .perform = perform,
};
