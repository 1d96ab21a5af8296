#include "analyze/live/overview.h"

#include <math.h>

#include "analyze/card_state.h"
#include "analyze/live/peers.h"

enum { POWER_CAP = 0x4 }; /* which healthy cards meet under load */

static void choose_card(kt_standing *standing)
{
    const kt_live_process *process = standing->process;
    int64_t worst = 0;
    for (size_t i = 0; i < process->card_count && kt_live_lives(process); i++) {
        int64_t bits = kt_greater(process->cards[i].reading.throttle_reasons, 0);
        bits &= KT_HARMFUL_THROTTLES;
        if (!standing->card || bits > worst)
            standing->card = &process->cards[i];
        worst = kt_greater(worst, bits);
    }
    for (size_t reason = 0; reason < KT_THROTTLE_REASONS; reason++)
        if (kt_throttle_words(worst, reason))
            standing->throttle = kt_throttle_words(worst, reason);
}

static kt_concern concern_of(const kt_standing *standing)
{
    kt_rank_state state = standing->process->activity.state;
    if (state == KT_STATE_FAULTED)
        return KT_CONCERN_CULPRIT;
    if (!standing->process->leads)
        return KT_CONCERN_NONE;
    if (state == KT_STATE_SILENT || state == KT_STATE_IN_KERNEL ||
        (standing->behind && !standing->ahead && state != KT_STATE_IN_COLLECTIVE))
        return KT_CONCERN_CULPRIT;
    if (kt_state_waits(state) || (state == KT_STATE_IDLE && standing->ahead))
        return KT_CONCERN_WAITING;
    if (standing->late > 0 && standing->surely_late)
        return KT_CONCERN_LATE;
    if (standing->throttle &&
        standing->card->reading.throttle_reasons & KT_HARMFUL_THROTTLES & ~POWER_CAP)
        return KT_CONCERN_THROTTLED;
    return state == KT_STATE_IDLE ? KT_CONCERN_IDLE : KT_CONCERN_NONE;
}

static int by_concern(const void *left, const void *right, void *by_rank)
{
    const kt_standing *a = left, *b = right;
    const kt_live_process *p = a->process, *q = b->process;
    bool worst_first = !*(bool *)by_rank, late = a->concern == KT_CONCERN_LATE;
    const int orders[] = {
        kt_rising(a->in_the_past, b->in_the_past),
        worst_first ? kt_rising(a->concern, b->concern) : 0,
        worst_first ? kt_rising(q->leads, p->leads) : 0,
        worst_first && late ? (b->late > a->late) - (b->late < a->late) : 0,
        worst_first ? kt_rising(p->activity.state, q->activity.state) : 0,
        /* Where all have died, one that is behind did so first. */
        worst_first && p->quiet && q->quiet ? kt_rising(b->behind > 0, a->behind > 0) : 0,
        worst_first ? kt_rising(p->at_end.state, q->at_end.state) : 0,
        kt_rising((int64_t)q->attempt, (int64_t)p->attempt),
        kt_rising(p->who->rank < 0, q->who->rank < 0),
        kt_rising(p->who->rank, q->who->rank),
    };
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return strverscmp(p->path, q->path);
}

static void mark_the_past(kt_overview *overview)
{
    bool *lives = XCNEWVEC(bool, overview->view->attempts + 1), any = false;
    for (size_t i = 0; i < overview->count; i++) {
        const kt_live_process *process = overview->standings[i].process;
        any |= lives[process->attempt] |= kt_live_lives(process);
    }
    lives[overview->view->attempts] |= !any;
    for (size_t i = 0; i < overview->count; i++)
        overview->standings[i].in_the_past = !lives[overview->standings[i].process->attempt];
    free(lives);
}

static void sum_up(kt_overview *overview)
{
    int64_t *steps_ns = XNEWVEC(int64_t, overview->count + 1);
    size_t stepping = 0;
    for (const kt_standing *own = overview->standings; own < overview->standings + overview->count;
         own++) {
        const kt_live_process *process = own->process;
        if (own->in_the_past || !process->leads)
            continue;
        const kt_who *who = process->who;
        overview->states[process->activity.state]++;
        overview->waiting += own->concern == KT_CONCERN_WAITING;
        if (who->rank >= 0 && !overview->ranks++) {
            overview->job = who->job;
            overview->world_size = who->world_size;
        } else if (who->rank >= 0 && overview->job &&
                   (who->world_size != overview->world_size ||
                    strcmp(who->job, overview->job) != 0)) {
            overview->job = NULL;
            overview->world_size = KERNTAPE_UNKNOWN;
        }
        steps_ns[stepping] = kt_pace_step_ns(&process->pace);
        stepping += steps_ns[stepping] >= 0;
    }
    qsort(steps_ns, stepping, sizeof *steps_ns, kt_by_int64);
    overview->step_ns = stepping ? steps_ns[stepping / 2] : KERNTAPE_UNKNOWN;
    free(steps_ns);
}

static int by_recent_time(const void *left, const void *right)
{
    const kt_busy_kernel *a = left, *b = right;
    int order = kt_rising(kt_greater(b->recent_ns, 0), kt_greater(a->recent_ns, 0));
    order = order ? order : kt_rising(b->recent_launches, a->recent_launches);
    order = order ? order : kt_rising(b->total_ns, a->total_ns);
    return order ? order : strcmp(a->name->text, b->name->text);
}

static void add_kernel(kt_busy_kernel *sum, const kt_live_process *process,
                       const kt_kernel_use *use)
{
    if (!sum->name)
        *sum = (kt_busy_kernel){use->name, .total_ns = KERNTAPE_UNKNOWN,
                                .recent_ns = KERNTAPE_UNKNOWN};
    int64_t launches = kt_trend_growth(&use->launches);
    sum->launches = kt_plus(sum->launches, use->launches.now);
    sum->recent_launches = kt_plus(sum->recent_launches, launches);
    sum->per_second += fmax(0, 1e9 * kt_live_share(process, launches));
    sum->estimated |= use->sum.timed < use->sum.launches;
    sum->hidden |= use->hidden;
    if (!use->has_time)
        return;
    sum->total_ns = kt_plus(kt_greater(sum->total_ns, 0), use->time_ns.now);
    sum->recent_ns = kt_plus(kt_greater(sum->recent_ns, 0), kt_trend_growth(&use->time_ns));
}

static void gather_kernels(kt_overview *overview)
{
    size_t capacity = 1; /* at first they lie by the index of their name */
    overview->kernels = XCNEW(kt_busy_kernel);
    for (size_t i = 0; i < overview->count; i++) {
        const kt_live_process *process = overview->standings[i].process;
        overview->skimmed |= process->skimmed && !overview->standings[i].in_the_past;
        for (const kt_kernel_use *use = process->usage.kernels; use; use = use->hh.next) {
            if (use->listed || overview->standings[i].in_the_past)
                continue;
            KT_RESERVE(overview->kernels, capacity, use->name->index + 1);
            add_kernel(&overview->kernels[use->name->index], process, use);
        }
    }
    for (const kt_busy_kernel *each = overview->kernels; capacity--; each++) {
        overview->recent_ns = kt_plus(overview->recent_ns, kt_greater(each->recent_ns, 0));
        if (each->name && each->name->wanted)
            overview->kernels[overview->kernel_count++] = *each;
    }
    if (overview->kernel_count)
        qsort(overview->kernels, overview->kernel_count, sizeof *overview->kernels, by_recent_time);
}

kt_overview kt_overview_of(const kt_live_view *view, bool by_rank)
{
    kt_overview overview = {view, XNEWVEC(kt_standing, view->count + 1), view->count,
                            .world_size = KERNTAPE_UNKNOWN};
    for (size_t i = 0; i < view->count; i++)
        overview.standings[i] = (kt_standing){.process = view->current[i].process};
    kt_compare_with_peers(overview.standings, view->count);
    for (kt_standing *own = overview.standings; own < overview.standings + view->count; own++) {
        choose_card(own);
        own->concern = concern_of(own);
    }
    mark_the_past(&overview);
    sum_up(&overview);
    gather_kernels(&overview);
    qsort_r(overview.standings, view->count, sizeof *overview.standings, by_concern, &by_rank);
    for (const kt_standing *own = overview.standings; own < overview.standings + view->count; own++)
        if (!overview.worst || by_concern(own, overview.worst, &(bool){false}) < 0)
            overview.worst = own;
    return overview;
}

void kt_overview_free(kt_overview *overview)
{
    free(overview->standings);
    free(overview->kernels);
}
