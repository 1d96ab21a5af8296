#include "analyze/live/stay.h"

#include "analyze/saturate.h"

void kt_stay_add(kt_stay *stay, size_t class, const kerntape_record *launch)
{
    kt_timings_add(&stay->classes[class].newer, launch);
    stay->has_time |= launch->timing == KERNTAPE_TIMED;
}

void kt_stay_mark(kt_stay *stay)
{
    for (struct kt_stay_class *each = stay->classes; each < stay->classes + KT_CLASSES; each++) {
        if (each->older.timed)
            each->mean_ns = (double)each->older.measured_ns / (double)each->older.timed;
        each->older = each->newer;
        each->newer = (kt_timings){0};
    }
}

static void add_class(kt_recent_stay *sum, const kt_timings *own, double earlier_ns,
                      const kt_timings *peers)
{
    sum->launches += (double)own->launches;
    sum->timed += (double)own->timed;
    if (!own->timed && earlier_ns > 0) {
        double ns = earlier_ns * (double)own->launches;
        sum->ns += ns;
        sum->square += ns * ns;
        return;
    }
    kt_sum part = kt_sum_of(own, (kt_estimating){.peers = peers});
    sum->ns += (double)part.measured_ns + part.estimated_ns;
    sum->square += part.below + part.shared_ns * part.shared_ns;
    sum->hidden |= part.unknown && !peers;
}

/* The warm-up before a capture says little of its replays. */
kt_recent_stay kt_stay_lately(const kt_stay *stay)
{
    kt_recent_stay sum = {.has_time = stay->has_time};
    kt_timings recent[KT_CLASSES], direct = {0};
    for (size_t i = 0; i < KT_CLASSES; i++) {
        recent[i] = stay->classes[i].older;
        kt_timings_merge(&recent[i], &stay->classes[i].newer);
        if (i != KT_REPLAYED_CLASS)
            kt_timings_merge(&direct, &recent[i]);
    }
    for (size_t i = 0; i < KT_CLASSES; i++)
        add_class(&sum, &recent[i], stay->classes[i].mean_ns,
                  i == KT_REPLAYED_CLASS ? NULL : &direct);
    return sum;
}

void kt_recent_stay_add(kt_recent_stay *sum, kt_recent_stay more)
{
    sum->ns += more.ns;
    sum->square += more.square;
    sum->launches += more.launches;
    sum->timed += more.timed;
    sum->has_time |= more.has_time;
    sum->hidden |= more.hidden;
}

int64_t kt_recent_stay_ns(kt_recent_stay sum)
{
    return sum.has_time && !sum.hidden ? kt_greater(kt_round(sum.ns), 0) : KERNTAPE_UNKNOWN;
}
