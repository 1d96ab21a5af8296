/* Compares each channel's transfers with those of like channels. A slow one is slow for all of its
 * members, so the suspects are those that are in the most slow channels. A late rank with no tape
 * looks the same, since all that is seen of it is that the others take longer. */
#include <math.h>

#include "analyze/memory.h"
#include "analyze/ranks/job.h"
#include "analyze/ranks/thresholds.h"

enum { MOST_ABSENT = 16, MOST_SUSPECTED_ABSENT = 1024 };

typedef struct {
    uint64_t key;
    kt_channel *channel;
    struct kt_transfer_time *time;
} entry;

static int by_key(const void *a, const void *b)
{
    const entry *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->channel > right->channel) - (left->channel < right->channel);
}

/* A member that timed nothing may be the one that the others wait for. */
static bool can_be_judged(const kt_channel *channel)
{
    for (size_t i = 0; i < channel->count; i++)
        if (channel->seats[i]->durations.count < KT_FEWEST_MEETINGS)
            return false;
    return true;
}

static void compare_with_like(const entry *entries, size_t count, kt_crowd *means)
{
    means->count = 0;
    for (size_t i = 0; i < count; i++)
        kt_crowd_add(means, kt_sample_mean(&entries[i].time->shortest));
    for (size_t i = 0; i < count && count > 1; i++) {
        kt_channel *channel = entries[i].channel;
        const kt_sample *own = &entries[i].time->shortest;
        double calls = channel->calls * own->weight / channel->seats[0]->durations.weight;
        double usual_ns = kt_usual(means, kt_sample_mean(own));
        channel->usual_ns += calls * usual_ns;
        entries[i].time->slow_ns = calls * (kt_sample_mean(own) - usual_ns);
        channel->slow_ns += entries[i].time->slow_ns;
        channel->slow_variance += calls * calls * kt_sample_variance(own);
    }
}

static void find_slow_channels(kt_job *job)
{
    size_t count = 0, capacity = 1;
    entry *entries = XNEW(entry);
    kt_channel *end = job->channels + job->channel_count;
    for (kt_channel *each = job->channels; each < end; each++) {
        KT_RESERVE(entries, capacity, count + each->transfer_count);
        uint64_t kind = kt_mix(each->seats[0]->kind, each->across_hosts);
        for (size_t i = 0; i < each->transfer_count && can_be_judged(each); i++)
            entries[count++] =
                (entry){kt_mix(kind, each->transfers[i].shape), each, &each->transfers[i]};
    }
    qsort(entries, count, sizeof *entries, by_key);
    kt_crowd means = {0};
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first; next < count && entries[next].key == entries[first].key;)
            next++;
        compare_with_like(entries + first, next - first, &means);
    }
    double limit = kt_limit_among(job, job->channel_count);
    for (kt_channel *each = job->channels; each < end; each++)
        each->is_slow = each->usual_ns > 0 && each->slow_ns - limit * sqrt(each->slow_variance) >=
                                                  KT_LEAST_TRANSFER_EXCESS * each->usual_ns;
    free(means.values);
    free(entries);
}

kt_meeting_place kt_place_of_slow(const kt_channel *channel)
{
    const struct kt_transfer_time *slowest = channel->transfers;
    for (size_t i = 1; i < channel->transfer_count; i++)
        if (channel->transfers[i].slow_ns > slowest->slow_ns)
            slowest = &channel->transfers[i];
    kt_meeting_place place = kt_place_of(channel->seats[0]);
    place.operation = slowest->operation;
    return place;
}

static bool holds(const kt_rank_list *list, int64_t rank)
{
    return list->count && kt_ranges_hold(&list->ranges, rank);
}

/* Communicators take every nth rank of the job, as a rule, so the others tell which is missing. */
static int64_t rank_at(const kt_job *job, const kt_channel *channel, int64_t place)
{
    const kt_seat *first = channel->seats[0], *last = channel->seats[channel->count - 1];
    double start = (double)first->gpu->answer.rank;
    double stride = ((double)last->gpu->answer.rank - start) / (double)(last->place - first->place);
    for (size_t i = 0; i < channel->count; i++)
        if ((double)channel->seats[i]->gpu->answer.rank !=
            start + stride * (double)(channel->seats[i]->place - first->place))
            return KERNTAPE_UNKNOWN;
    double rank = start + stride * (double)(place - first->place);
    bool missing =
        fabs(rank) < 0x1p53 && rank == floor(rank) &&
        (holds(&job->answer.missing, (int64_t)rank) || holds(&job->answer.silent, (int64_t)rank));
    return missing ? (int64_t)rank : KERNTAPE_UNKNOWN;
}

/* All whose ranks are not known are one. */
static kt_gpu *absent_gpu(kt_job *job, int64_t rank)
{
    for (size_t i = 0; i < job->absent_count; i++)
        if (job->absent[i]->answer.rank == rank)
            return job->absent[i];
    if (job->absent_count >= MOST_SUSPECTED_ABSENT && rank >= 0)
        return NULL;
    kt_gpu *gpu = XCNEW(kt_gpu);
    gpu->answer = kt_blank_rank;
    gpu->answer.rank = rank;
    KT_RESERVE(job->absent, job->absent_capacity, job->absent_count + 1);
    return job->absent[job->absent_count++] = gpu;
}

/* Returns how many, those with no tape last. */
static size_t list_members(kt_job *job, const kt_channel *channel, kt_gpu **members)
{
    size_t count = 0, seated = 0, absent = kt_channel_size(channel) - channel->count;
    for (; count < channel->count; count++)
        members[count] = channel->seats[count]->gpu;
    if (absent > MOST_ABSENT) {
        members[count++] = absent_gpu(job, KERNTAPE_UNKNOWN);
        return count;
    }
    for (int64_t place = 0; absent && place < channel->seats[0]->size; place++) {
        if (seated < channel->count && channel->seats[seated]->place == place) {
            seated++;
            continue;
        }
        absent--;
        kt_gpu *gpu = absent_gpu(job, rank_at(job, channel, place));
        if (gpu && gpu != members[count - 1])
            members[count++] = gpu;
    }
    return count;
}

static int64_t suspicion_of(const kt_gpu *gpu)
{
    return 2 * gpu->slow_channels + !gpu->process;
}

static void suspect(const kt_channel *channel, kt_gpu **members, size_t count)
{
    int64_t most = 0, suspects = 0;
    for (size_t i = 0; i < count; i++)
        most = suspicion_of(members[i]) > most ? suspicion_of(members[i]) : most;
    for (size_t i = 0; i < count; i++)
        suspects += suspicion_of(members[i]) == most;
    for (size_t i = 0; i < count; i++) {
        kt_gpu *gpu = members[i];
        if (suspicion_of(gpu) != most)
            continue;
        /* One late rank shows in each of its channels. */
        double share_ns = channel->slow_ns / (double)suspects,
               so_far_ns = fmax(gpu->answer.transfer_ns, 0);
        gpu->answer.transfer_ns = gpu->process ? so_far_ns + share_ns : fmax(so_far_ns, share_ns);
        gpu->suspected_ns += channel->slow_ns;
        if (!gpu->slowest_channel || channel->slow_ns > gpu->slowest_channel->slow_ns) {
            gpu->slowest_channel = channel;
            gpu->answer.suspects = suspects;
            gpu->answer.transfer_ratio = 1 + channel->slow_ns / channel->usual_ns;
        }
    }
}

void kt_compare_transfers(kt_job *job)
{
    find_slow_channels(job);
    const kt_channel *end = job->channels + job->channel_count;
    size_t capacity = MOST_ABSENT;
    kt_gpu **members = XNEWVEC(kt_gpu *, capacity);
    for (const kt_channel *each = job->channels; each < end; each++) {
        KT_RESERVE(members, capacity, each->count + MOST_ABSENT);
        for (size_t i = each->is_slow ? list_members(job, each, members) : 0; i--;)
            members[i]->slow_channels++;
        for (size_t i = 0; i < each->count && each->usual_ns > 0; i++)
            each->seats[i]->gpu->answer.transfer_ns = 0;
    }
    for (const kt_channel *each = job->channels; each < end; each++)
        if (each->is_slow)
            suspect(each, members, list_members(job, each, members));
    free(members);
}
