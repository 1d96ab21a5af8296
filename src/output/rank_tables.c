#include "output/rank_tables.h"

#include <math.h>

#include "analyze/identity.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "output/json.h"
#include "output/rank_words.h"

kt_worded_ranks kt_worded_ranks_of(const kt_ranks *ranks)
{
    kt_worded_ranks worded = {ranks, kt_word_ranks(ranks), kt_word_rank_list(&ranks->missing),
                              XCNEWVEC(char *, ranks->row_count + 1)};
    for (size_t i = 0; i < ranks->row_count && ranks->rows[i]->cause; i++)
        worded.evidence[i] = kt_word_evidence(ranks->rows[i]);
    return worded;
}

void kt_worded_ranks_free(kt_worded_ranks *worded)
{
    free(worded->headline);
    free(worded->missing);
    freeargv(worded->evidence);
}

/* It may be negative, which text shows by a mark. */
static kt_cell *put_time(kt_row *row, const char *name, const char *heading, double ns)
{
    int64_t size_ns = isnan(ns) ? 0 : kt_round(fabs(ns));
    kt_cell *cell = kt_put_cell(row, name, NULL, KT_DURATION, !isnan(ns));
    cell->integer = ns < 0 ? -size_ns : size_ns;
    if (!heading)
        return cell;
    cell = kt_put(row, NULL, heading, KT_DURATION, isnan(ns) ? KERNTAPE_UNKNOWN : size_ns);
    cell->mark = ns < 0 && size_ns ? "-" : NULL;
    return cell;
}

static void put_real(kt_row *row, const char *name, kt_unit unit, double value)
{
    kt_put_cell(row, name, NULL, unit, isfinite(value))->real = value;
}

static void put_whole(kt_row *row, const char *name, double value)
{
    kt_put(row, name, NULL, KT_ID, value >= 0 ? kt_round(value) : KERNTAPE_UNKNOWN);
}

/* A row's text has to outlast the call that describes it, and one row is described at a time. */
static void put_place(kt_row *row, const kt_meeting_place *place, kt_identity *identity)
{
    *identity = kt_identity_of(place->communicator);
    kt_put_text(row, "communicator", NULL, KT_TEXT, identity->text);
    kt_put(row, "comm_size", NULL, KT_COUNT, place->operation ? place->ranks : KERNTAPE_UNKNOWN);
    kt_put_text(row, "operation", NULL, KT_TEXT, place->operation);
}

static void describe_hop(const void *source, size_t index, kt_row *row)
{
    static kt_identity identity;
    const kt_hop *hop = index == KT_BLANK_ROW ? &(kt_hop){0} : (const kt_hop *)source + index;
    kt_put(row, "depth", NULL, KT_COUNT, hop->depth);
    kt_put(row, "ranks", NULL, KT_COUNT, hop->ranks);
    put_time(row, "wait_ns", NULL, hop->wait_ns);
    put_place(row, &hop->place, &identity);
}

static void put_evidence(kt_row *row, const kt_rank *rank)
{
    put_real(row, "slower_share", KT_SHARE, rank->slower);
    put_real(row, "slower_margin", KT_SHARE, rank->slower_margin);
    put_real(row, "extra_launches", KT_REAL, rank->extra_launches);
    kt_put_text(row, "kernel", NULL, KT_KERNEL, rank->kernel);
    put_whole(row, "sm_mhz", rank->sm_mhz);
    put_whole(row, "like_sm_mhz", rank->like_sm_mhz);
    kt_put_text(row, "throttle", NULL, KT_TEXT, rank->throttle);
    put_real(row, "throttled_share", KT_SHARE, rank->throttled);
    kt_put_text(row, "site", NULL, KT_TEXT, rank->cause ? rank->site : NULL);
    put_real(row, "transfer_ratio", KT_REAL, rank->transfer_ratio);
    kt_put(row, "suspects", NULL, KT_COUNT, rank->suspects ? rank->suspects : KERNTAPE_UNKNOWN);
}

static void describe_rank(const void *source, size_t index, kt_row *row)
{
    static kt_identity identity;
    const kt_worded_ranks *worded = source;
    bool blank = index == KT_BLANK_ROW;
    const kt_rank *rank = blank ? &kt_blank_rank : worded->ranks->rows[index];
    kt_put(row, "rank", "rank", KT_ID, rank->rank);
    kt_put_text(row, "host", "host", KT_TEXT, rank->host);
    put_time(row, "delay_ns", "delay", rank->delay_ns);
    kt_put_text(row, "cause", NULL, KT_TEXT,
                isnan(rank->delay_ns) ? NULL : kt_rank_cause_name(rank->cause));
    put_time(row, "delay_low_ns", NULL,
             rank->delay_ns - fmin(rank->delay_margin_ns, rank->delay_ns));
    double high_ns = rank->delay_ns + rank->delay_margin_ns,
           most_ns = blank ? 0 : (double)worded->ranks->judged_ns;
    put_time(row, "delay_high_ns", NULL, high_ns > most_ns ? most_ns : high_ns);
    kt_put(row, "pid", NULL, KT_ID, rank->pid);
    kt_put(row, "device", "GPU", KT_ID, rank->device)->spare = 3;
    kt_put_text(row, "gpu", NULL, KT_TEXT, rank->gpu);
    kt_put_text(row, "uuid", NULL, KT_TEXT, rank->uuid);
    kt_put_text(row, "pci_bus_id", NULL, KT_TEXT, rank->pci_bus_id);
    kt_put(row, "group", NULL, KT_ID, rank->group);
    kt_put(row, "like_ranks", NULL, KT_COUNT, rank->like_ranks);
    put_time(row, "slower_ns", "+speed", rank->slower_ns);
    put_time(row, "work_ns", "+work", rank->work_ns);
    put_time(row, "host_ns", "+host", rank->host_ns);
    put_time(row, "slow_transfer_ns", NULL, rank->transfer_ns);
    put_time(row, "late_ns", NULL, rank->late_ns);
    put_time(row, "waiting_ns", "waiting", rank->waiting_ns)->spare = 1;
    put_time(row, "transfer_ns", "transfer", rank->transferring_ns)->spare = 2;
    put_place(row, &rank->place, &identity);
    kt_put(row, "waits_for", NULL, KT_ID,
           rank->waits_for ? rank->waits_for->rank : KERNTAPE_UNKNOWN);
    kt_put(row, "origin", NULL, KT_ID, rank->origin ? rank->origin->rank : KERNTAPE_UNKNOWN);
    kt_put(row, "held_up", NULL, KT_COUNT, rank->held_up);
    kt_put_list(row, "hops", NULL, (kt_table){rank->hop_count, rank->hops, describe_hop});
    put_evidence(row, rank);
    kt_put_text(row, "evidence", NULL, KT_TEXT, blank ? NULL : worded->evidence[index]);
    kt_put_text(row, NULL, "cause", KT_TEXT,
                rank->cause             ? kt_cause_words(rank->cause)
                : isnan(rank->delay_ns) ? "cannot tell"
                                        : "none");
}

kt_table kt_ranks_table(const kt_worded_ranks *worded)
{
    return (kt_table){worded->ranks->row_count, worded, describe_rank};
}

static void describe_range(const void *source, size_t index, kt_row *row)
{
    const struct kt_range *range =
        index == KT_BLANK_ROW ? &(struct kt_range){0} : (const struct kt_range *)source + index;
    kt_put(row, "first", NULL, KT_ID, range->first);
    kt_put(row, "last", NULL, KT_ID, range->last);
}

static void put_ranks(kt_row *row, const char *name, const kt_rank_list *list)
{
    kt_put_list(row, name, NULL,
                (kt_table){list->ranges.count, list->ranges.items, describe_range});
}

static void put_stretch(kt_row *row, const kt_ranks *ranks)
{
    kt_put(row, "judged_ns", NULL, KT_DURATION, ranks->judged_ns);
    kt_put(row, "steps", NULL, KT_COUNT, ranks->steps);
    kt_put(row, "first_step", NULL, KT_ID,
           ranks->steps ? ranks->columns->first_step : KERNTAPE_UNKNOWN);
}

static void describe_latest(const void *source, size_t index, kt_row *row)
{
    const kt_ranks *ranks = source;
    const kt_ranks *latest = index == KT_BLANK_ROW ? ranks : ranks->latest[index];
    const kt_rank *first = latest->blamed ? latest->all[0] : &kt_blank_rank;
    put_stretch(row, latest);
    put_real(row, "sensitivity", KT_SHARE, latest->sensitivity);
    kt_put(row, "blamed", NULL, KT_COUNT, (int64_t)latest->blamed);
    kt_put(row, "rank", NULL, KT_ID, first->rank);
    kt_put_text(row, "cause", NULL, KT_TEXT, kt_rank_cause_name(first->cause));
    put_time(row, "delay_ns", NULL, first->delay_ns);
}

void kt_ranks_describe(const kt_worded_ranks *worded, kt_row *summary)
{
    const kt_ranks *ranks = worded->ranks;
    kt_put_text(summary, "verdict", NULL, KT_TEXT, kt_ranks_verdict_name(ranks->verdict));
    kt_put_text(summary, "headline", NULL, KT_TEXT, worded->headline);
    kt_put(summary, "ranks", NULL, KT_COUNT, (int64_t)ranks->count);
    kt_put(summary, "blamed", NULL, KT_COUNT, (int64_t)ranks->blamed);
    kt_put(summary, "world_size", NULL, KT_COUNT, ranks->world_size);
    put_ranks(summary, "missing", &ranks->missing);
    put_ranks(summary, "without_collectives", &ranks->silent);
    kt_put(summary, "groups", NULL, KT_COUNT, (int64_t)ranks->groups);
    kt_put(summary, "communicators", NULL, KT_COUNT, ranks->communicators);
    kt_put(summary, "matched", NULL, KT_COUNT, ranks->meetings);
    kt_put(summary, "unmatchable", NULL, KT_COUNT, ranks->unmatched);
    put_stretch(summary, ranks);
    put_real(summary, "waiting_share", KT_SHARE, ranks->waiting);
    put_real(summary, "transfer_share", KT_SHARE, ranks->transferring);
    put_real(summary, "sensitivity", KT_SHARE, ranks->sensitivity);
    kt_put(summary, "scattered_ranks", NULL, KT_COUNT, ranks->scattered.ranks);
    put_time(summary, "scattered_ns", NULL, ranks->scattered.ns);
    kt_put(summary, "whole_ns", NULL, KT_DURATION, ranks->whole->judged_ns);
    kt_put_list(summary, "latest", NULL, (kt_table){ranks->latest_count, ranks, describe_latest});
    kt_put(summary, "quiet_ns", NULL, KT_DURATION,
           ranks->quiet_ns ? ranks->quiet_ns : KERNTAPE_UNKNOWN);
    kt_put_list(summary, "clocks", NULL, kt_clocks_table(&ranks->clocks));
}

static void describe_column(const void *source, size_t index, kt_row *row)
{
    const kt_ranks *ranks = source;
    const kt_column *column = index == KT_BLANK_ROW ? &(kt_column){0} : &ranks->columns[index];
    kt_put(row, "step", NULL, KT_ID, column->first_step);
    kt_put(row, "steps", NULL, KT_COUNT, column->steps);
    kt_put(row, "start_ns", NULL, KT_DURATION, kt_minus(column->start_ns, ranks->clocks.start_ns));
    kt_put(row, "ns", NULL, KT_DURATION, kt_minus(column->end_ns, column->start_ns));
}

/* In microseconds, which keeps a page of a thousand ranks small. */
static void print_cells(FILE *file, const char *name, const float *ns, size_t count)
{
    fprintf(file, ", \"%s\": [", name);
    for (size_t i = 0; i < count; i++) {
        if (ns && isfinite(ns[i]))
            fprintf(file, "%s%.0f", i ? "," : "", fmax(ns[i], 0) / 1000);
        else
            fprintf(file, "%snull", i ? "," : "");
    }
    putc(']', file);
}

void kt_print_heat_map(FILE *file, const kt_worded_ranks *worded)
{
    const kt_ranks *ranks = worded->ranks;
    kt_row row = {0};
    kt_put_text(&row, "headline", NULL, KT_TEXT, worded->headline);
    kt_put_text(&row, "missing", NULL, KT_TEXT, worded->missing);
    kt_put_list(&row, "columns", NULL, (kt_table){ranks->column_count, ranks, describe_column});
    fputs("{\"summary\": ", file);
    kt_json_object(file, &row);
    fputs(", \"rows\": [", file);
    for (size_t i = 0; i < ranks->row_count; i++) {
        const kt_rank *rank = ranks->rows[i];
        row.count = 0;
        kt_put(&row, "rank", NULL, KT_ID, rank->rank);
        kt_put_text(&row, "host", NULL, KT_TEXT, rank->host);
        kt_put(&row, "device", NULL, KT_ID, rank->device);
        kt_put_text(&row, "cause", NULL, KT_TEXT, kt_cause_words(rank->cause));
        put_time(&row, "delay_ns", NULL, rank->cause ? rank->delay_ns : NAN);
        kt_put_text(&row, "evidence", NULL, KT_TEXT, worded->evidence[i]);
        fputs(i ? ",\n{\"about\": " : "\n{\"about\": ", file);
        kt_json_known(file, &row);
        print_cells(file, "late", rank->late_in, ranks->column_count);
        print_cells(file, "waiting", rank->waiting_in, ranks->column_count);
        print_cells(file, "host", rank->host_in, ranks->column_count);
        putc('}', file);
    }
    fputs("]}", file);
}
