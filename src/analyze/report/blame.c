/* Charges the time in which a GPU had no work to what the threads that feed it were doing.
 *
 * A call that blocks while the GPU works uses up the host's lead. So it is also charged with the
 * idle time that the host then spends on launching, up to the lead that was lost. */
#include "analyze/report/replay.h"

#include "analyze/mix.h"

static const kt_time_part part_of[] = {
    [KT_FOR_SYNC] = KT_TIME_SYNC,
    [KT_FOR_STALL] = KT_TIME_STALLED,
    [KT_FOR_ALLOCATION] = KT_TIME_ALLOCATION,
    [KT_FOR_LOADING] = KT_TIME_LOADING,
    [KT_FOR_DESCHEDULING] = KT_TIME_SLOW_CALLS,
    [KT_FOR_OTHER_THREAD] = KT_TIME_SLOW_CALLS,
    [KT_FOR_SLOW_CALL] = KT_TIME_SLOW_CALLS,
};

static kt_account *account_of(kt_replay *replay, kt_board *board, kt_blame blame, uint64_t context,
                              const char *site)
{
    struct kt_account_key key;
    memset(&key, 0, sizeof key);
    key.blame = blame;
    key.context = context;
    key.site = site;
    kt_account *account;
    HASH_FIND(hh, board->accounts, &key, sizeof key, account);
    if (account)
        return account;
    if (replay->account_count >= KT_MOST_ACCOUNTS && (context || site))
        return account_of(replay, board, blame, 0, NULL);
    account = XCNEW(kt_account);
    account->key = key;
    HASH_ADD(hh, board->accounts, key, sizeof key, account);
    replay->account_count++;
    return account;
}

static void note(const kt_replay *replay, kt_account *account, int64_t at_ns, int64_t ns,
                 const char *api)
{
    if (!kt_judged_ns(replay, at_ns, at_ns + kt_greater(1, ns)))
        return;
    account->count++;
    account->host_ns = kt_plus(account->host_ns, ns);
    if (ns >= account->longest_ns) {
        account->longest_ns = ns;
        account->longest_at_ns = at_ns;
        account->api = api;
    }
}

/* Moves on to `to_ns`, and returns the idle time on the way. */
static inline kt_bounded advance(const kt_replay *replay, kt_board *board, int64_t to_ns)
{
    kt_bounded idle;
    for (kt_guess guess = 0; guess < KT_GUESSES; guess++) {
        int64_t from_ns =
            kt_greater(board->charged_until_ns, board->busy_until.ns[KT_HIGH - guess]);
        idle.ns[guess] = kt_judged_ns(replay, from_ns, to_ns);
    }
    board->charged_until_ns = kt_greater(board->charged_until_ns, to_ns);
    return idle;
}

static void charge(kt_board *board, kt_account *account, kt_bounded idle)
{
    kt_bounded_add(&account->idle, &idle);
    kt_bounded_add(&board->tab.parts[part_of[account->key.blame]], &idle);
}

static void charge_part(kt_board *board, kt_time_part part, kt_bounded idle)
{
    kt_bounded_add(&board->tab.parts[part], &idle);
}

static void charge_launching(kt_board *board, kt_bounded idle)
{
    if (board->credit_ns >= idle.ns[KT_LIKELY] && board->credit_ns > 0) {
        board->credit_ns -= idle.ns[KT_LIKELY];
        charge(board, board->creditor, idle);
        return;
    }
    if (board->credit_ns > 0) {
        kt_bounded owed;
        for (kt_guess guess = 0; guess < KT_GUESSES; guess++) {
            owed.ns[guess] = kt_lesser(idle.ns[guess], board->credit_ns);
            idle.ns[guess] -= owed.ns[guess];
        }
        board->credit_ns = 0;
        charge(board, board->creditor, owed);
    }
    charge_part(board, KT_TIME_LAUNCHING, idle);
}

/* The time between calls, and that in a long one which is still under way. */
static void pass_gap(kt_replay *replay, kt_board *board, int64_t to_ns)
{
    if (board->caller) {
        charge(board, board->caller, advance(replay, board, kt_lesser(to_ns, board->call_end_ns)));
        charge_part(board, KT_TIME_RECORDER,
                    advance(replay, board, kt_lesser(to_ns, board->own_end_ns)));
        if (to_ns < board->own_end_ns)
            return;
        board->caller = NULL;
    }
    int64_t from_ns = board->charged_until_ns;
    kt_bounded idle = advance(replay, board, to_ns);
    if (!idle.ns[KT_HIGH] || board->blind)
        return;
    if (to_ns - from_ns < KT_LISTED_GAP_NS) {
        charge_launching(board, idle);
        return;
    }
    board->credit_ns = kt_greater(0, board->credit_ns - idle.ns[KT_LIKELY]);
    kt_bounded_add(&board->stall, &idle);
    if (!board->stall_ns)
        board->stall_at_ns = from_ns;
    board->stall_ns = kt_lesser(KT_FOREVER_NS, board->stall_ns + (to_ns - from_ns));
}

/* The evidence covers the thread's own gaps, which are longer than the GPU's if another thread fed
 * it meanwhile. A thread that then slept may only have been waiting for that one. */
static kt_time_part state_in_stall(const kt_board *board, const kt_act *act)
{
    if (!act || !act->extra || !act->extra->gap_ns)
        return KT_TIME_STALLED;
    int64_t gap_ns = act->extra->gap_ns, on_cpu_ns = gap_ns - act->extra->gap_off_cpu_ns;
    if (kt_reaches_percent(on_cpu_ns, kt_lesser(gap_ns, board->stall_ns), KT_MOST_PERCENT))
        return KT_TIME_RUNNING;
    return act->feeder == board->feeder ? KT_TIME_ASLEEP : KT_TIME_STALLED;
}

/* `act` is the work that ends it, if there is any. */
static void end_stall(kt_replay *replay, kt_board *board, const kt_act *act)
{
    kt_account *account = account_of(replay, board, KT_FOR_STALL, act ? (uintptr_t)act->task : 0,
                                     act && act->extra ? act->extra->site : NULL);
    kt_time_part state = state_in_stall(board, act);
    if (board->stall.ns[KT_LIKELY])
        note(replay, account, board->stall_at_ns, board->stall_ns, NULL);
    kt_bounded_add(&account->idle, &board->stall);
    charge_part(board, state, board->stall);
    account->running_ns += state == KT_TIME_RUNNING ? board->stall.ns[KT_LIKELY] : 0;
    account->asleep_ns += state == KT_TIME_ASLEEP ? board->stall.ns[KT_LIKELY] : 0;
    board->stall = (kt_bounded){{0}};
    board->stall_ns = 0;
}

/* The gap before a load is when its code was compiled. */
static void take_stall_as_compiling(kt_board *board, kt_account *account)
{
    charge(board, account, board->stall);
    if (board->stall.ns[KT_LIKELY])
        account->running_ns = kt_plus(account->running_ns, board->stall_ns);
    board->stall = (kt_bounded){{0}};
    board->stall_ns = 0;
}

/* NULL if it is only as slow as launching sometimes is. */
static kt_account *account_of_slow(kt_replay *replay, kt_board *board, const kt_act *act)
{
    const kt_extra *extra = act->extra;
    int64_t length_ns = act->host_ns + act->own_ns, end_ns = act->start_ns + length_ns;
    int64_t held_ns = kt_lesser(end_ns, replay->holder_end_ns) -
                      kt_greater(act->start_ns, replay->holder_start_ns);
    const char *api = extra->api;
    kt_blame blame = KT_FOR_SLOW_CALL;
    if (extra->load_ns) {
        blame = KT_FOR_LOADING;
    } else if (!extra->slept && kt_reaches_percent(extra->off_cpu_ns, length_ns, KT_MOST_PERCENT)) {
        blame = KT_FOR_DESCHEDULING;
    } else if (replay->holder && replay->holder != act->feeder &&
               kt_reaches_percent(held_ns, length_ns, KT_MOST_PERCENT)) {
        blame = KT_FOR_OTHER_THREAD;
        api = replay->holder_api;
    } else if (act->host_ns < KT_LISTED_GAP_NS) {
        return NULL;
    }
    kt_account *account = account_of(replay, board, blame, 0, extra->site);
    if (board->busy_until.ns[KT_LIKELY] < end_ns)
        note(replay, account, act->start_ns, length_ns, api);
    return account;
}

/* Of a call that ought to be quick. */
static void pass_call(kt_replay *replay, kt_board *board, const kt_act *act)
{
    bool slow = act->extra && act->host_ns + act->own_ns >= replay->slow_ns;
    kt_account *account = slow ? account_of_slow(replay, board, act) : NULL;
    /* Our calls come first, and so are the first to meet what is outside the job's control. */
    bool own_waited = account && (account->key.blame == KT_FOR_DESCHEDULING ||
                                  account->key.blame == KT_FOR_OTHER_THREAD);
    if (act->own_ns && !own_waited)
        charge_part(board, KT_TIME_RECORDER,
                    advance(replay, board, kt_lesser(act->at_ns, act->start_ns + act->own_ns)));
    kt_bounded idle = advance(replay, board, act->at_ns);
    if (account)
        charge(board, account, idle);
    else
        charge_launching(board, idle);
}

static void count_work(kt_replay *replay, kt_board *board, const kt_act *act)
{
    if (board->stall_ns)
        end_stall(replay, board, act);
    if (board->busy_until.ns[KT_LIKELY] < board->charged_until_ns)
        board->busy_since_ns = board->charged_until_ns;
    board->works++;
    board->blind = board->after_failure = false;
    board->feeder = act->feeder;
    /* It holds the latest three. */
    board->context = board->context << 22 | ((uintptr_t)act->task * KT_GOLDEN_RATIO) >> 42;
    /* The host could have been no further ahead than a queue is long. */
    if (board->credit_ns && ++board->credit_works > KT_QUEUE_PLACES)
        board->credit_ns = 0;
    if (act->roles & KT_LAUNCHES && kt_is_judged(replay, act->start_ns)) {
        board->tab.launches++;
        board->tab.launch_calls_ns = kt_plus(board->tab.launch_calls_ns, act->host_ns);
    }
}

void kt_blame_until(kt_replay *replay, kt_board *board, const kt_act *act)
{
    if (!board->works) {
        board->charged_until_ns = act->start_ns;
    } else if (!board->caller && board->busy_until.ns[KT_LOW] >= act->at_ns) {
        board->charged_until_ns = kt_greater(board->charged_until_ns, act->at_ns);
    } else {
        pass_gap(replay, board, act->start_ns);
    }
    if (board->charged_until_ns < act->at_ns)
        pass_call(replay, board, act);
    board->blind |= (act->roles & KT_BLIND) != 0;
    if (act->task && act->track->board == board)
        count_work(replay, board, act);
}

static void count_memory(const kt_replay *replay, kt_board *board, kt_account *account,
                         const kt_act *act)
{
    bool failed = act->kind == KERNTAPE_ALLOC && act->extra->failed;
    board->after_failure |= failed;
    if (!kt_is_judged(replay, act->start_ns))
        return;
    account->failures += failed;
    if (act->kind == KERNTAPE_FREE && board->after_failure) {
        account->frees++;
        account->bytes = kt_plus(account->bytes, act->extra->bytes);
    }
}

static kt_blame blame_of(const kt_act *act)
{
    if (act->roles & KT_WAITS)
        return KT_FOR_SYNC;
    if (act->kind == KERNTAPE_ALLOC || act->kind == KERNTAPE_FREE)
        return KT_FOR_ALLOCATION;
    return act->roles & KT_LOCKS ? KT_FOR_LOADING : KT_FOR_SLOW_CALL;
}

void kt_blame_call(kt_replay *replay, kt_board *board, const kt_act *act)
{
    const kt_extra *extra = act->extra;
    kt_blame blame = blame_of(act);
    if (act->roles & KT_QUEUED && blame != KT_FOR_SYNC)
        return; /* a copy that did not block: it has been passed as a launch is */
    kt_account *account =
        account_of(replay, board, blame, blame == KT_FOR_SYNC ? board->context : 0, extra->site);
    int64_t end_ns = act->start_ns + act->host_ns;
    /* PyTorch follows a blocking copy with a synchronisation, and the two are one wait. */
    if (blame == KT_FOR_SYNC && act->kind == KERNTAPE_SYNC && board->creditor &&
        !board->credit_works && board->creditor->key.blame == KT_FOR_SYNC && board->waited_in_copy)
        account->host_ns = kt_plus(account->host_ns, kt_judged_ns(replay, act->start_ns, end_ns));
    else
        note(replay, account, act->start_ns, act->host_ns, extra->api);
    board->waited_in_copy = act->kind == KERNTAPE_COPY;
    if (blame == KT_FOR_ALLOCATION)
        count_memory(replay, board, account, act);
    if (act->kind == KERNTAPE_INSTANTIATE ||
        (blame == KT_FOR_LOADING && strstr(extra->api, "Load")))
        take_stall_as_compiling(board, account);

    int64_t lost_ns = kt_lesser(end_ns, board->busy_until.ns[KT_LIKELY]) - act->start_ns;
    /* Without an earlier wait, this one would have lasted so much longer. */
    if (blame == KT_FOR_SYNC || lost_ns >= KT_LISTED_GAP_NS) {
        board->creditor = account;
        board->credit_ns = kt_lesser(KT_FOREVER_NS, board->credit_ns + kt_greater(0, lost_ns));
        board->credit_works = 0;
    }
    if (!board->caller || end_ns > board->call_end_ns) {
        board->caller = account;
        board->call_end_ns = end_ns;
        board->own_end_ns = end_ns + act->own_ns;
    }
}

void kt_blame_rest(kt_replay *replay, kt_board *board)
{
    if (board->works)
        pass_gap(replay, board, kt_lesser(replay->to_ns, replay->last_ns));
    if (board->stall_ns)
        end_stall(replay, board, NULL);
}
