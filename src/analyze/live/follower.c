#include "analyze/live/follower.h"

#include <inttypes.h>

#include "analyze/live/roster.h"

/* Kernels' names outlast their jobs. Past this many, all is read anew when a job has gone. */
enum { MOST_NAMES = 100000 };

struct kt_follower {
    kt_live_commons commons;
    kt_roster roster;
    kt_seat *seats;
    kt_live_view view;
    size_t current_capacity, error_capacity;
};

kt_follower *kt_follower_new(const kt_live_options *options)
{
    kt_follower *follower = XCNEW(kt_follower);
    follower->commons.options = *options;
    follower->commons.names.filter = options->filter;
    return follower;
}

static kt_seat *seat_of(kt_follower *follower, const kt_who *who, bool may_add)
{
    int64_t rank = kt_greater(who->rank, KERNTAPE_UNKNOWN);
    char *key = xasprintf("%" PRId64 " %d %s%s", rank, (int)strlen(who->job), who->job, who->host);
    size_t length = strlen(key);
    kt_seat *seat;
    HASH_FIND(hh, follower->seats, key, length, seat);
    if (!seat && may_add) {
        seat = xcalloc(1, sizeof *seat + length + 1);
        memcpy(seat->key, key, length + 1);
        seat->job = xstrdup(who->job);
        seat->host = xstrdup(who->host);
        seat->rank = rank;
        seat->is_new = true;
        HASH_ADD_KEYPTR(hh, follower->seats, seat->key, length, seat);
    }
    free(key);
    return seat;
}

static void free_process(kt_entry *entry)
{
    if (entry->process)
        kt_live_free(entry->process);
    free(entry->process);
    entry->process = NULL;
}

static void free_seat(kt_seat *seat)
{
    kt_usage_free(&seat->past);
    free(seat->job);
    free(seat->host);
    free(seat);
}

/* Returns whether there were any. */
static bool drop_stale_seats(kt_follower *follower)
{
    for (kt_entry *entry = follower->roster.entries; entry; entry = entry->next) {
        if (!entry->seat || !entry->seat->stale)
            continue;
        free_process(entry);
        entry->seat = NULL;
        entry->retired = false;
    }
    kt_seat *kept = NULL, *seat = follower->seats, *next;
    bool dropped = false;
    HASH_CLEAR(hh, follower->seats);
    for (; seat; seat = next) {
        next = seat->hh.next;
        dropped |= seat->stale;
        if (seat->stale)
            free_seat(seat);
        else
            HASH_ADD_KEYPTR(hh, kept, seat->key, strlen(seat->key), seat);
    }
    follower->seats = kept;
    return dropped;
}

static void drop_all_seats(kt_follower *follower)
{
    for (kt_seat *seat = follower->seats; seat; seat = seat->hh.next)
        seat->stale = true;
    drop_stale_seats(follower);
    kt_names_free(&follower->commons.names);
    follower->commons.names = (kt_names){.filter = follower->commons.options.filter};
}

/* A seat stays while it has a current process. If one comes back from its past, it is read anew. */
static void assign_seats(kt_follower *follower)
{
    kt_entry *entries = follower->roster.entries;
    for (kt_seat *seat = follower->seats; seat; seat = seat->hh.next) {
        seat->stale = true;
        seat->is_new = false;
    }
    for (kt_entry *entry = entries; entry; entry = entry->next)
        if (entry->current &&
            (entry->seat || (entry->seat = seat_of(follower, &entry->who, false))))
            entry->seat->stale = false;
    for (const kt_entry *entry = entries; entry; entry = entry->next)
        if (entry->current && entry->retired && entry->seat)
            entry->seat->stale = true;
    if (drop_stale_seats(follower) && follower->commons.names.count > MOST_NAMES)
        drop_all_seats(follower);
    for (kt_entry *entry = entries; entry; entry = entry->next)
        if (entry->current && !entry->seat)
            entry->seat = seat_of(follower, &entry->who, true);
    for (kt_entry *entry = entries; entry && follower->commons.options.with_past;
         entry = entry->next)
        if (entry->attempt && !entry->seat)
            entry->seat = seat_of(follower, &entry->who, false);
}

static bool is_due(const kt_entry *entry)
{
    return entry->seat && !entry->retired;
}

static void read_entry(kt_follower *follower, kt_entry *entry)
{
    bool is_new = !entry->process;
    if (is_new) {
        entry->process = XCNEW(kt_live_process);
        entry->process->path = entry->path;
        entry->process->who = &entry->who;
        entry->process->pace.school = &follower->commons.school;
    }
    kt_live_process *process = entry->process;
    int64_t steps = process->pace.steps;
    process->attempt = entry->attempt;
    process->whereabouts = entry->whereabouts;
    if (entry->listed)
        kt_live_read(process, &follower->commons);
    if (!is_new)
        entry->seat->steps += process->pace.steps - steps;
    if (entry->current)
        return;
    kt_usage_merge(&entry->seat->past, &process->usage);
    entry->seat->past_processes++;
    entry->retired = true;
    free_process(entry);
}

static bool leads_before(const kt_live_process *a, const kt_live_process *b)
{
    bool ranked = a->who->rank >= 0;
    const int orders[] = {
        ranked ? 0 : kt_rising(kt_live_lives(a), kt_live_lives(b)),
        ranked ? 0
               : kt_rising(kt_state_waits(a->activity.state), kt_state_waits(b->activity.state)),
        kt_rising((int64_t)a->attempt, (int64_t)b->attempt),
        kt_rising(a->usage.counts.launches, b->usage.counts.launches),
        kt_rising(b->who->start_ns, a->who->start_ns),
    };
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i] > 0;
    return false;
}

static int by_seat(const void *left, const void *right)
{
    const struct kt_followed *a = left, *b = right;
    int order = strcmp(a->seat->job, b->seat->job);
    order = order ? order : kt_rising(a->seat->rank, b->seat->rank);
    order = order ? order : strcmp(a->seat->host, b->seat->host);
    return order ? order : strcmp(a->process->path, b->process->path);
}

static void fill_view(kt_follower *follower)
{
    kt_live_view *view = &follower->view;
    *view = (kt_live_view){view->current, .errors = view->errors,
                           .attempts = follower->roster.attempts};
    for (kt_seat *seat = follower->seats; seat; seat = seat->hh.next) {
        seat->lead = NULL;
        seat->processes = seat->past_processes;
    }
    for (const kt_entry *entry = follower->roster.entries; entry; entry = entry->next) {
        const char *error = entry->process ? entry->process->error : entry->error;
        if (error && entry->listed) {
            KT_RESERVE(view->errors, follower->error_capacity, view->error_count + 1);
            view->errors[view->error_count++] = error;
        }
        view->tapes += entry->attempt > 0;
        view->frameless += entry->listed && !entry->known && !error;
        if (!entry->process)
            continue;
        KT_RESERVE(view->current, follower->current_capacity, view->count + 1);
        view->current[view->count++] = (struct kt_followed){entry->process, entry->seat};
        entry->seat->processes++;
        if (!entry->seat->lead || leads_before(entry->process, entry->seat->lead))
            entry->seat->lead = entry->process;
    }
    for (const kt_entry *entry = follower->roster.entries; entry; entry = entry->next)
        if (entry->process)
            entry->process->leads = entry->seat->lead == entry->process || entry->who.rank < 0 ||
                                    entry->seat->lead->attempt != entry->attempt;
    if (view->count)
        qsort(view->current, view->count, sizeof *view->current, by_seat);
}

const kt_live_view *kt_follower_update(kt_follower *follower, char *const *paths, size_t count)
{
    kt_live_commons *commons = &follower->commons;
    const kt_live_options *options = &commons->options;
    kt_roster_update(&follower->roster, commons, paths, count);
    if (commons->stopped)
        return NULL;
    kt_roster_choose(&follower->roster);
    assign_seats(follower);
    commons->tapes = commons->tapes_read = 0;
    for (const kt_entry *entry = follower->roster.entries; entry; entry = entry->next)
        commons->tapes += is_due(entry);
    for (kt_entry *entry = follower->roster.entries; entry; entry = entry->next) {
        if (!is_due(entry) || commons->stopped)
            continue;
        read_entry(follower, entry);
        commons->stopped |= options->go_on &&
                            !options->go_on(options->state, ++commons->tapes_read, commons->tapes);
    }
    kt_demangler_stop(&commons->names.demangler); /* which has copies of our sockets */
    if (commons->stopped)
        return NULL;
    fill_view(follower);
    return &follower->view;
}

void kt_follower_free(kt_follower *follower)
{
    drop_all_seats(follower);
    kt_roster_free(&follower->roster);
    free(follower->view.current);
    free(follower->view.errors);
    free(follower);
}
