/* Goes through a batch of acts in order, and keeps track of the work that is outstanding. */
#include "analyze/report/replay.h"

static void keep_busy(kt_board *board, const kt_bounded *until)
{
    for (kt_guess guess = 0; guess < KT_GUESSES; guess++)
        board->busy_until.ns[guess] = kt_greater(board->busy_until.ns[guess], until->ns[guess]);
}

/* The plan has seen to this, but for work of an earlier batch, and for waits. */
static void finish_by(kt_track *track, int64_t by_ns)
{
    if (track->done.ns[KT_HIGH] <= by_ns && track->free.ns[KT_HIGH] <= by_ns)
        return;
    bool was_busy = track->done.ns[KT_HIGH] > by_ns;
    for (kt_guess guess = 0; guess < KT_GUESSES; guess++) {
        track->done.ns[guess] = kt_lesser(track->done.ns[guess], by_ns);
        track->free.ns[guess] = kt_lesser(track->free.ns[guess], by_ns);
    }
    if (!was_busy)
        return;
    track->board->busy_until = track->done;
    for (const kt_track *each = track->board->tracks; each; each = each->sibling)
        keep_busy(track->board, &each->done);
}

/* Returns when it began. */
static int64_t run_untimed(kt_replay *replay, const kt_act *act, const kt_plan *plan)
{
    kt_track *track = act->track;
    const int64_t by_ns[KT_GUESSES] = {plan->likely_by_ns, plan->likely_by_ns, plan->surely_by_ns};
    int64_t earliest_ns = kt_greater(act->at_ns, track->done.ns[KT_LIKELY]);
    for (kt_guess guess = 0; guess < KT_GUESSES; guess++) {
        int64_t pause_ns = guess == KT_LOW ? 0 : KT_BETWEEN_KERNELS_NS;
        int64_t start_ns = kt_greater(act->at_ns, track->free.ns[guess] + pause_ns);
        int64_t end_ns = kt_lesser(by_ns[guess], start_ns + plan->takes.ns[guess]);
        track->done.ns[guess] = kt_greater(end_ns, kt_greater(act->at_ns, track->done.ns[guess]));
    }
    if (kt_is_judged(replay, earliest_ns) && !act->task->unguessed) {
        kt_tab *tab = &track->board->tab;
        const int64_t *takes_ns = plan->takes.ns;
        tab->doubt_ns[act->task->labour] += (double)(takes_ns[KT_HIGH] - takes_ns[KT_LOW]) / 2;
        if (act->task->labour == KT_COMPUTING)
            tab->stretched_ns += (double)(takes_ns[KT_LIKELY] - act->task->guess.ns[KT_LIKELY]);
    }
    return kt_greater(earliest_ns, track->done.ns[KT_LIKELY] - plan->takes.ns[KT_LIKELY]);
}

static void run(kt_replay *replay, const kt_act *act, const kt_plan *plan)
{
    kt_track *track = act->track;
    bool timed = act->timing == KERNTAPE_TIMED;
    int64_t start_ns = act->gpu_start_ns, end_ns = start_ns + act->gpu_ns;
    if (timed) {
        finish_by(track, end_ns);
        track->done = (kt_bounded){{end_ns, end_ns, end_ns}};
    } else {
        start_ns = run_untimed(replay, act, plan);
        end_ns = track->done.ns[KT_LIKELY];
    }
    track->free = track->done;
    keep_busy(track->board, &track->done);
    if (end_ns < KT_FOREVER_NS)
        replay->last_ns = kt_greater(replay->last_ns, end_ns);
    if (timed || !act->task->unguessed) {
        /* What lies before this has been charged as idle. */
        int64_t since_ns = track->board->busy_since_ns;
        start_ns = kt_greater(start_ns, since_ns);
        if (replay->stint_count + KT_PREFETCHED < replay->stint_capacity)
            __builtin_prefetch(&replay->stints[replay->stint_count + KT_PREFETCHED], 1);
        track->stints++;
        KT_RESERVE(replay->stints, replay->stint_capacity, replay->stint_count + 1);
        replay->stints[replay->stint_count++] = (kt_stint){start_ns,
                                                           kt_greater(start_ns, end_ns),
                                                           kt_greater(act->at_ns, since_ns),
                                                           act->task,
                                                           track->latest_kernel,
                                                           track,
                                                           act->extra ? act->extra->site : NULL,
                                                           act->weight};
    }
    if (act->roles & KT_LAUNCHES)
        track->latest_kernel = act->task;
}

static void pass_event(const kt_act *act)
{
    kt_track *track = act->track;
    if (act->kind == KERNTAPE_EVENT_RECORD) {
        kt_events_record(&track->board->events, track, track->free);
        return;
    }
    /* Which event it is, is a guess, so the lower bound does without. */
    const kt_bounded *awaited = kt_events_awaited(&track->board->events, track);
    for (kt_guess guess = KT_LIKELY; awaited && guess < KT_GUESSES; guess++)
        track->free.ns[guess] = kt_greater(track->free.ns[guess], awaited->ns[guess]);
}

static void drain(kt_replay *replay, const kt_act *act)
{
    kt_board *board = act->track->board;
    int64_t by_ns = act->start_ns + act->host_ns;
    if (act->roles & KT_DRAINS_STREAM)
        finish_by(act->track, by_ns);
    else
        for (kt_track *track = board->tracks; track; track = track->sibling)
            finish_by(track, by_ns);
    if (!kt_act_waited(act) || !board->works)
        return;
    kt_bounded done = {{by_ns, by_ns, by_ns}};
    /* One that took long on a GPU which had long been idle was held up on the host. */
    if (board->busy_until.ns[KT_HIGH] + KT_LISTED_GAP_NS < act->start_ns)
        return;
    keep_busy(board, &done);
    replay->last_ns = kt_greater(replay->last_ns, by_ns);
}

static void play(kt_replay *replay, const kt_act *act, const kt_plan *plan)
{
    if (act->task) {
        act->feeder->boards |= act->track->board->bit;
        replay->last_ns = kt_greater(replay->last_ns, act->at_ns);
    }
    uint64_t all = replay->board_count ? UINT64_MAX >> (KT_MOST_BOARDS - replay->board_count) : 0;
    uint64_t boards = act->feeder ? act->feeder->boards : all;
    for (uint64_t left = boards; left; left &= left - 1)
        kt_blame_until(replay, replay->boards[__builtin_ctzll(left)], act);
    if (act->task)
        run(replay, act, plan);
    else if (act->track && act->roles & KT_QUEUED)
        pass_event(act);
    if (act->track && act->roles & (KT_DRAINS_STREAM | KT_DRAINS_DEVICE))
        drain(replay, act);
    if (!act->extra || act->roles & KT_QUICK)
        return;
    for (uint64_t left = boards; left; left &= left - 1)
        kt_blame_call(replay, replay->boards[__builtin_ctzll(left)], act);
    if (act->roles & KT_LOCKS && act->start_ns + act->host_ns > replay->holder_end_ns) {
        replay->holder = act->feeder;
        replay->holder_api = act->extra->api;
        replay->holder_start_ns = act->start_ns;
        replay->holder_end_ns = act->start_ns + act->host_ns;
    }
}

static void keep_rest(kt_replay *replay, size_t played)
{
    size_t rest = replay->act_count - played;
    if (rest && !replay->spare_acts)
        replay->spare_acts = XNEWVEC(kt_act, KT_ACTS_AHEAD);
    for (size_t i = 0; i < rest; i++)
        replay->spare_acts[i] = *kt_act_at(replay, played + i);
    replay->act_count = 0;
    for (size_t i = 0; i < rest; i++)
        kt_replay_hold(replay, &replay->spare_acts[i]);
}

void kt_replay_play(kt_replay *replay, bool to_the_end)
{
    size_t count = replay->act_count, played = to_the_end ? count : count - KT_ACTS_AHEAD;
    kt_sort_runs(&replay->order, count);
    kt_tasks_guess(replay->tasks, kt_bias_error_ns(replay->tape), replay->any_timed);
    kt_replay_plan(replay);
    for (size_t place = 0; place < played; place++) {
        kt_act *act = kt_act_at(replay, place);
        play(replay, act, &replay->plans[place]);
        if (act->extra)
            free(act->extra);
    }
    if (played)
        replay->played_ns = kt_greater(replay->played_ns, replay->order.items[played - 1].ns);
    keep_rest(replay, played);
    kt_sweep(replay, to_the_end ? INT64_MAX : replay->played_ns);
    for (size_t i = 0; to_the_end && i < replay->board_count; i++)
        kt_blame_rest(replay, replay->boards[i]);
}

void kt_replay_clear(kt_replay *replay)
{
    for (size_t i = 0; i < replay->board_count; i++) {
        kt_board *board = replay->boards[i];
        KT_HASH_FREE(board->accounts, free);
        board->tab = (kt_tab){0};
        board->caller = board->creditor = NULL;
        board->credit_ns = board->stall_ns = 0;
        board->stall = (kt_bounded){{0}};
    }
    replay->account_count = 0;
    for (kt_task *task = replay->tasks; task; task = task->hh.next)
        task->launches = task->running_ns = task->alone_launches = task->alone_ns = 0;
    for (kt_pairing *pairing = replay->pairings; pairing; pairing = pairing->hh.next)
        pairing->judged_beside = 0;
}
