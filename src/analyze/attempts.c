#include "analyze/attempts.h"

#include <kerntape/reader.h>

#include "analyze/memory.h"
#include "analyze/saturate.h"

typedef struct process {
    kt_outline *tape;
    size_t place;               /* among the paths */
    size_t program_ranks;       /* how many ranks of its job ran its program */
    const struct process *boss; /* the one that stands for its rank, if it does not itself */
    size_t attempt;             /* in the order that they were found, from 1 */
} process;

typedef struct {
    process *all;
    size_t count;
    kt_attempts found;
    size_t capacity;
} sorting;

static int64_t end_of(const process *one)
{
    return kt_outline_end_ns(one->tape);
}

/* The restart count is no part of this: each node of torchrun keeps its own. */
static int by_job(const process *a, const process *b)
{
    int order = kt_rising(a->tape->rank < 0, b->tape->rank < 0);
    if (order || a->tape->rank < 0)
        return order;
    order = strcmp(a->tape->job, b->tape->job);
    return order ? order : kt_rising(a->tape->world_size, b->tape->world_size);
}

static int by_job_rank_and_start(const void *first, const void *second)
{
    const process *a = first, *b = second;
    int order = by_job(a, b);
    order = order ? order : kt_rising(a->tape->rank, b->tape->rank);
    order = order ? order : kt_rising(a->tape->start_ns, b->tape->start_ns);
    order = order ? order : kt_rising(a->tape->restart, b->tape->restart);
    return order ? order : kt_rising((int64_t)a->place, (int64_t)b->place);
}

static process *end_of_rank(process *first, const process *end)
{
    process *next = first;
    while (next < end && next->tape->rank == first->tape->rank)
        next++;
    return next;
}

static void count_program_ranks(process *first, const process *end)
{
    struct usage {
        UT_hash_handle hh;
        int64_t last_rank;
        size_t ranks;
    } *programs = NULL, *usage;
    for (int pass = 0; pass < 2; pass++)
        for (process *one = first; one < end; one++) {
            HASH_FIND_STR(programs, one->tape->program, usage);
            if (!usage) {
                usage = XCNEW(struct usage);
                usage->last_rank = KERNTAPE_UNKNOWN;
                HASH_ADD_KEYPTR(hh, programs, one->tape->program, strlen(one->tape->program),
                                usage);
            }
            usage->ranks += pass == 0 && usage->last_rank != one->tape->rank;
            usage->last_rank = one->tape->rank;
            one->program_ranks = usage->ranks;
        }
    KT_HASH_FREE(programs, free);
}

/* Among one rank's processes, finds those that only inherited its number: they began while an
 * earlier one lived, or ran a program that few ranks ran. Returns how many others there are. */
static size_t find_bosses(process *first, process *end)
{
    process *boss = NULL;
    size_t bosses = 0;
    for (process *one = first; one < end; one++) {
        bool beside = boss && boss->tape->restart == one->tape->restart &&
                      !strcmp(boss->tape->host, one->tape->host);
        if (beside &&
            (2 * one->program_ranks <= boss->program_ranks || end_of(boss) > one->tape->start_ns)) {
            one->boss = boss;
            continue;
        }
        if (beside && 2 * boss->program_ranks <= one->program_ranks)
            boss->boss = one;
        else
            bosses++;
        boss = one;
    }
    return bosses;
}

static size_t add_attempt(sorting *own, int64_t start_ns)
{
    KT_RESERVE(own->found.items, own->capacity, own->found.count + 1);
    own->found.items[own->found.count].start_ns = start_ns;
    return ++own->found.count;
}

static size_t count_bosses(const process *first, const process *end)
{
    size_t bosses = 0;
    for (const process *one = first; one < end; one++)
        bosses += !one->boss;
    return bosses;
}

/* The ranks that have a process in every attempt say when each began. */
static void add_attempts_of_job(sorting *own, process *first, const process *end, size_t count)
{
    size_t most_ranks = (size_t)(end - first) / count, ranks = 0;
    int64_t *starts = XNEWVEC(int64_t, count * most_ranks);
    for (process *rank = first, *next; rank < end; rank = next) {
        next = end_of_rank(rank, end);
        if (count_bosses(rank, next) < count)
            continue;
        size_t turn = 0;
        for (const process *one = rank; one < next; one++)
            if (!one->boss)
                starts[turn++ * most_ranks + ranks] = one->tape->start_ns;
        ranks++;
    }
    for (size_t turn = 0; turn < count; turn++) {
        int64_t *of_turn = starts + turn * most_ranks;
        qsort(of_turn, ranks, sizeof *of_turn, kt_by_int64);
        add_attempt(own, of_turn[ranks / 2]);
    }
    free(starts);
}

static int64_t distance_ns(const sorting *own, size_t attempt, const process *one)
{
    int64_t start_ns = own->found.items[attempt - 1].start_ns;
    return kt_minus(kt_greater(start_ns, one->tape->start_ns),
                    kt_lesser(start_ns, one->tape->start_ns));
}

/* In their order, each in the nearest attempt that leaves room for the rest. */
static void place_rank(const sorting *own, process *first, const process *end, size_t attempt)
{
    size_t left = count_bosses(first, end);
    for (process *one = first; one < end; one++) {
        if (one->boss)
            continue;
        while (attempt + left <= own->found.count &&
               distance_ns(own, attempt + 1, one) < distance_ns(own, attempt, one))
            attempt++;
        one->attempt = attempt++;
        left--;
    }
    for (process *one = first; one < end; one++)
        for (const process *boss = one->boss; boss; boss = boss->boss)
            one->attempt = boss->attempt;
}

static void place_job(sorting *own, process *first, process *end)
{
    count_program_ranks(first, end);
    size_t count = 1, first_attempt = own->found.count + 1;
    for (process *rank = first, *next; rank < end; rank = next) {
        size_t bosses = find_bosses(rank, next = end_of_rank(rank, end));
        count = bosses > count ? bosses : count;
    }
    add_attempts_of_job(own, first, end, count);
    for (process *rank = first, *next; rank < end; rank = next)
        place_rank(own, rank, next = end_of_rank(rank, end), first_attempt);
}

static bool overlap(const process *a, const process *b)
{
    int64_t slack_ns = strcmp(a->tape->host, b->tape->host) ? KT_UNALIGNED_SLACK_NS : 0;
    return kt_minus(a->tape->start_ns, slack_ns) <= end_of(b) &&
           kt_minus(b->tape->start_ns, slack_ns) <= end_of(a);
}

static bool host_has_ranks(const sorting *own, const process *unranked, const char *host)
{
    for (const process *ranked = own->all; ranked < unranked; ranked++)
        if (strcmp(ranked->tape->host, host) == 0)
            return true;
    return false;
}

/* A process without a rank, such as a launcher, goes with those that it ran beside: those of its
 * own host if there are any, since they share its clock. */
static void place_unranked(sorting *own, process *first, const process *end)
{
    process *longest = NULL; /* of the latest attempt that has no ranks */
    for (process *one = first; one < end; one++) {
        const process *latest = NULL;
        bool at_home = host_has_ranks(own, first, one->tape->host);
        for (process *ranked = own->all; ranked < first; ranked++)
            if ((!latest || ranked->tape->start_ns > latest->tape->start_ns) &&
                (!at_home || strcmp(ranked->tape->host, one->tape->host) == 0) &&
                overlap(one, ranked))
                latest = ranked;
        if (latest) {
            one->attempt = latest->attempt;
        } else if (longest && overlap(one, longest)) {
            one->attempt = longest->attempt;
            longest = end_of(one) > end_of(longest) ? one : longest;
        } else {
            one->attempt = add_attempt(own, one->tape->start_ns);
            longest = one;
        }
    }
}

static int by_start(const void *first, const void *second)
{
    const kt_attempt *a = first, *b = second;
    int order = kt_rising(a->start_ns, b->start_ns);
    return order ? order : kt_rising((int64_t)a->tapes, (int64_t)b->tapes);
}

static void number_by_start(sorting *own)
{
    kt_attempts *found = &own->found;
    size_t *number = XCNEWVEC(size_t, found->count + 1);
    /* While they are sorted, `tapes` holds the order in which they were found. */
    for (size_t i = 0; i < found->count; i++)
        found->items[i].tapes = i + 1;
    if (found->count)
        qsort(found->items, found->count, sizeof *found->items, by_start);
    for (size_t i = 0; i < found->count; i++) {
        number[found->items[i].tapes] = i + 1;
        found->items[i].tapes = 0;
    }
    for (const process *one = own->all; one < own->all + own->count; one++) {
        found->of_path[one->place] = number[one->attempt];
        found->items[number[one->attempt] - 1].tapes++;
    }
    free(number);
}

kt_attempts kt_attempts_find(kt_outline *outlines, size_t path_count)
{
    sorting own = {
        .all = XCNEWVEC(process, path_count + 1),
        .found = {.path_count = path_count, .of_path = XCNEWVEC(size_t, path_count + 1)}};
    for (size_t i = 0; i < path_count; i++)
        if (outlines[i].path)
            own.all[own.count++] = (process){.tape = &outlines[i], .place = i};
    qsort(own.all, own.count, sizeof *own.all, by_job_rank_and_start);
    process *end = own.all + own.count;
    for (process *first = own.all, *next = first; first < end; first = next) {
        while (next < end && by_job(first, next) == 0)
            next++;
        if (first->tape->rank >= 0)
            place_job(&own, first, next);
        else
            place_unranked(&own, first, next);
    }
    number_by_start(&own);
    free(own.all);
    return own.found;
}

bool kt_attempt_has(const kt_attempts *attempts, size_t number, size_t place)
{
    return !attempts->of_path[place] || attempts->of_path[place] == number;
}

void kt_attempts_free(kt_attempts *attempts)
{
    free(attempts->items);
    free(attempts->of_path);
}
