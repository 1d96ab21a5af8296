#include "analyze/hang/beside.h"

#include <kerntape/reader.h>

#include "analyze/hang/lives.h"
#include "analyze/last_frame.h"
#include "analyze/saturate.h"

/* The tapes of processes that are all alive end within this of one another. */
#define SAME_END_NS 5000000000

typedef struct {
    int64_t start_ns, end_ns;
} span;

typedef struct {
    size_t attempt; /* 0 if it does not count */
    char *job, *host;
    int64_t restart;
    bool ranked;
    span time;
} life;

typedef struct {
    const char *job;
    int64_t restart;
    bool ranked;
    bool overlaps, lasts; /* the last attempt, and until that one's end */
} run;

typedef struct {
    span time;
    UT_hash_handle hh;
} host;

static life life_of(const char *path, size_t attempt)
{
    kerntape_reader *reader = kerntape_reader_open_as(path, KERNTAPE_READ_SERIES);
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    life found = {0};
    if (tape->frames)
        found = (life){.attempt = attempt,
                       .job = xstrdup(tape->job),
                       .host = xstrdup(tape->host),
                       .restart = tape->restart,
                       .ranked = tape->rank >= 0,
                       .time = {tape->recording_start_ns, kt_last_frame_ns(path)}};
    kerntape_reader_close(reader);
    return found;
}

/* A launcher may live through several attempts, so only ranks count where there are any. */
static void sum_up(run *runs, life *lives, const life *end)
{
    for (const life *one = lives; one < end; one++)
        runs[one->attempt].ranked |= one->ranked;
    for (life *one = lives; one < end; one++) {
        run *of = &runs[one->attempt];
        if (!one->attempt || one->ranked != of->ranked) {
            one->attempt = 0;
            continue;
        }
        of->job = one->job;
        of->restart = kt_greater(of->restart, one->restart);
    }
}

static void widen(span *whole, span part)
{
    *whole =
        (span){kt_lesser(whole->start_ns, part.start_ns), kt_greater(whole->end_ns, part.end_ns)};
}

/* By the clock of a tape's own host, if the last attempt ran there too. */
static void compare_with_last(run *runs, const kt_attempts *attempts, const life *lives,
                              const life *end)
{
    host *hosts = NULL, *home;
    span anywhere = {attempts->items[attempts->count - 1].start_ns, INT64_MIN};
    for (const life *one = lives; one < end; one++) {
        if (one->attempt != attempts->count)
            continue;
        HASH_FIND_STR(hosts, one->host, home);
        if (!home) {
            home = XNEW(host);
            home->time = one->time;
            HASH_ADD_KEYPTR(hh, hosts, one->host, strlen(one->host), home);
        }
        widen(&home->time, one->time);
        anywhere.end_ns = kt_greater(anywhere.end_ns, one->time.end_ns);
    }
    for (const life *one = lives; one < end; one++) {
        if (!one->attempt)
            continue;
        HASH_FIND_STR(hosts, one->host, home);
        span last = home ? home->time : anywhere;
        int64_t overlap_ns = kt_minus(one->time.end_ns, last.start_ns);
        run *of = &runs[one->attempt];
        of->overlaps |= overlap_ns > (home ? 0 : KT_UNALIGNED_SLACK_NS);
        of->lasts |= overlap_ns > 0 && kt_plus(one->time.end_ns, SAME_END_NS) >= last.end_ns;
    }
    KT_HASH_FREE(hosts, free);
}

/* The processes of a restarted attempt may linger, for a while or for ever. */
static bool is_beside(const run *own, const run *last)
{
    bool may_be_restarted = false;
    for (const run *later = own + 1; own->job && later <= last; later++) {
        if (!later->job || strcmp(later->job, own->job) != 0)
            continue;
        if (later->restart > own->restart)
            return false;
        may_be_restarted = true;
    }
    return own->lasts || (own->overlaps && !may_be_restarted);
}

bool *kt_attempts_beside_last(const kt_attempts *attempts, char *const *paths, size_t path_count)
{
    bool *flags = XCNEWVEC(bool, attempts->count + 1);
    if (attempts->count < 2) {
        flags[0] = true;
        return flags;
    }
    life *lives = XCNEWVEC(life, path_count);
    run *runs = XCNEWVEC(run, attempts->count + 1); /* by number */
    for (size_t i = 0; i < path_count; i++)
        if (attempts->of_path[i])
            lives[i] = life_of(paths[i], attempts->of_path[i]);
    sum_up(runs, lives, lives + path_count);
    compare_with_last(runs, attempts, lives, lives + path_count);
    for (size_t number = 1; number <= attempts->count; number++)
        flags[number - 1] =
            number == attempts->count || is_beside(&runs[number], &runs[attempts->count]);
    for (size_t i = 0; i < path_count; i++) {
        free(lives[i].job);
        free(lives[i].host);
    }
    free(lives);
    free(runs);
    return flags;
}
