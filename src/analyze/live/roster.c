#include "analyze/live/roster.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "analyze/attempts.h"
#include "analyze/last_frame.h"
#include "tape/series.h"

#define LINGER_NS 600000000000 /* for which a job is still shown after its last frame */
#define LOOK_NS 60000000000    /* between looks at the end of a tape that is not followed */
#define DEAD_NS 86400000000000 /* after which those stop */

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static kt_entry *add_entry(kt_roster *roster, const char *path)
{
    kt_entry *entry = XCNEW(kt_entry);
    entry->path = xstrdup(path);
    entry->listed = true;
    entry->next = roster->entries;
    HASH_ADD_KEYPTR(hh, roster->by_path, entry->path, strlen(path), entry);
    return roster->entries = entry;
}

/* With or without its domain. */
static bool is_host(const char *name, const char *wanted)
{
    size_t a = strlen(name), b = strlen(wanted), shared = a < b ? a : b;
    return strncmp(name, wanted, shared) == 0 && (a == b || (a < b ? wanted : name)[shared] == '.');
}

static void introduce(kt_entry *entry, const kerntape_tape *tape, const kt_live_options *options)
{
    entry->known = true;
    entry->who = (kt_who){
        xstrdup(tape->job), xstrdup(tape->host), xstrdup(tape->program), tape->pid,
        tape->rank,         tape->world_size,    tape->restart,          tape->recording_start_ns};
    entry->skipped = !kt_ranges_hold(&options->filter->ranks, tape->rank) ||
                     (options->host && !is_host(tape->host, options->host));
}

static void read_first_frame(kt_roster *roster, kt_entry *entry, const struct stat *status,
                             const kt_live_options *options)
{
    kerntape_reader *reader = kerntape_reader_open_as(entry->path, KERNTAPE_READ_SERIES);
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    const char *error = kerntape_reader_error(reader);
    if (tape->frames && entry->known && !kt_who_wrote(&entry->who, tape)) {
        HASH_DEL(roster->by_path, entry);
        entry->listed = false;
        entry = add_entry(roster, entry->path);
    }
    entry->status = *status;
    entry->looked_ns = 0;
    free(entry->error);
    entry->error = error && !tape->frames ? xstrdup(error) : NULL;
    if (tape->frames && !entry->known) {
        introduce(entry, tape, options);
        roster->changed |= !entry->skipped;
    }
    kerntape_reader_close(reader);
}

static void look_at(kt_roster *roster, kt_entry *entry, const kt_live_options *options)
{
    struct stat status;
    if (entry->skipped || stat(entry->path, &status) != 0)
        return;
    if (!S_ISREG(status.st_mode)) {
        if (!entry->error)
            entry->error = xasprintf("%s: only files can be followed", entry->path);
        return;
    }
    bool appended = entry->process && entry->process->reader && !entry->process->displaced &&
                    status.st_ino == entry->status.st_ino &&
                    status.st_size >= entry->status.st_size;
    if (appended)
        entry->status = status;
    else if (entry->error || !is_unchanged(&status, &entry->status))
        read_first_frame(roster, entry, &status, options);
}

/* A segment is listed beside its first file if that was replaced during the listing. */
static bool is_covered(const kt_roster *roster, const char *path)
{
    kt_path head;
    kt_entry *first = NULL;
    if (kt_segment_of(path, &head))
        HASH_FIND_STR(roster->by_path, head.text, first);
    return first != NULL;
}

static void free_entry(kt_entry *entry)
{
    free(entry->who.job);
    free(entry->who.host);
    free(entry->who.program);
    free(entry->error);
    free(entry->path);
    free(entry);
}

static void drop_unlisted(kt_roster *roster)
{
    for (kt_entry **link = &roster->entries, *entry; (entry = *link);) {
        if (entry->listed || entry->seat) {
            link = &entry->next;
            continue;
        }
        kt_entry *holder;
        HASH_FIND_STR(roster->by_path, entry->path, holder);
        if (holder && holder == entry)
            HASH_DEL(roster->by_path, holder);
        *link = entry->next;
        free_entry(entry);
    }
}

static bool is_there(const kt_entry *entry)
{
    return entry->listed && entry->known;
}

static bool is_placed(const kt_entry *entry)
{
    return is_there(entry) && !entry->skipped;
}

/* Its paths are in the order of the entries. */
static kt_attempts attempts_among(const kt_roster *roster, bool (*counts)(const kt_entry *))
{
    char **paths = XNEWVEC(char *, HASH_COUNT(roster->by_path) + 1);
    size_t count = 0;
    for (const kt_entry *entry = roster->entries; entry; entry = entry->next)
        if (counts(entry))
            paths[count++] = entry->path;
    kt_outline *outlines = kt_outlines_of(paths, count);
    kt_attempts attempts = kt_attempts_find(outlines, count);
    kt_outlines_free(outlines, count);
    free(paths);
    return attempts;
}

static void find_attempts(kt_roster *roster)
{
    kt_attempts attempts = attempts_among(roster, is_placed);
    roster->attempts = attempts.count;
    roster->changed = false;
    roster->located = 0;
    size_t count = 0;
    for (kt_entry *entry = roster->entries; entry; entry = entry->next) {
        entry->attempt = is_placed(entry) ? attempts.of_path[count++] : 0;
        if (entry->attempt)
            entry->attempt_start_ns = attempts.items[entry->attempt - 1].start_ns;
        else
            roster->changed |= is_placed(entry);
    }
    kt_attempts_free(&attempts);
}

/* The filters may hide whole attempts, and the tape that began first. */
static void find_whereabouts(kt_roster *roster)
{
    size_t there = 0, placed = 0;
    for (const kt_entry *entry = roster->entries; entry; entry = entry->next) {
        there += is_there(entry);
        placed += is_placed(entry);
    }
    if (there == roster->located)
        return;
    roster->located = there;
    kt_attempts all = placed < there ? attempts_among(roster, is_there)
                                     : (kt_attempts){.count = roster->attempts};
    int64_t *origins_ns = XCNEWVEC(int64_t, all.count + 1);
    size_t count = 0;
    for (kt_entry *entry = roster->entries; entry; entry = entry->next) {
        size_t attempt = all.of_path && is_there(entry) ? all.of_path[count++] : entry->attempt;
        attempt = attempt <= all.count ? attempt : 0;
        entry->whereabouts = (kt_whereabouts){attempt, .attempts = all.count};
        if (!origins_ns[attempt] || entry->who.start_ns < origins_ns[attempt])
            origins_ns[attempt] = entry->who.start_ns;
    }
    for (kt_entry *entry = roster->entries; entry; entry = entry->next)
        entry->whereabouts.origin_ns = origins_ns[entry->whereabouts.attempt];
    free(origins_ns);
    kt_attempts_free(&all);
}

void kt_roster_update(kt_roster *roster, kt_live_commons *commons, char *const *paths, size_t count)
{
    const kt_live_options *options = &commons->options;
    for (kt_entry *entry = roster->entries; entry; entry = entry->next)
        entry->listed = false;
    for (size_t i = 0; i < count && !commons->stopped; i++) {
        kt_entry *entry;
        HASH_FIND_STR(roster->by_path, paths[i], entry);
        if (is_covered(roster, paths[i]))
            continue;
        entry = entry ? entry : add_entry(roster, paths[i]);
        entry->listed = true;
        look_at(roster, entry, options);
        commons->stopped = options->go_on && !options->go_on(options->state, 0, count);
    }
    for (const kt_entry *entry = roster->entries; entry; entry = entry->next)
        roster->changed |= is_placed(entry) != (entry->attempt > 0);
    drop_unlisted(roster);
    if (roster->changed && !commons->stopped)
        find_attempts(roster);
    if (!options->with_past && !commons->stopped)
        find_whereabouts(roster);
}

/* Returns how long ago it was written. */
static int64_t see_last_frame(kt_entry *entry)
{
    int64_t now_ns = kt_now_ns(CLOCK_MONOTONIC), wall_ns = kt_now_ns(CLOCK_REALTIME);
    if (entry->process && entry->process->end_ns) {
        entry->last_frame_ns = entry->process->end_ns;
        return entry->process->age_ns;
    }
    if (!entry->looked_ns || (now_ns - entry->looked_ns > LOOK_NS &&
                              kt_minus(wall_ns, entry->last_frame_ns) < DEAD_NS)) {
        entry->last_frame_ns = kt_last_frame_ns(entry->path);
        entry->looked_ns = now_ns;
    }
    return kt_minus(wall_ns, entry->last_frame_ns);
}

typedef struct {
    const kt_entry *sample; /* one with a rank, if there is any */
    int64_t last_frame_ns;
    bool recent, lives, current;
} attempt;

/* Whether the job has begun again, and this attempt has written nothing since the new one began. */
static bool is_superseded(const attempt *own, const attempt *end)
{
    const kt_who *who = &own->sample->who;
    for (const attempt *later = own + 1; later < end; later++)
        if (later->sample && !strcmp(later->sample->who.job, who->job) &&
            (later->sample->who.rank < 0) == (who->rank < 0) &&
            later->sample->attempt_start_ns >= own->last_frame_ns)
            return true;
    return false;
}

void kt_roster_choose(kt_roster *roster)
{
    attempt *attempts = XCNEWVEC(attempt, roster->attempts + 1);
    attempt *end = attempts + roster->attempts + 1;
    for (kt_entry *entry = roster->entries; entry; entry = entry->next) {
        if (!entry->attempt)
            continue;
        attempt *own = &attempts[entry->attempt];
        own->recent |= see_last_frame(entry) < LINGER_NS;
        own->lives |= entry->process && kt_live_lives(entry->process);
        own->last_frame_ns = kt_greater(own->last_frame_ns, entry->last_frame_ns);
        own->sample = !own->sample || entry->who.rank >= 0 ? entry : own->sample;
    }
    for (attempt *own = attempts + 1; own < end; own++)
        own->current = own + 1 == end || own->lives || (own->recent && !is_superseded(own, end));
    for (kt_entry *entry = roster->entries; entry; entry = entry->next) {
        const attempt *own = &attempts[entry->attempt];
        /* A launcher may start any number of short processes, one after the other. */
        entry->current =
            own->current && (entry->who.rank >= 0 ||
                             kt_minus(own->last_frame_ns, entry->last_frame_ns) < LINGER_NS);
    }
    free(attempts);
}

void kt_roster_free(kt_roster *roster)
{
    HASH_CLEAR(hh, roster->by_path);
    for (kt_entry *entry = roster->entries, *next; entry; entry = next) {
        next = entry->next;
        free_entry(entry);
    }
}
