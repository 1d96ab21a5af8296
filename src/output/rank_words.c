#include "output/rank_words.h"

#include <math.h>
#include <stdarg.h>

#include "analyze/identity.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "output/short_name.h"
#include "output/units.h"

enum { KERNEL_WIDTH = 48, MOST_RANGES = 8 };

#define TIME(ns) kt_duration(kt_round(fmax(ns, 0)), false).text
#define RANKS(count) kt_count_of((int64_t)(count), "rank", "ranks").text

const char *kt_cause_words(kt_rank_cause cause)
{
    static const char *const words[] = {
        [KT_RANK_NONE] = "",
        [KT_RANK_SLOWER_KERNELS] = "slower kernels",
        [KT_RANK_MORE_WORK] = "more work",
        [KT_RANK_HOST_STALL] = "host stall",
        [KT_RANK_SLOW_TRANSFER] = "slow transfer",
        [KT_RANK_NO_TAPE] = "late, with no tape",
        [KT_RANK_UNEXPLAINED] = "late, cause unknown",
    };
    return words[cause];
}

static void add_place(char **text, const kt_meeting_place *place)
{
    if (strcmp(place->operation, "SendRecv") == 0)
        kt_append(text, "SendRecv %s", place->across_hosts ? "across hosts" : "within a host");
    else
        kt_append(text, "%s among %s %s", place->operation, RANKS(place->ranks),
                  place->across_hosts ? "across hosts" : "of one host");
    if (place->communicator)
        kt_append(text, " (%.6s)", kt_identity_of(place->communicator).text);
}

static void add_delay(char **text, const kt_ranks *ranks, double ns, double margin_ns)
{
    kt_append(text, "%s%s", margin_ns >= 1 ? "~" : "", TIME(ns));
    if (ranks->steps > 1)
        kt_append(text, " (%s a step)", TIME(ns / (double)ranks->steps));
    kt_append(text, ", %s of the ", kt_percent(ns / (double)ranks->judged_ns).text);
    if (ranks == ranks->whole)
        kt_append(text, "time");
    else
        kt_append(text, "last %s", TIME((double)ranks->judged_ns));
}

char *kt_word_straggler(const kt_ranks *ranks, const kt_rank *rank)
{
    char *text = NULL;
    if (kt_is_one_of_suspects(rank)) {
        add_place(&text, &rank->place);
        kt_append(&text, " is slow, by ");
        add_delay(&text, ranks, rank->transfer_ns * (double)rank->suspects, rank->delay_margin_ns);
        kt_append(&text, ". Any of %s may be the cause.", RANKS(rank->suspects));
        return text;
    }
    kt_append(&text, rank->rank >= 0 ? "Rank %" PRId64 : "A rank", rank->rank);
    if (rank->host && *rank->host)
        kt_append(&text, " on %s", rank->host);
    kt_append(&text, " holds up the others by ");
    add_delay(&text, ranks, rank->delay_ns, rank->delay_margin_ns);
    kt_append(&text, ": %s.", kt_cause_words(rank->cause));
    return text;
}

char *kt_word_scattered(const kt_ranks *ranks)
{
    const struct kt_scattered *stalls = &ranks->scattered;
    if (!stalls->ranks)
        return NULL;
    char *text = xasprintf("the hosts of %s stall in turn, which holds up the others by ",
                           RANKS(stalls->ranks));
    add_delay(&text, ranks, stalls->ns, 1);
    if (stalls->site)
        kt_append(&text, "; the longest stall was before %s", stalls->site);
    return text;
}

char *kt_word_ranks(const kt_ranks *ranks)
{
    if (ranks->verdict == KT_RANKS_CANNOT_TELL)
        return concat("Cannot tell whether a rank holds up the others: ", ranks->why_not, ".",
                      NULL);
    if (ranks->verdict == KT_RANKS_STRAGGLER)
        return kt_word_straggler(ranks, ranks->all[0]);
    char *scattered = kt_word_scattered(ranks);
    if (scattered)
        return reconcat(scattered, "No one rank is to blame, but ", scattered, ".", NULL);
    return xasprintf("No rank holds up the others, among %s.", RANKS(ranks->count));
}

char *kt_word_lately(const kt_ranks *ranks)
{
    if (ranks->newcomer)
        return kt_word_straggler(ranks->newcomer_in, ranks->newcomer);
    if (ranks->verdict != KT_RANKS_HEALTHY || !ranks->latest_count)
        return NULL;
    char *text = xstrdup("no rank stands out in the last ");
    for (size_t i = 0; i < ranks->latest_count; i++)
        kt_append(&text, "%s%s",
                  !i                            ? ""
                  : i + 1 < ranks->latest_count ? ", "
                                                : " or ",
                  TIME((double)ranks->latest[i]->judged_ns));
    kt_append(&text, " either");
    return text;
}

/* Kernels that are a tiny part of the time would have to be many times slower. */
static bool is_worth_telling(const kt_ranks *ranks)
{
    return ranks->sensitivity <= 1;
}

char *kt_word_sensitivity(const kt_ranks *ranks)
{
    if (ranks->blamed || ranks->why_not || !is_worth_telling(ranks))
        return NULL;
    char *text = xasprintf("a rank whose kernels are %s slower than like ranks' throughout",
                           kt_percent(ranks->sensitivity).text);
    for (size_t i = 0; i < ranks->latest_count; i++)
        if (is_worth_telling(ranks->latest[i]))
            kt_append(&text, ", or %s in the last %s",
                      kt_percent(ranks->latest[i]->sensitivity).text,
                      TIME((double)ranks->latest[i]->judged_ns));
    return text;
}

static void add_kernel(char **text, const kt_rank *rank)
{
    if (!rank->kernel)
        return;
    char *name = kt_short_name_of_raw(rank->kernel, KERNEL_WIDTH);
    kt_append(text, "; %s of that is in %s", kt_percent(rank->kernel_share).text, name);
    free(name);
}

static void add_slower_kernels(char **text, const kt_rank *rank)
{
    kt_append(text, "The same kernels take %s", kt_percent(rank->slower).text);
    kt_append(text, " ±%s longer than on %s", kt_percent(rank->slower_margin).text,
              rank->like_ranks ? kt_count_of(rank->like_ranks, "like rank", "like ranks").text
                               : "the other ranks");
    add_kernel(text, rank);
    if (isnan(rank->sm_mhz)) {
        kt_append(text, ". The tape has no reading of its clock.");
    } else {
        kt_append(text, ". Its SM clock was %.0f MHz", rank->sm_mhz);
        if (!isnan(rank->like_sm_mhz))
            kt_append(text, " against their %.0f", rank->like_sm_mhz);
        if (rank->throttle)
            kt_append(text, ", held down by %s in %s of readings", rank->throttle,
                      kt_percent(rank->throttled).text);
        kt_append(text, ".");
    }
}

static void add_more_work(char **text, const kt_rank *rank)
{
    if (rank->extra_launches >= 1)
        kt_append(text, "It makes %s than like ranks, worth",
                  kt_count_of(kt_round(rank->extra_launches), "more launch", "more launches").text);
    else
        kt_append(text, "It launches other kernels or larger shapes than like ranks, worth");
    kt_append(text, " %s more on the GPU", TIME(rank->work_ns));
    add_kernel(text, rank);
    kt_append(text, ".");
}

static void add_host_stall(char **text, const kt_rank *rank)
{
    kt_append(text, "Its host spends %s longer between CUDA calls than like ranks'",
              TIME(rank->host_ns));
    if (!rank->longest_stall_ns) {
        kt_append(text, ", spread over many places.");
        return;
    }
    kt_append(text, ". It stalls for up to %s", TIME((double)rank->longest_stall_ns));
    if (!isnan(rank->off_cpu))
        kt_append(text, rank->off_cpu > 0.5 ? ", mostly off the CPU" : ", mostly on the CPU");
    if (rank->site)
        kt_append(text, ", before %s.", rank->site);
    else
        kt_append(text, "; the tape has no stack there.");
}

char *kt_word_evidence(const kt_rank *rank)
{
    char *text = NULL;
    if (rank->cause == KT_RANK_SLOWER_KERNELS) {
        add_slower_kernels(&text, rank);
    } else if (rank->cause == KT_RANK_MORE_WORK) {
        add_more_work(&text, rank);
    } else if (rank->cause == KT_RANK_HOST_STALL) {
        add_host_stall(&text, rank);
    } else if (rank->cause == KT_RANK_UNEXPLAINED) {
        kt_append(&text, "It is late for ");
        add_place(&text, &rank->place);
        kt_append(&text,
                  ", but neither its timed kernels, its work nor its host account for that.");
    } else {
        add_place(&text, &rank->place);
        kt_append(
            &text, " takes %.1f times as long as on like communicators, %s.", rank->transfer_ratio,
            rank->cause == KT_RANK_NO_TAPE
                ? "for every member with a tape: they wait for one without, or their links are slow"
                : "even for the last rank to arrive");
        if (rank->suspects == 1 && rank->cause == KT_RANK_SLOW_TRANSFER)
            kt_append(&text, " No other member has as many slow connections as this rank.");
    }
    if (rank->shares_gpu && rank->cause <= KT_RANK_MORE_WORK)
        kt_append(&text,
                  " It shares its GPU with other ranks, whose waiting lengthens its kernels.");
    return text;
}

char *kt_word_whereabouts(const kt_rank *rank)
{
    if (!rank->host)
        return NULL;
    char *text = xasprintf("pid %" PRId64, rank->pid);
    if (rank->device >= 0)
        kt_append(&text, ", device %" PRId64, rank->device);
    const char *more[] = {rank->gpu, rank->pci_bus_id, rank->uuid};
    for (size_t i = 0; i < ARRAY_SIZE(more); i++)
        if (more[i] && *more[i])
            kt_append(&text, ", %s", more[i]);
    return text;
}

char *kt_word_hop(const kt_hop *hop)
{
    char *text = xasprintf("%s waited ~%s for %s in ", RANKS(hop->ranks), TIME(hop->wait_ns),
                           hop->depth == 1 ? "it" : "those");
    add_place(&text, &hop->place);
    return text;
}

char *kt_word_rank_list(const kt_rank_list *list)
{
    char *text = xstrdup("");
    int64_t left = list->count;
    for (size_t i = 0; i < list->ranges.count && i < MOST_RANGES; i++) {
        const struct kt_range *range = &list->ranges.items[i];
        kt_append(&text, "%s%" PRId64, i ? ", " : "", range->first);
        if (range->last > range->first)
            kt_append(&text, "-%" PRId64, range->last);
        left -= range->last - range->first + 1;
    }
    if (left)
        kt_append(&text, " and %s more", kt_count(left).text);
    return text;
}
