#include "analyze/hang/beside.h"

#include "analyze/memory.h"
#include "analyze/saturate.h"

/* The tapes of processes that are all alive end within this of one another. */
#define SAME_END_NS 5000000000

typedef struct {
    int64_t start_ns, end_ns;
} span;

typedef struct {
    size_t attempt; /* 0 if it does not count */
    const kt_outline *tape;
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

/* A launcher may live through several attempts, so only ranks count where there are any. */
static void sum_up(run *runs, life *lives, const life *end)
{
    for (const life *one = lives; one < end; one++)
        runs[one->attempt].ranked |= one->attempt && one->tape->rank >= 0;
    for (life *one = lives; one < end; one++) {
        run *of = &runs[one->attempt];
        if (!one->attempt || (one->tape->rank >= 0) != of->ranked) {
            one->attempt = 0;
            continue;
        }
        of->job = one->tape->job;
        of->restart = kt_greater(of->restart, one->tape->restart);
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
        HASH_FIND_STR(hosts, one->tape->host, home);
        if (!home) {
            home = XNEW(host);
            home->time = one->time;
            HASH_ADD_KEYPTR(hh, hosts, one->tape->host, strlen(one->tape->host), home);
        }
        widen(&home->time, one->time);
        anywhere.end_ns = kt_greater(anywhere.end_ns, one->time.end_ns);
    }
    for (const life *one = lives; one < end; one++) {
        if (!one->attempt)
            continue;
        HASH_FIND_STR(hosts, one->tape->host, home);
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

bool *kt_attempts_beside_last(const kt_attempts *attempts, kt_outline *outlines)
{
    size_t path_count = attempts->path_count;
    bool *flags = XCNEWVEC(bool, attempts->count + 1);
    if (attempts->count < 2) {
        flags[0] = true;
        return flags;
    }
    life *lives = XCNEWVEC(life, path_count);
    run *runs = XCNEWVEC(run, attempts->count + 1); /* by number */
    for (size_t i = 0; i < path_count; i++) {
        kt_outline *tape = &outlines[i];
        if (attempts->of_path[i])
            lives[i] = (life){
                attempts->of_path[i], tape, {tape->recording_start_ns, kt_outline_end_ns(tape)}};
    }
    sum_up(runs, lives, lives + path_count);
    compare_with_last(runs, attempts, lives, lives + path_count);
    for (size_t number = 1; number <= attempts->count; number++)
        flags[number - 1] =
            number == attempts->count || is_beside(&runs[number], &runs[attempts->count]);
    free(lives);
    free(runs);
    return flags;
}
