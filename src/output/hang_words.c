#include "output/hang_words.h"

#include <inttypes.h>

#include "analyze/hang/lives.h"
#include "analyze/saturate.h"
#include "output/escape.h"
#include "output/short_name.h"
#include "output/units.h"
#include "tape/errors.h"

enum { NAME_WIDTH = 48, LIST_WIDTH = 60 };

#define TIME(ns) kt_duration(kt_greater(ns, 0), false).text

char *kt_hang_rank_list(const int64_t *ranks, size_t count)
{
    enum { MOST_BYTES_EACH = 22 };
    char *text = XCNEWVEC(char, count *MOST_BYTES_EACH + 1), *end = text;
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ranks[last + 1] - 1 <= ranks[last];)
            last++;
        end += snprintf(end, MOST_BYTES_EACH, "%s%" PRId64, first ? "," : "", ranks[first]);
        if (ranks[last] != ranks[first])
            end += snprintf(end, MOST_BYTES_EACH, "-%" PRId64, ranks[last]);
    }
    return text;
}

char *kt_hang_ranks(const kt_witness *const *witnesses, size_t count)
{
    int64_t *ranks = XNEWVEC(int64_t, count + 1);
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (witnesses[i]->process->rank >= 0)
            ranks[known++] = witnesses[i]->process->rank;
    char *text = kt_hang_rank_list(ranks, known);
    free(ranks);
    return text;
}

char *kt_hang_who(const kt_witness *witness)
{
    const kt_process *process = witness->process;
    char *who = process->rank >= 0 ? xasprintf("rank %" PRId64, process->rank)
                                   : xasprintf("process %" PRId64, process->pid);
    if (process->witness_count == 1)
        return who;
    char *whole = xasprintf("GPU %" PRId64 " of %s", witness->device, who);
    free(who);
    return whole;
}

static char *operation_name(const kt_op *op)
{
    if (!op->line)
        return xstrdup(*op->name ? op->name : "an NCCL kernel");
    return xasprintf("%s #%" PRId64, op->name, op->sequence);
}

char *kt_hang_operation(const kt_op *op)
{
    char *name = operation_name(op), root[40] = "";
    if (op->bytes < 0)
        return name;
    if (op->peer >= 0 && op->line && op->line->key.direction == KT_TO_ALL)
        snprintf(root, sizeof root, ", root %" PRId64, op->peer);
    return reconcat(name, name, " (", kt_count_of(op->bytes, "byte", "bytes").text,
                    *op->type ? " of " : "", op->type, *op->reduction ? ", " : "", op->reduction,
                    root, ")", NULL);
}

static char *short_name_of(const kt_hang_deed *deed)
{
    if (!deed->is_launch)
        return xstrdup(deed->name);
    return kt_short_name_of_raw(*deed->name ? deed->name : "a kernel", NAME_WIDTH);
}

char *kt_hang_deed_words(const kt_hang_deed *deed)
{
    static const char *const bases[] = {
        [KT_SITE_OWN] = " at ",
        [KT_SITE_SAME_KERNEL] = ", elsewhere launched at ",
        [KT_SITE_EARLIER] = ", some time after ",
    };
    char *name = short_name_of(deed);
    return deed->site ? reconcat(name, name, bases[deed->site_basis], deed->site, NULL) : name;
}

/* What the rank at fault has to call, to meet `op`: for a receive, a send. */
static const char *counterpart(const kt_op *op)
{
    int64_t direction = op->line ? op->line->key.direction : KT_TO_ALL;
    return direction == KT_TO_ALL ? op->name : direction == KT_SENDS ? "Recv" : "Send";
}

static char *owed(const kt_hang_finding *finding)
{
    const kt_op *op = finding->awaited;
    if (!op)
        return xstrdup(finding->awaited_in ? finding->awaited_in : "NCCL");
    if (!op->line || !finding->witness || finding->group_count)
        return operation_name(op);
    return xasprintf("%s #%" PRId64, counterpart(op), op->sequence);
}

static char *of_mismatch(const kt_hang_finding *finding, const char *who)
{
    char *own = kt_hang_operation(finding->own), *claim;
    char *usual = finding->awaited ? kt_hang_operation(finding->awaited) : xstrdup("another");
    if (finding->in_cycle)
        claim = xasprintf("%s waits in %s for ranks that wait for it in %s", who, own, usual);
    else if (finding->verdict == KT_HANG_ORDER_MISMATCH)
        claim =
            xasprintf("%s swapped two collectives: it called %s in place of %s", who, own, usual);
    else
        claim = xasprintf("%s called %s against %s", who, own, usual);
    free(own);
    free(usual);
    return claim;
}

static char *of_kernel(const kt_hang_finding *finding, const char *who)
{
    if (finding->suspect_count != 1)
        return xasprintf("the GPU of %s has not finished its work", who);
    char *name = short_name_of(&finding->suspects[0]);
    char *claim = xasprintf("kernel %s of %s has not finished", name, who);
    free(name);
    return claim;
}

static char *of_fault(const kt_witness *witness, const char *who)
{
    const char *name = kt_fatal_error_name(witness->error);
    if (witness->error < 0)
        return xasprintf("%s seems to have had a CUDA fault", who);
    return xasprintf("%s had CUDA error %" PRId64 "%s%s%s", who, witness->error, name ? " (" : "",
                     name ? name : "", name ? ")" : "");
}

static char *claim_of(const kt_hang_finding *finding, const char *who, const char *what)
{
    const kt_witness *witness = finding->witness;
    if (finding->verdict == KT_HANG_NO_TAPE)
        return xasprintf("%s needs %s, %s", what, who,
                         witness ? "whose tape says nothing of this time" : "which left no tape");
    if (finding->verdict == KT_HANG_ALL_ENTERED)
        return xasprintf("all ranks entered %s, which has not finished", what);
    if (!witness)
        return xstrdup("the tapes do not show which rank is at fault");
    switch (finding->verdict) {
    case KT_HANG_SKIPPED:
        return xasprintf("%s skipped %s #%" PRId64, who,
                         finding->skipped ? counterpart(finding->skipped) : "collective",
                         finding->skipped_at);
    case KT_HANG_OPERATION_MISMATCH:
    case KT_HANG_SIZE_MISMATCH:
    case KT_HANG_ORDER_MISMATCH:
        return of_mismatch(finding, who);
    case KT_HANG_FAULT:
        return of_fault(witness, who);
    case KT_HANG_DIED:
        return xasprintf("%s died before %s finished", who, what);
    case KT_HANG_EXITED:
        return xasprintf("%s %s before %s finished", who,
                         witness->process->aborted ? "aborted its communicators" : "exited", what);
    case KT_HANG_KERNEL_STUCK:
        return of_kernel(finding, who);
    case KT_HANG_CALL_STUCK:
        return xasprintf("%s is stuck in %s", who, witness->call.api);
    default:
        return xasprintf("%s never entered %s", who, what);
    }
}

char *kt_hang_claim(const kt_hang_finding *finding)
{
    char *who = finding->witness     ? kt_hang_who(finding->witness)
                : finding->rank >= 0 ? xasprintf("rank %" PRId64, finding->rank)
                                     : xstrdup("a rank");
    char *what = owed(finding), *claim = claim_of(finding, who, what);
    free(who);
    free(what);
    return claim;
}

static char *of_host(const kt_witness *witness)
{
    const kt_process *process = witness->process;
    if (witness->call.class)
        return xasprintf("Thread %" PRId64 " (%s) has been in %s for %s%s.%s", witness->call.tid,
                         witness->call.thread, witness->call.api, process->mute ? "at least " : "",
                         TIME(process->end_ns - witness->call.start_ns),
                         witness->call.class == KT_NCCL_CALL
                             ? " NCCL blocks in a call that needs new connections, so its peers "
                               "have probably made another call."
                             : "");
    if (process->mute)
        return xstrdup("Its tape has no heartbeat, so it may be idle or dead.");
    if (process->forgetful && process->active_ns <= process->detail_ns)
        return xstrdup("Its tape has no detail of its last work, so it may have made the call.");
    if (witness->still_ns < KT_HANG_BUSY_NS)
        return xstrdup("It is still making CUDA calls, so it is busy with something else.");
    return xasprintf(
        "It is alive, and has started no CUDA work for %s, so it is held up on the host.",
        TIME(witness->still_ns));
}

static char *of_gpu(const kt_hang_finding *finding)
{
    const kt_witness *witness = finding->witness;
    const struct kt_held *held = &witness->held;
    char *words =
        held->standing == KT_REACHED ? xasprintf("It has run for at least %s.",
                                                 TIME(witness->process->end_ns - held->reached_ns))
        : !finding->suspect_launches
            ? xstrdup("No launch is ahead of the one that waits, so its stream waits for a copy, a "
                      "host function or a value in memory.")
            : xasprintf("Nothing has been seen to finish for %s.", TIME(witness->still_ns));
    if (finding->awaited) {
        char *what = owed(finding);
        words = reconcat(words, words,
                         finding->called ? " The rank has queued " : " The rank has not called ",
                         what, finding->called ? ", and its GPU has not reached it." : ".", NULL);
        free(what);
    }
    if (finding->certainty == KT_HANG_POSSIBLE)
        words =
            reconcat(words, words, " A long queue of healthy kernels would look the same.", NULL);
    return words;
}

static char *of_skip(const kt_hang_finding *finding)
{
    if (finding->in_cycle)
        return xstrdup("It went on with the call that usually follows, and now waits for ranks "
                       "that wait for it.");
    if (!finding->own)
        return xstrdup("It has made one call fewer than the others, and at that point went on with "
                       "what usually follows.");
    char *own = kt_hang_operation(finding->own), *usual = kt_hang_operation(finding->awaited);
    char *words = xasprintf("It is a call ahead: its %s met %s.", own, usual);
    free(own);
    free(usual);
    return words;
}

static char *of_group(const kt_hang_finding *finding)
{
    char *all = kt_hang_ranks(finding->group, finding->group_count),
         *ranks = kt_cut(all, LIST_WIDTH);
    const char *who = !*all ? "some processes" : finding->group_count > 1 ? "ranks " : "rank ";
    const char *rest =
        finding->verdict == KT_HANG_ALL_ENTERED && finding->certainty == KT_HANG_POSSIBLE
            ? "One of them has only just entered it, so it may yet finish."
        : finding->verdict == KT_HANG_ALL_ENTERED
            ? "The calls agree, so suspect the network, a GPU or NCCL itself; NCCL_DEBUG=WARN and "
              "the hosts' kernel logs may say more."
        : finding->verdict == KT_HANG_NO_TAPE ? "No rank that has a tape is seen to be at fault."
        : finding->group[0]->process->forgetful
            ? "What they wait for may have been launched before the oldest detail of their tapes."
        : !finding->awaited ? "Such a call does not say whom it waits for."
        : !finding->awaited->line
            ? "The calls or the communicator of these kernels were not recorded."
        : finding->marks_would_tell
            ? "Every rank made the calls, but too few launches were timed to show whose GPU "
              "reached them."
            : "Every rank made the calls, but nothing shows how far each GPU got within a graph.";
    char *words = xasprintf("The waits end at %s%s. %s", who, ranks, rest);
    free(all);
    free(ranks);
    return words;
}

char *kt_hang_evidence(const kt_hang_finding *finding)
{
    const kt_witness *witness = finding->witness;
    if (finding->group_count)
        return of_group(finding);
    if (finding->verdict == KT_HANG_SKIPPED)
        return of_skip(finding);
    if (finding->overdue_ns)
        return xasprintf("Its tape ends %s before those of the ranks that wait, and is not closed: "
                         "it has died, or its host's clock is behind.",
                         TIME(finding->overdue_ns));
    if (finding->own)
        return xstrdup(finding->certainty == KT_HANG_POSSIBLE
                           ? "The ranks disagree, and nothing shows which is right."
                       : finding->in_cycle
                           ? "It called its communicators, or its peers, in another "
                             "order than they did, or left out a call."
                       : finding->certainty == KT_HANG_CERTAIN
                           ? "Most ranks made the second call."
                           : "It is the one that departs from the calls before.");
    switch (finding->verdict) {
    case KT_HANG_FAULT:
        return xstrdup(
            witness->error < 0
                ? "The driver has refused all of the recorder's calls since."
                : "A fault is reported late, so its cause is among the launches that were "
                  "not seen to finish.");
    case KT_HANG_DIED:
        return xasprintf(
            "Its tape ends at %s and is not closed: it was killed, crashed, was stopped "
            "or lost its disk.",
            kt_date(witness->process->end_ns).text);
    case KT_HANG_EXITED:
        return xasprintf(
            "It left in order at %s, as after an exception or a shorter share of the data.",
            kt_date(witness->process->end_ns).text);
    case KT_HANG_KERNEL_STUCK:
        return of_gpu(finding);
    default:
        return of_host(witness);
    }
}

static char *of_unheard(const kt_witness *witness)
{
    char *who = kt_hang_who(witness);
    char *words = xasprintf("Cannot tell: the tape of %s has detail only since %s, %s.", who,
                            kt_date(witness->process->detail_ns).text,
                            witness->process->expired ? "which is after that moment"
                                                      : "and shows no work since then");
    free(who);
    return words;
}

static char *of_spared(const kt_hang *hang)
{
    const kt_witness *spared = hang->spared;
    const kt_process *process = spared->process;
    char *who = kt_hang_who(spared);
    char *state = hang->spared_works                        ? xstrdup("which is still working")
                  : process->active_ns <= process->start_ns ? xstrdup("whose tape shows no work")
                  : kt_is_working(hang, spared, 0) ? xstrdup("whose tape ends before theirs")
                  : spared->blocked
                      ? xasprintf("which has itself waited %s", TIME(spared->still_ns))
                      : xasprintf("which has started no work for %s", TIME(spared->still_ns));
    const char *opening = hang->spared_works ? "No hang so far" : "Cannot tell yet";
    char *words = hang->longest_waiter && hang->longest_waiter != spared
                      ? xasprintf("%s: ranks have waited %s for %s, %s.", opening,
                                  TIME(hang->longest_waiter->still_ns), who, state)
                      : xasprintf("%s: ranks wait for %s, %s.", opening, who, state);
    free(who);
    free(state);
    return words;
}

static char *without_findings(const kt_hang *hang)
{
    if (hang->unheard)
        return of_unheard(hang->unheard);
    if (hang->spared)
        return of_spared(hang);
    if (hang->outcome == KT_OUTCOME_CANNOT_TELL)
        return xstrdup(hang->witness_count ? "Cannot tell: recording is paused."
                                           : "Cannot tell: no tape had begun by then.");
    int64_t still_ns = INT64_MAX;
    bool closed = true;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_witness *witness = hang->witnesses[i];
        closed &= witness->process->closed;
        still_ns = witness->process->closed ? still_ns : kt_lesser(still_ns, witness->still_ns);
    }
    if (closed)
        return xstrdup("No hang: every process ended in order.");
    if (still_ns >= hang->options.stall_ns)
        return xasprintf(
            "No hang in CUDA or NCCL: no process has started work for %s, and none is seen to "
            "wait for any. If the job is stuck, it is on the host.",
            TIME(still_ns));
    if (hang->live || hang->options.until_ns != KT_NEVER_NS)
        return xasprintf("No hang: nothing has waited for as long as %s.",
                         TIME(hang->options.stall_ns));
    return xasprintf(
        "No hang: the job was killed or crashed, or its tapes were copied, before anything "
        "had waited for %s.",
        TIME(hang->options.stall_ns));
}

char *kt_hang_headline(const kt_hang *hang)
{
    static const char *const openings[] = {
        [KT_OUTCOME_CANNOT_TELL] = "Cannot tell whether it hangs: ",
        [KT_OUTCOME_FAILURE] = "Failure: ",
        [KT_OUTCOME_HANG] = "Hang: ",
    };
    static const char *const hedges[] = {"possibly, ", "most likely, ", ""};
    if (!hang->finding_count)
        return without_findings(hang);
    const kt_hang_finding *first = hang->findings;
    char *claim = kt_hang_claim(first);
    bool hedged =
        first->verdict != KT_HANG_CANNOT_TELL && (!first->own || first->verdict == KT_HANG_SKIPPED);
    char *words =
        concat(openings[hang->outcome], hedged ? hedges[first->certainty] : "", claim, ".", NULL);
    free(claim);
    if (!first->victim_count)
        return words;
    const char *verb = !hang->live               ? " waited "
                       : first->victim_count > 1 ? " have waited "
                                                 : " has waited ";
    return reconcat(words, words, " ",
                    kt_count_of((int64_t)first->victim_count, "rank", "ranks").text, verb,
                    first->victim_count > 1 ? "up to " : "", TIME(first->waited_ns), ".", NULL);
}
