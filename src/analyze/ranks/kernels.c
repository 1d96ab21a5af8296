/* Compares each rank's kernels with those of like ranks: how many, and how fast. Counts are exact,
 * and each kind has one price for all, so neither figure depends on which launches were timed. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"

enum { FEWEST_ON_HOST = 4 };

typedef struct {
    kt_stratum *stratum;
    size_t member;
} entry;

/* A rank's timings against like ranks' of the same uses. */
typedef struct {
    double timings, taken_ns, expected_ns;
    double taken_squares, products, expected_squares; /* by the squares of the weights */
    double slower, error;                             /* NAN without enough timings */
    bool stands_out;
} speed;

/* All timings show a GPU that is slow only at times. The typical ones show an even slowing far more
 * precisely, since real times have long tails. */
enum { BY_ALL, BY_TYPICAL, WAYS };

typedef struct {
    speed speeds[WAYS];
    double work_ns, work_variance, launches;
} account;

typedef struct {
    const kt_likeness *like;
    account *accounts;
    kt_crowd means, counts;
    double least_delay_ns;
    double sensitivity; /* that of the rank on which a slowing would show least */
} comparing;

static int by_key(const void *a, const void *b)
{
    const entry *left = a, *right = b;
    if (left->stratum->key != right->stratum->key)
        return left->stratum->key < right->stratum->key ? -1 : 1;
    return (left->member > right->member) - (left->member < right->member);
}

/* Hands on the members' strata, those with one key at a time. */
static void each_stratum(comparing *own, bool of_uses, void (*take)(comparing *, entry *, size_t))
{
    size_t count = 0, capacity = 1;
    entry *entries = XNEW(entry);
    for (size_t member = 0; member < own->like->count; member++) {
        kt_gpu *gpu = own->like->gpus[member];
        const kt_strata_table *table = of_uses ? &gpu->uses : &gpu->kinds;
        KT_RESERVE(entries, capacity, count + table->count);
        for (size_t i = 0; i < table->count && gpu->scale > 0; i++)
            entries[count++] = (entry){&table->items[i], member};
    }
    qsort(entries, count, sizeof *entries, by_key);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && entries[end].stratum->key == entries[first].stratum->key;
             end++)
            continue;
        take(own, entries + first, end - first);
    }
    free(entries);
}

static const kt_sample *sample_of(const entry *of, int way)
{
    return way == BY_ALL ? &of->stratum->timed : &of->stratum->typical;
}

static void gather_means(comparing *own, const entry *entries, size_t count, int way)
{
    own->means.count = 0;
    for (size_t i = 0; i < count; i++)
        if (sample_of(&entries[i], way)->count > 0)
            kt_crowd_add(&own->means, kt_sample_mean(sample_of(&entries[i], way)));
}

static void add_speeds(comparing *own, entry *entries, size_t count, int way)
{
    gather_means(own, entries, count, way);
    for (size_t i = 0; i < count && own->means.count > 1; i++) {
        const kt_sample *timed = sample_of(&entries[i], way);
        /* Where all have timed it, one yardstick serves all, and cancels between them. */
        double usual_ns = own->means.count == own->like->count
                              ? kt_crowd_median(&own->means)
                              : kt_crowd_median_of_others(&own->means, kt_sample_mean(timed));
        speed *to = &own->accounts[entries[i].member].speeds[way];
        to->timings += timed->count;
        to->taken_ns += timed->sum;
        to->expected_ns += timed->weight * usual_ns;
        to->taken_squares += timed->squares_squared_weight;
        to->products += timed->sum_squared_weight * usual_ns;
        to->expected_squares += timed->weight_squared * usual_ns * usual_ns;
        if (way == BY_ALL)
            entries[i].stratum->extra_ns =
                timed->sum - timed->weight * kt_usual(&own->means, kt_sample_mean(timed));
    }
}

static void compare_speeds(comparing *own, entry *entries, size_t count)
{
    for (int way = 0; way < WAYS; way++)
        add_speeds(own, entries, count, way);
}

static void compare_counts(comparing *own, entry *entries, size_t count)
{
    const kt_likeness *like = own->like;
    gather_means(own, entries, count, BY_ALL);
    double price_ns = kt_crowd_median(&own->means), variance = 0;
    own->counts.count = 0;
    for (size_t i = 0; i < count; i++) {
        kt_crowd_add(&own->counts,
                     entries[i].stratum->launches * like->gpus[entries[i].member]->scale);
        variance += kt_sample_variance(&entries[i].stratum->timed);
    }
    variance /= fmax((double)(own->means.count * own->means.count), 1);
    /* Ranks that never launch it count too, if they can move the median. */
    bool rare = 2 * count < like->count;
    for (size_t i = count; i < like->count && !rare; i++)
        kt_crowd_add(&own->counts, 0);
    for (size_t i = 0; i < count; i++) {
        kt_stratum *kind = entries[i].stratum;
        kt_gpu *gpu = like->gpus[entries[i].member];
        account *to = &own->accounts[entries[i].member];
        double launches = kind->launches * gpu->scale;
        double extra = launches - (rare ? 0 : kt_usual(&own->counts, launches));
        kind->extra_ns = extra * price_ns;
        to->launches += launches;
        to->work_ns += launches * price_ns;
        to->work_variance += extra * extra * variance;
        if (count > 1)
            gpu->kernels_ns += launches * (kind->timed.count > 0
                                               ? kt_usual(&own->means, kt_sample_mean(&kind->timed))
                                               : price_ns);
    }
}

static bool has_speed(const speed *of)
{
    return of->timings >= KT_FEWEST_TIMINGS && of->expected_ns > 0 && of->taken_ns > 0;
}

/* All are shares of the rank's kernel time. */
static bool stands_out(double excess, double error, double fence, double limit)
{
    return excess >= KT_LEAST_GPU_EXCESS && excess - limit * error >= KT_USUAL_DIFFERENCE &&
           excess >= fence;
}

/* Returns the fence. */
static double estimate_speeds(comparing *own, int way, double limit)
{
    kt_crowd *ratios = &own->means, *errors = &own->counts;
    ratios->count = errors->count = 0;
    for (size_t i = 0; i < own->like->count; i++) {
        const speed *of = &own->accounts[i].speeds[way];
        if (has_speed(of))
            kt_crowd_add(ratios, of->taken_ns / of->expected_ns);
    }
    double peers = (double)ratios->count;
    double fence =
        fmin(kt_crowd_fence(ratios), kt_chance_limit(ratios->count) * KT_USUAL_DIFFERENCE);
    for (size_t i = 0; i < own->like->count; i++) {
        speed *of = &own->accounts[i].speeds[way];
        of->slower = of->error = NAN;
        if (!has_speed(of) || peers < 2)
            continue;
        double ratio = of->taken_ns / of->expected_ns, usual = kt_usual(ratios, ratio);
        double scatter =
            of->taken_squares - 2 * ratio * of->products + ratio * ratio * of->expected_squares;
        of->slower = ratio / usual - 1;
        of->error = sqrt(fmax(scatter, 0)) / of->expected_ns / usual * peers / (peers - 1);
        kt_crowd_add(errors, of->error);
    }
    /* A rank whose sample missed the rare long or short times looks surer than it is. */
    for (size_t i = 0; i < own->like->count; i++) {
        speed *of = &own->accounts[i].speeds[way];
        of->error = of->error < kt_crowd_median(errors) ? kt_crowd_median(errors) : of->error;
        of->stands_out = stands_out(of->slower, of->error, fence, limit);
    }
    return fence;
}

void kt_set_slower(kt_gpu *gpu, double share, double error)
{
    gpu->slower_error = error;
    gpu->answer.slower = share;
    gpu->answer.slower_margin = KT_MARGIN_ERRORS * error;
    gpu->answer.slower_ns = share * gpu->kernels_ns;
}

static void judge_speeds(comparing *own, double limit)
{
    estimate_speeds(own, BY_ALL, limit);
    double least = fmax(estimate_speeds(own, BY_TYPICAL, limit), KT_LEAST_GPU_EXCESS);
    for (size_t i = 0; i < own->like->count; i++) {
        const speed *all = &own->accounts[i].speeds[BY_ALL], *typical = all + BY_TYPICAL;
        kt_gpu *gpu = own->like->gpus[i];
        if (isnan(all->slower)) {
            own->sensitivity = INFINITY;
            continue;
        }
        bool differ =
            fabs(all->slower - typical->slower) > limit * hypot(all->error, typical->error);
        const speed *best = !differ && typical->error <= all->error ? typical : all;
        gpu->is_slower = best->stands_out;
        gpu->slower_by_all = all->slower;
        gpu->error_by_all = all->error;
        kt_set_slower(gpu, best->slower, best->error);
        double needed = fmax(fmax(least, KT_USUAL_DIFFERENCE + limit * best->error),
                             own->least_delay_ns / fmax(gpu->kernels_ns, 1));
        own->sensitivity = fmax(own->sensitivity, needed + gpu->answer.slower_margin);
    }
}

/* A hot or starved host slows all of its GPUs, and together they show what each alone cannot. */
static void judge_hosts(const kt_likeness *like, double limit)
{
    for (size_t first = 0, end; first < like->count; first = end) {
        size_t host = like->gpus[first]->process->clock;
        double sum = 0, variance = 0;
        for (end = first; end < like->count && like->gpus[end]->process->clock == host; end++) {
            sum += like->gpus[end]->answer.slower;
            variance += like->gpus[end]->slower_error * like->gpus[end]->slower_error;
        }
        double count = (double)(end - first);
        if (count < FEWEST_ON_HOST || !stands_out(sum / count, sqrt(variance) / count, 0, limit))
            continue;
        for (size_t i = first; i < end; i++)
            like->gpus[i]->is_slower |= like->gpus[i]->answer.slower >= KT_LEAST_GPU_EXCESS;
    }
}

static void judge_work(comparing *own, double limit)
{
    kt_crowd *works = &own->means, *launches = &own->counts;
    works->count = launches->count = 0;
    for (size_t i = 0; i < own->like->count; i++) {
        if (own->like->gpus[i]->scale > 0) {
            kt_crowd_add(works, own->accounts[i].work_ns);
            kt_crowd_add(launches, own->accounts[i].launches);
        }
    }
    double fence_ns = kt_crowd_fence(works);
    for (size_t i = 0; i < own->like->count && works->count > 1; i++) {
        const account *of = &own->accounts[i];
        kt_gpu *gpu = own->like->gpus[i];
        if (gpu->scale <= 0)
            continue;
        gpu->answer.extra_launches = of->launches - kt_usual(launches, of->launches);
        if (of->work_ns <= 0)
            continue;
        double usual_ns = kt_usual(works, of->work_ns), unit_ns = fmax(usual_ns, 1);
        gpu->answer.work_ns = of->work_ns - usual_ns;
        gpu->work_error_ns = sqrt(of->work_variance);
        gpu->works_more = stands_out(gpu->answer.work_ns / unit_ns, gpu->work_error_ns / unit_ns,
                                     fence_ns / unit_ns, limit);
    }
}

static void compare_cards(comparing *own)
{
    own->means.count = 0;
    for (size_t i = 0; i < own->like->count; i++)
        if (own->like->gpus[i]->sm_mhz.count > 0)
            kt_crowd_add(&own->means, kt_sample_mean(&own->like->gpus[i]->sm_mhz));
    for (size_t i = 0; i < own->like->count; i++) {
        const kt_gpu *gpu = own->like->gpus[i];
        kt_rank *rank = &own->like->gpus[i]->answer;
        if (gpu->sm_mhz.count > 0)
            rank->sm_mhz = kt_sample_mean(&gpu->sm_mhz);
        if (gpu->sm_mhz.count > 0 && own->means.count > 1)
            rank->like_sm_mhz = kt_usual(&own->means, rank->sm_mhz);
        size_t commonest = 0;
        for (size_t reason = 1; reason < KT_THROTTLE_REASONS; reason++)
            commonest = gpu->throttled[reason] > gpu->throttled[commonest] ? reason : commonest;
        if (commonest)
            rank->throttle = kt_throttle_words(INT64_MAX, commonest);
        if (gpu->card_readings)
            rank->throttled = (double)gpu->throttled[commonest] / (double)gpu->card_readings;
    }
}

void kt_compare_kernels(kt_job *job)
{
    double limit = kt_limit_among(job, job->gpu_count);
    comparing own = {.least_delay_ns = kt_least_delay_ns(job, KT_LEAST_GPU_DELAY)};
    for (own.like = job->likenesses; own.like < job->likenesses + job->likeness_count; own.like++) {
        own.accounts = XCNEWVEC(account, own.like->count);
        each_stratum(&own, true, compare_speeds);
        each_stratum(&own, false, compare_counts);
        judge_speeds(&own, limit);
        judge_hosts(own.like, limit);
        if (!own.like->makeshift)
            judge_work(&own, limit);
        compare_cards(&own);
        free(own.accounts);
    }
    if (isfinite(own.sensitivity))
        job->answer.sensitivity = own.sensitivity;
    free(own.means.values);
    free(own.counts.values);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const kt_stratum *)a)->name, ((const kt_stratum *)b)->name);
}

const char *kt_worst_kernel(kt_strata_table *table, double *share)
{
    const char *worst = NULL;
    double sum_ns = 0, most_ns = 0, all_ns = 0;
    qsort(table->items, table->count, sizeof *table->items, by_name);
    for (size_t i = 0; i < table->count; i++) {
        const kt_stratum *each = &table->items[i];
        sum_ns += each->extra_ns;
        if (i + 1 < table->count && each[1].name == each->name)
            continue;
        all_ns += fmax(sum_ns, 0);
        worst = sum_ns > most_ns ? each->name : worst;
        most_ns = fmax(most_ns, sum_ns);
        sum_ns = 0;
    }
    *share = worst ? most_ns / all_ns : NAN;
    return worst;
}
