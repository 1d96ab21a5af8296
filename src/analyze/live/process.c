#include "analyze/live/process.h"

#include <stdio.h>
#include <time.h>

#include "analyze/card_state.h"
#include "analyze/last_frame.h"
#include "analyze/totals.h"
#include "tape/series.h"
#include "tape/values.h"

enum { RECORDS_PER_CALL = 1 << 16, MISSED_HEARTBEATS = 5, STEPS_PER_MARK = 4, MOST_REREADINGS = 2 };
#define SHORTEST_MARK_NS 10000000000
#define LONGEST_MARK_NS 60000000000
#define START_UP_NS 120000000000 /* from the first collective, unless steps show it to be less */
/* What is left to read after a skip: a share of so many launches, within bounds, or so much time.
 */
enum { SKIM_LAUNCHES = 1 << 25, LEAST_SKIMMED = 1 << 14, MOST_SKIMMED = 1 << 20 };
#define SKIM_NS 120000000000
#define BEHIND_NS 5000000000 /* since its last reading, after which a skip may pay */
#define RETRY_NS 30000000000

static void estimate(kt_live_process *process, kt_live_commons *commons, int64_t at_ns)
{
    kt_usage_estimate(&process->usage, &commons->cache, &commons->names, process->reader);
    kt_memberships_estimate(&process->memberships);
    process->time_ns.now = kt_greater(process->time_ns.now, at_ns);
}

static void mark(kt_live_process *process)
{
    kt_usage_mark(&process->usage);
    kt_memberships_mark(&process->memberships);
    kt_trend_mark(&process->time_ns);
    int64_t step_ns = kt_lesser(kt_pace_step_ns(&process->pace), LONGEST_MARK_NS / STEPS_PER_MARK);
    process->next_mark_ns =
        kt_plus(process->time_ns.now, kt_greater(SHORTEST_MARK_NS, STEPS_PER_MARK * step_ns));
    process->next_mark_launches = process->nccl_launches + process->nccl_launches / 2 + 1;
}

/* A young job is also marked as its collectives grow by half, which soon leaves start-up behind,
 * and at the same point on like ranks. */
static bool is_mark_due(const kt_live_process *process, const kerntape_record *launch)
{
    return launch->host_start_ns >= process->next_mark_ns ||
           (!process->lacks_start && launch->node < 0 &&
            process->nccl_launches >= process->next_mark_launches);
}

/* Summaries come first, and are no part of "lately". */
static void begin_detail(kt_live_process *process, kt_live_commons *commons, int64_t first_ns)
{
    estimate(process, commons,
             process->skimmed ? first_ns : kerntape_reader_tape(process->reader)->start_ns);
    mark(process);
    mark(process);
}

static void add_card(kt_live_process *process, const kerntape_record *record)
{
    size_t place = 0;
    while (place < process->card_count && process->cards[place].device != record->device)
        place++;
    if (place == KT_MOST_CARDS)
        return;
    KT_RESERVE(process->cards, process->card_capacity, place + 1);
    process->card_count += place == process->card_count;
    kt_live_card *card = &process->cards[place];
    card->device = record->device;
    card->reading = *record->card;
    const kerntape_device *device =
        kt_device_of(kerntape_reader_tape(process->reader), record->device);
    if (device)
        snprintf(card->uuid, sizeof card->uuid, "%s", device->uuid);
}

static const kt_kernel_use *add_launch(kt_live_process *process, kt_live_commons *commons,
                                       const kerntape_record *launch, bool repeated)
{
    if (!repeated && is_mark_due(process, launch)) {
        estimate(process, commons, launch->host_start_ns);
        mark(process);
    }
    bool last = repeated || launch->timing != KERNTAPE_UNFINISHED || launch->node >= 0;
    const kt_kernel_use *use =
        kt_usage_add(&process->usage, &commons->cache, &commons->names, launch, !repeated, last);
    if (!use || !use->name->of_nccl)
        return use;
    if (!repeated && process->nccl_launches++ == 0)
        process->first_nccl_ns = launch->host_start_ns;
    process->last_nccl_ns = kt_greater(process->last_nccl_ns, launch->host_start_ns);
    if (last)
        kt_memberships_add_kernel(&process->memberships, launch);
    return use;
}

static void take(kt_live_process *process, kt_live_commons *commons, const kerntape_record *record)
{
    if (record->summary) {
        kerntape_record launches = *record;
        launches.kind = record->summary->kind;
        kt_usage_add(&process->usage, &commons->cache, &commons->names, &launches, true, true);
        process->lacks_start = true;
        return;
    }
    bool repeated = kt_reader_repeats(process->reader);
    const kt_kernel_use *use = NULL;
    if (kt_is_launch(record)) {
        if (!process->next_mark_ns)
            begin_detail(process, commons, record->host_start_ns);
        use = add_launch(process, commons, record, repeated);
    } else if (record->kind == KERNTAPE_COLLECTIVE) {
        kt_memberships_add_call(&process->memberships, record);
    } else if (record->kind == KERNTAPE_CARD) {
        add_card(process, record);
    } else if (record->kind == KERNTAPE_LOSS || record->kind == KERNTAPE_DAMAGE) {
        kt_counts *counts = &process->usage.counts;
        counts->lost = kt_plus(counts->lost, kt_greater(record->count, 0));
        process->damaged |= record->kind == KERNTAPE_DAMAGE;
    }
    kt_pulse_add(process->pulse, record, use ? use->name : NULL, repeated);
    if (!repeated && (!process->read_until_ns || record->host_start_ns > process->read_until_ns))
        kt_pace_add(&process->pace, record, use ? use->symbol : 0,
                    commons->options.filter->step_range);
}

static void close_reader(kt_live_process *process)
{
    kerntape_reader_close(process->reader);
    kt_usage_close(&process->usage);
    free(process->pulse);
    process->reader = NULL;
    process->pulse = NULL;
}

/* Steps are not in the summaries, so they go on from where they were. */
static bool open_at(kt_live_process *process, kt_frame_place place)
{
    struct stat head = {0};
    stat(process->path, &head);
    kerntape_reader *reader = kt_reader_open_eagerly(process->path, place.segment, place.offset);
    if (!reader)
        xmalloc_failed(0);
    const char *error = kerntape_reader_error(reader);
    free(process->error);
    process->error = error ? xstrdup(error) : NULL;
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    process->displaced = tape->frames && !kt_who_wrote(process->who, tape);
    if (!tape->frames || process->displaced) {
        kerntape_reader_close(reader);
        return false;
    }
    close_reader(process);
    kt_usage_free(&process->usage);
    kt_memberships_free(&process->memberships);
    process->reader = reader;
    process->pulse = kt_pulse_new();
    process->head = head;
    process->time_ns = (kt_trend){0};
    process->next_mark_ns = process->nccl_launches = 0;
    process->read_until_ns = process->end_ns;
    process->skimmed = process->lacks_start = place.segment || place.offset;
    if (process->skimmed ? kt_amount(place.head.time_ns) > process->end_ns
                         : tape->start_ns > process->end_ns)
        process->pace.boundary_ns = 0;
    return true;
}

/* It counts back from the last launches, so that a long hang does not hide what led to it. */
static bool find_recent(const char *path, size_t tapes, kt_frame_place *place)
{
    uint64_t launches = (uint64_t)kt_greater(
        LEAST_SKIMMED, kt_lesser(MOST_SKIMMED, SKIM_LAUNCHES / kt_greater((int64_t)tapes, 1)));
    kt_frame_limits any = {UINT64_MAX, UINT64_MAX, UINT64_MAX}, most = any;
    if (!kt_last_frame(path, place) || !place->head.first_launch)
        return false;
    uint64_t last = place->head.first_launch;
    most.first_launch = last - 1;
    if (!kt_frame_before(path, most, place))
        return false;
    kt_frame_place by_time = *place;
    most.first_launch = last - launches;
    any.time_ns = by_time.head.time_ns - SKIM_NS;
    bool has_many = last > launches && kt_frame_before(path, most, place);
    if (has_many && place->head.time_ns >= any.time_ns)
        return place->head.sequence > 0;
    if (kt_frame_before(path, any, &by_time))
        *place = by_time;
    else if (!has_many)
        return false;
    return place->head.sequence > 0;
}

static bool open_reader(kt_live_process *process, const kt_live_commons *commons)
{
    kt_frame_place place;
    return (!commons->options.with_past && find_recent(process->path, commons->tapes, &place) &&
            open_at(process, place)) ||
           open_at(process, (kt_frame_place){0});
}

/* A thousand busy ranks write faster than one core reads, and a view may be suspended for days. */
static void keep_up(kt_live_process *process, const kt_live_commons *commons)
{
    kt_frame_place place;
    if (!commons->options.with_past && !process->quiet &&
        kt_now_ns(CLOCK_MONOTONIC) - process->read_ns > BEHIND_NS &&
        find_recent(process->path, commons->tapes, &place) &&
        kt_amount(place.head.time_ns) > process->end_ns)
        open_at(process, place);
}

/* Returns whether there was anything new. */
static bool read_on(kt_live_process *process, kt_live_commons *commons)
{
    const kt_live_options *options = &commons->options;
    const kerntape_tape *tape = kerntape_reader_tape(process->reader);
    uint64_t records = 0;
    kt_names_forget_reader(&commons->names);
    commons->cache.turn++;
    process->damaged = false;
    for (const kerntape_record *record; (record = kerntape_reader_next(process->reader));) {
        take(process, commons, record);
        if (++records % RECORDS_PER_CALL == 0 && options->go_on &&
            !options->go_on(options->state, commons->tapes_read, commons->tapes)) {
            commons->stopped = true;
            break;
        }
    }
    return records || tape->end_ns != process->end_ns || tape->closed;
}

/* The first file is replaced whenever older segments give way to its summaries, and by programs
 * that copy a folder again and again. */
static bool must_read_anew(const kt_live_process *process, bool grew)
{
    const kerntape_tape *tape = kerntape_reader_tape(process->reader);
    bool stuck = !grew && !tape->closed && (tape->segment == 0 || !kt_live_lives(process));
    struct stat now;
    return (process->damaged || stuck) && stat(process->path, &now) == 0 &&
           (now.st_ino != process->head.st_ino || now.st_size < process->head.st_size);
}

static void take_stock(kt_live_process *process, kt_live_commons *commons)
{
    const kerntape_tape *tape = kerntape_reader_tape(process->reader);
    if (!process->next_mark_ns)
        begin_detail(process, commons, tape->end_ns);
    kt_pace_rest(&process->pace, tape->end_ns);
    estimate(process, commons, tape->end_ns);
    if (tape->end_ns >= process->next_mark_ns && !tape->closed)
        mark(process);
    process->at_end =
        kt_pulse_judge(process->pulse, process->reader, &commons->names, commons->options.stall_ns);
    process->end_ns = tape->end_ns;
    process->heartbeat_ns = tape->heartbeat_ns;
    process->closed = tape->closed;
}

/* Once the tape has been seen to grow, a wrong clock on its host no longer matters. */
static void tell_age(kt_live_process *process, int64_t stall_ns, int64_t end_before_ns)
{
    int64_t now_ns = kt_now_ns(CLOCK_MONOTONIC), unseen_ns = now_ns - process->read_ns;
    int64_t by_clock_ns = kt_greater(0, kt_minus(kt_now_ns(CLOCK_REALTIME), process->end_ns));
    if (!end_before_ns)
        process->age_ns = by_clock_ns;
    else if (process->end_ns > end_before_ns)
        process->age_ns = kt_lesser(by_clock_ns, unseen_ns);
    else
        process->age_ns = kt_plus(process->age_ns, unseen_ns);
    process->read_ns = now_ns;

    process->activity = process->at_end;
    bool grew = end_before_ns && process->end_ns > end_before_ns;
    process->quiet = !process->closed && !grew && process->age_ns >= stall_ns &&
                     process->age_ns / MISSED_HEARTBEATS >= process->heartbeat_ns;
    if (process->quiet && process->at_end.state != KT_STATE_FAULTED)
        process->activity.state = process->heartbeat_ns ? KT_STATE_SILENT : KT_STATE_UNKNOWN;
}

void kt_live_read(kt_live_process *process, kt_live_commons *commons)
{
    int64_t end_before_ns = process->end_ns;
    bool waits = process->error && kt_now_ns(CLOCK_MONOTONIC) < process->retry_ns;
    if (process->reader)
        keep_up(process, commons);
    if (!process->closed && !waits && (process->reader || open_reader(process, commons))) {
        bool grew = read_on(process, commons);
        for (int turn = 0; turn < MOST_REREADINGS; turn++) {
            if (commons->stopped || !must_read_anew(process, grew) ||
                !open_reader(process, commons))
                break;
            read_on(process, commons);
            grew = true;
        }
        if (grew || !end_before_ns)
            take_stock(process, commons);
        const char *error = kerntape_reader_error(process->reader);
        if (error) {
            free(process->error);
            process->error = xstrdup(error);
            process->retry_ns = kt_now_ns(CLOCK_MONOTONIC) + RETRY_NS;
        }
        if (error || process->closed)
            close_reader(process);
    }
    tell_age(process, commons->options.stall_ns, end_before_ns);
    if (!kt_live_lives(process))
        kt_pace_release(&process->pace);
}

bool kt_live_is_settled(const kt_live_process *process)
{
    int64_t since_ns = process->time_ns.older;
    return process->lacks_start || since_ns >= kt_pace_steady_ns(&process->pace) ||
           kt_minus(since_ns, process->first_nccl_ns) >= START_UP_NS;
}

double kt_live_share(const kt_live_process *process, int64_t amount_ns)
{
    int64_t lately_ns = kt_trend_growth(&process->time_ns);
    return amount_ns >= 0 && lately_ns ? (double)amount_ns / (double)lately_ns : -1;
}

int64_t kt_live_kernel_ns(const kt_live_process *process, bool of_nccl)
{
    int64_t sum_ns = 0;
    bool timed = false, untimed = false;
    for (const kt_kernel_use *use = process->usage.kernels; use; use = use->hh.next) {
        if (!use->listed && use->holds_nccl && kt_trend_growth(&use->launches))
            return KERNTAPE_UNKNOWN;
        if (use->listed || use->name->of_nccl != of_nccl)
            continue;
        sum_ns = kt_plus(sum_ns, kt_trend_growth(&use->time_ns));
        timed |= use->has_time;
        untimed |= !use->has_time;
    }
    return timed || !untimed ? sum_ns : KERNTAPE_UNKNOWN;
}

void kt_live_free(kt_live_process *process)
{
    close_reader(process);
    kt_usage_free(&process->usage);
    kt_memberships_free(&process->memberships);
    kt_pace_release(&process->pace);
    free(process->cards);
    free(process->error);
}
