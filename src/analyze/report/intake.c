/* Turns records into acts. */
#include "analyze/blocks/balance.h"
#include "analyze/report/replay.h"
#include "analyze/settings.h"
#include "analyze/totals.h"

enum { KNOWN_SITES = 1 << 13 };
#define LONGEST_NS (KT_FOREVER_NS >> 3) /* over half a year */

/* What was looked up for the launches of a site. */
struct kt_known_site {
    uint64_t site;
    kt_task *task;
    kt_track *track;
    kt_feeder *feeder;
    unsigned roles;
};

void kt_replay_init(kt_replay *replay, const kerntape_tape *tape, kt_call_sites *sites)
{
    *replay = (kt_replay){.tape = tape,
                          .sites = sites,
                          .from_ns = -KT_FOREVER_NS,
                          .to_ns = KT_FOREVER_NS,
                          .played_ns = -KT_FOREVER_NS,
                          .first_ns = KT_FOREVER_NS,
                          .last_ns = -KT_FOREVER_NS,
                          .slow_ns = tape->slow_ns > 0 ? tape->slow_ns : KT_DEFAULT_SLOW_NS,
                          .launches_block = kt_launches_block(tape),
                          .known = XCNEWVEC(struct kt_known_site, KNOWN_SITES)};
}

int64_t kt_replay_time_ns(const kt_replay *replay, int64_t epoch_ns)
{
    return kt_greater(-LONGEST_NS,
                      kt_lesser(LONGEST_NS, kt_minus(epoch_ns, replay->tape->start_ns)));
}

static int64_t length_of(int64_t ns)
{
    return kt_greater(0, kt_lesser(LONGEST_NS, ns));
}

static kt_board *board_of(kt_replay *replay, int64_t device)
{
    for (size_t i = 0; i < replay->board_count; i++)
        if (replay->boards[i]->device == device)
            return replay->boards[i];
    if (replay->board_count == KT_MOST_BOARDS)
        return NULL;
    kt_board *board = XCNEW(kt_board);
    board->device = device;
    board->bit = UINT64_C(1) << replay->board_count;
    board->charged_until_ns = -KT_FOREVER_NS;
    return replay->boards[replay->board_count++] = board;
}

/* Without room, a GPU's further streams count as its latest. */
static kt_track *track_of(kt_replay *replay, const kerntape_record *record)
{
    int64_t key[2];
    memset(key, 0, sizeof key);
    key[0] = record->device;
    key[1] = record->stream;
    kt_track *track;
    HASH_FIND(hh, replay->tracks, key, sizeof key, track);
    if (track)
        return track;
    kt_board *board = board_of(replay, record->device);
    size_t count = HASH_COUNT(replay->tracks);
    if (!board || count == KT_MOST_TRACKS)
        return board ? board->tracks : NULL;
    track = XCNEW(kt_track);
    *track = (kt_track){
        .board = board, .sibling = board->tracks, .index = count, .key = {key[0], key[1]}};
    HASH_ADD(hh, replay->tracks, key, sizeof key, track);
    return board->tracks = track;
}

static kt_feeder *feeder_of(kt_replay *replay, int64_t tid)
{
    kt_feeder *feeder;
    HASH_FIND(hh, replay->feeders, &tid, sizeof tid, feeder);
    if (feeder || HASH_COUNT(replay->feeders) == KT_MOST_FEEDERS)
        return feeder ? feeder : replay->feeders;
    feeder = XCNEW(kt_feeder);
    feeder->tid = tid;
    HASH_ADD(hh, replay->feeders, tid, sizeof tid, feeder);
    return feeder;
}

static struct kt_known_site look_up(kt_replay *replay, const kerntape_record *record,
                                    const kt_name *name)
{
    struct kt_known_site *known = &replay->known[record->site % KNOWN_SITES];
    /* One that loads its kernel may hold the driver's lock, unlike the others of its site. */
    bool lasting = record->site && kt_is_launch(record) && record->load_ns <= 0;
    if (lasting && known->site == record->site)
        return *known;
    unsigned roles = kt_host_call_of(record, replay->launches_block).roles;
    struct kt_known_site found = {
        .site = record->site, .feeder = feeder_of(replay, record->tid), .roles = roles};
    if (roles & (KT_QUEUED | KT_DRAINS_STREAM | KT_DRAINS_DEVICE))
        found.track = track_of(replay, record);
    if (found.track && (roles & KT_WORKS))
        found.task = kt_task_of(&replay->tasks, record, roles & KT_LAUNCHES ? name : NULL);
    if (lasting)
        *known = found;
    return found;
}

static kt_extra *extra_of(kt_replay *replay, const kerntape_record *record)
{
    kt_extra *extra = XNEW(kt_extra);
    *extra = (kt_extra){.site = kt_call_site(replay->sites, record),
                        .api = record->api,
                        .off_cpu_ns = length_of(record->off_cpu_ns),
                        .load_ns = length_of(record->load_ns),
                        .gap_ns = length_of(record->gap_ns),
                        .gap_off_cpu_ns = length_of(record->gap_off_cpu_ns),
                        .bytes = kt_greater(0, record->bytes),
                        .preempted = record->preemptions,
                        .slept = record->sleeps,
                        .failed = record->result != 0};
    return extra;
}

static void take_times(kt_replay *replay, kt_act *act, const kerntape_record *record)
{
    /* The driver works through pageable memory while the call lasts. */
    bool works_at_once = act->roles & KT_WAITS && !(act->roles & KT_LAUNCHES);
    if (act->roles & KT_QUEUED && !works_at_once && !(act->roles & KT_DRAINS_STREAM))
        act->at_ns += act->host_ns + act->own_ns;
    bool has_times = record->timing == KERNTAPE_TIMED || record->timing == KERNTAPE_ROUGH;
    if (!act->task || !has_times || record->gpu_start_ns < 0 || record->gpu_ns < 0)
        return;
    act->gpu_start_ns = kt_replay_time_ns(replay, record->gpu_start_ns);
    act->gpu_ns = length_of(record->gpu_ns);
    /* A graph that is timed in detail is rough as a whole, but close. */
    bool close = record->timing == KERNTAPE_TIMED || record->kind == KERNTAPE_GRAPH;
    act->timing = close ? KERNTAPE_TIMED : KERNTAPE_ROUGH;
    act->weight = close ? (record->weight ? record->weight : 1) : 0;
    replay->any_timed |= close;
    if (close) /* it may have stalled after its work was under way */
        act->at_ns = kt_lesser(act->at_ns, kt_greater(act->start_ns, act->gpu_start_ns));
}

static void take_call(kt_replay *replay, const kerntape_record *record, const kt_name *name)
{
    struct kt_known_site known = look_up(replay, record, name);
    unsigned roles = known.roles;
    int64_t start_ns = kt_replay_time_ns(replay, record->host_start_ns);
    kt_act *act = &(kt_act){.at_ns = start_ns,
                            .start_ns = start_ns,
                            .host_ns = length_of(record->host_ns),
                            .own_ns = length_of(record->own_ns),
                            .task = known.task,
                            .track = known.track,
                            .feeder = known.feeder,
                            .roles = (uint16_t)roles,
                            .kind = (uint8_t)record->kind};
    take_times(replay, act, record);
    if (record->stack || record->python || record->gap_ns || record->load_ns ||
        !(roles & KT_QUICK) || act->host_ns + act->own_ns >= replay->slow_ns)
        act->extra = extra_of(replay, record);
    replay->any_calls |= !(roles & KT_LAUNCHES);
    kt_replay_hold(replay, act);
    if (!act->task)
        return;
    kt_task_learn(act->task, record);
    if (record->batch && record->kind == KERNTAPE_KERNEL)
        act->task->labour = KT_COMMUNICATING;
    if (act->extra && !act->task->site)
        act->task->site = act->extra->site;
    replay->first_ns = kt_lesser(replay->first_ns, start_ns);
}

static void take_blindness(kt_replay *replay, const kerntape_record *record)
{
    int64_t at_ns = replay->act_count ? replay->acts[replay->act_count - 1].at_ns : 0;
    if (record->kind != KERNTAPE_DAMAGE && record->host_start_ns > 0)
        at_ns = kt_replay_time_ns(replay, record->host_start_ns);
    kt_replay_hold(replay, &(kt_act){.at_ns = at_ns, .start_ns = at_ns, .roles = KT_BLIND});
}

static void take_reading(kt_replay *replay, const kerntape_record *record)
{
    kt_board *board = board_of(replay, record->device);
    if (board)
        kt_clocks_add(&board->clocks, kt_replay_time_ns(replay, record->host_start_ns),
                      record->card);
}

static void take_capture(kt_replay *replay, const kerntape_record *capture, const kt_name *name)
{
    kt_grid_fit shape = kt_grid_fit_of(replay->tape, capture);
    kt_placement placement = kt_placement_of(capture);
    kt_balance balance = kt_balance_of(capture, &shape, &placement);
    kt_placement_free(&placement);
    if (balance.verdict <= KT_BALANCE_UNKNOWN || balance.gpu_ns <= 0)
        return;
    kt_task *task = kt_task_of(&replay->tasks, capture, name);
    task->captures++;
    task->captured_ns += (double)balance.gpu_ns;
    if (balance.verdict == KT_BALANCE_UNEVEN)
        task->unbalanced_ns += (double)balance.balance_saves_ns;
}

void kt_replay_add(kt_replay *replay, const kerntape_record *record, const kt_name *name)
{
    switch (record->kind) {
    case KERNTAPE_KERNEL:
    case KERNTAPE_GRAPH:
        if (record->node < 0)
            take_call(replay, record, name);
        break;
    case KERNTAPE_CARD:
        take_reading(replay, record);
        break;
    case KERNTAPE_POLL: /* a loop of them has no one place in time */
        break;
    case KERNTAPE_COLLECTIVE:
    case KERNTAPE_NCCL: /* short ones are part of launching, but long ones are no stall */
        replay->graphs_communicate |= record->kind == KERNTAPE_COLLECTIVE && record->graph > 0;
        if (record->graph <= 0 && record->host_ns >= KT_LISTED_GAP_NS)
            take_call(replay, record, NULL);
        break;
    case KERNTAPE_LOSS:
    case KERNTAPE_CALL_LOSS:
    case KERNTAPE_DAMAGE:
    case KERNTAPE_PAUSE:
        take_blindness(replay, record);
        break;
    default:
        if (kt_is_call(record))
            take_call(replay, record, NULL);
        else if (record->blocks)
            take_capture(replay, record, name);
    }
}

void kt_replay_free(kt_replay *replay)
{
    for (size_t i = 0; i < replay->act_count; i++)
        free(replay->acts[i].extra);
    for (size_t i = 0; i < replay->board_count; i++) {
        KT_HASH_FREE(replay->boards[i]->accounts, free);
        free(replay->boards[i]->clocks.readings);
        free(replay->boards[i]);
    }
    KT_HASH_FREE(replay->tracks, free);
    KT_HASH_FREE(replay->feeders, free);
    KT_HASH_FREE(replay->tasks, free);
    KT_HASH_FREE(replay->pairings, free);
    kt_run_order_free(&replay->order);
    kt_run_order_free(&replay->stint_order);
    free(replay->known);
    free(replay->acts);
    free(replay->spare_acts);
    free(replay->plans);
    free(replay->stints);
}
