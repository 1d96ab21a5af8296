#include "output/hang_table.h"

#include "analyze/identity.h"
#include "output/hang_words.h"

typedef struct {
    char *claim, *evidence, *victims, *group;
    kt_identity communicator, own_communicator;
} texts;

struct kt_hang_table {
    const kt_hang *hang;
    texts *of_finding;
    char *headline, *missing;
};

static kt_identity identity_of(const kt_op *op)
{
    return kt_identity_of(op && op->line ? op->line->key.communicator : 0);
}

kt_hang_table *kt_hang_table_new(const kt_hang *hang)
{
    kt_hang_table *table = XNEW(kt_hang_table);
    *table = (kt_hang_table){hang, XNEWVEC(texts, hang->finding_count + 1), kt_hang_headline(hang),
                             kt_hang_rank_list(hang->missing_ranks, hang->missing_count)};
    for (size_t i = 0; i < hang->finding_count; i++) {
        const kt_hang_finding *finding = &hang->findings[i];
        table->of_finding[i] = (texts){kt_hang_claim(finding),
                                       kt_hang_evidence(finding),
                                       kt_hang_ranks(finding->victims, finding->victim_count),
                                       kt_hang_ranks(finding->group, finding->group_count),
                                       identity_of(finding->awaited),
                                       identity_of(finding->own)};
    }
    return table;
}

static const char *basis_of(const kt_hang_deed *deed)
{
    static const char *const words[] = {"own", "same_kernel", "earlier"};
    return deed->site ? words[deed->site_basis] : NULL;
}

static void describe_suspect(const void *source, size_t index, kt_row *row)
{
    static const kt_hang_deed none;
    const kt_hang_deed *deed = index == KT_BLANK_ROW ? &none : (const kt_hang_deed *)source + index;
    kt_put_text(row, "name", NULL, KT_KERNEL, deed->name);
    kt_put(row, "launch_id", NULL, KT_ID, deed->launch_id);
    kt_put(row, "stream", NULL, KT_ID, deed->stream);
    kt_put(row, "launches", NULL, KT_COUNT, deed->count);
    kt_put_text(row, "site", NULL, KT_TEXT, deed->site);
    kt_put_text(row, "site_basis", NULL, KT_TEXT, basis_of(deed));
}

static void describe_operations(const kt_hang_finding *finding, const texts *words, kt_row *row)
{
    const kt_op *op = finding->awaited, *own = finding->own;
    kt_put_text(row, "communicator", NULL, KT_TEXT, words->communicator.text);
    kt_put(row, "comm_size", NULL, KT_COUNT, op && op->line ? op->line->size : -1);
    kt_put(row, "bytes", NULL, KT_BYTES, op ? op->bytes : -1);
    kt_put_text(row, "own_operation", NULL, KT_TEXT, own ? own->name : NULL);
    kt_put(row, "own_sequence", NULL, KT_ID, own ? own->sequence : -1);
    kt_put_text(row, "own_communicator", NULL, KT_TEXT, words->own_communicator.text);
    kt_put(row, "own_bytes", NULL, KT_BYTES, own ? own->bytes : -1);
    kt_put(row, "skipped_sequence", NULL, KT_ID, finding->skipped_at);
}

static void describe_deeds(const kt_hang_finding *finding, kt_row *row)
{
    const kt_witness *witness = finding->witness;
    const kt_hang_deed *last = &finding->last, *finished = &finding->last_finished;
    bool in_call = witness && witness->call.class;
    kt_put_text(row, "call", NULL, KT_TEXT, in_call ? witness->call.api : NULL);
    kt_put(row, "tid", NULL, KT_ID, in_call ? witness->call.tid : -1);
    kt_put(row, "error", NULL, KT_ID, witness && witness->fault_ns ? witness->error : -1);
    kt_put_text(row, "last", NULL, KT_KERNEL, last->name);
    kt_put(row, "last_start_ns", NULL, KT_INSTANT, last->name ? last->at_ns : -1);
    kt_put_text(row, "site", NULL, KT_TEXT, last->site);
    kt_put_text(row, "site_basis", NULL, KT_TEXT, basis_of(last));
    kt_put_text(row, "range", NULL, KT_TEXT, finding->range);
    kt_put_text(row, "last_finished", NULL, KT_KERNEL, finished->name);
    kt_put(row, "last_finished_id", NULL, KT_ID, finished->name ? finished->launch_id : -1);
    kt_put(row, "suspect_launches", NULL, KT_COUNT, finding->suspect_launches);
    kt_put_list(row, "suspects", NULL,
                (kt_table){finding->suspect_count, finding->suspects, describe_suspect});
}

static void describe_finding(const void *source, size_t index, kt_row *row)
{
    static const kt_hang_finding no_finding;
    static const texts no_words;
    const kt_hang_table *table = source;
    bool blank = index == KT_BLANK_ROW;
    const kt_hang_finding *finding = blank ? &no_finding : &table->hang->findings[index];
    const texts *words = blank ? &no_words : &table->of_finding[index];
    const kt_witness *witness = finding->witness;
    const kt_op *op = finding->awaited;
    kt_put(row, "rank", "rank", KT_ID, finding->rank);
    kt_put_text(row, "verdict", "verdict", KT_TEXT, kt_hang_verdict_name(finding->verdict));
    kt_put_text(row, "operation", "operation", KT_TEXT, op ? op->name : finding->awaited_in);
    kt_put(row, "sequence", "#", KT_ID, op ? op->sequence : -1);
    kt_put_text(row, "certainty", "certainty", KT_TEXT, kt_hang_certainty_name(finding->certainty));
    kt_put(row, "victims", "victims", KT_COUNT, (int64_t)finding->victim_count);
    kt_put(row, "waited_ns", "waited", KT_DURATION, finding->waited_ns);
    kt_put_text(row, "host", "host", KT_TEXT, witness ? witness->process->host : NULL);
    kt_put(row, "pid", NULL, KT_ID, witness ? witness->process->pid : -1);
    kt_put(row, "device", NULL, KT_ID, witness ? witness->device : -1);
    kt_put_text(row, "uuid", NULL, KT_TEXT, witness ? witness->uuid : NULL);
    kt_put_text(row, "victim_ranks", NULL, KT_TEXT, words->victims);
    kt_put_text(row, "group_ranks", NULL, KT_TEXT, words->group);
    describe_operations(finding, words, row);
    describe_deeds(finding, row);
    kt_put(row, "marks_would_tell", NULL, KT_FLAG, finding->marks_would_tell);
    kt_put_text(row, "finding", NULL, KT_TEXT, words->claim);
    kt_put_text(row, "evidence", NULL, KT_TEXT, words->evidence);
}

kt_table kt_hang_rows(const kt_hang_table *table)
{
    return (kt_table){table->hang->finding_count, table, describe_finding};
}

void kt_hang_describe(const kt_hang_table *table, size_t attempt, kt_row *summary)
{
    const kt_hang *hang = table->hang;
    int64_t tapes = 0, open = 0, marked = 0;
    for (size_t i = 0; i < hang->witness_count; i++) {
        const kt_process *process = hang->witnesses[i]->process;
        if (hang->witnesses[i] != process->witnesses)
            continue;
        tapes++;
        open += !process->closed;
        marked += process->has_progress;
    }
    kt_put_text(summary, "outcome", NULL, KT_TEXT, kt_hang_outcome_name(hang->outcome));
    kt_put_text(summary, "headline", NULL, KT_TEXT, table->headline);
    kt_put(summary, "live", NULL, KT_FLAG, hang->live);
    kt_put(summary, "end_ns", NULL, KT_INSTANT, tapes ? hang->end_ns : -1);
    kt_put(summary, "stall_ns", NULL, KT_DURATION, hang->options.stall_ns);
    kt_put(summary, "longest_wait_ns", NULL, KT_DURATION,
           hang->longest_waiter ? hang->longest_waiter->still_ns : 0);
    kt_put(summary, "first_to_end", NULL, KT_ID,
           hang->first_to_end ? hang->first_to_end->process->rank : -1);
    kt_put(summary, "tapes", NULL, KT_COUNT, tapes);
    kt_put(summary, "open_tapes", NULL, KT_COUNT, open);
    kt_put(summary, "marked_tapes", NULL, KT_COUNT, marked);
    kt_put_text(summary, "missing_ranks", NULL, KT_TEXT, table->missing);
    kt_put(summary, "attempt", NULL, KT_ID, attempt ? (int64_t)attempt : -1);
    kt_put_text(summary, "job", NULL, KT_TEXT, kt_hang_job(hang));
}

void kt_hang_table_free(kt_hang_table *table)
{
    for (texts *each = table->of_finding; each < table->of_finding + table->hang->finding_count;
         each++) {
        free(each->claim);
        free(each->evidence);
        free(each->victims);
        free(each->group);
    }
    free(table->of_finding);
    free(table->headline);
    free(table->missing);
    free(table);
}
