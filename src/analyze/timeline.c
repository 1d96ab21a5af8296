#include "analyze/timeline.h"

#include <math.h>

#include "analyze/saturate.h"

enum { LEAST_WINDOW_LAUNCHES = 16 };
/* With this share of the launches timed, they show the overlap by themselves. */
#define NEARLY_ALL 0.9

static void end_window(kt_timeline *timeline)
{
    double busy_ns = (double)kt_busy_finish(&timeline->window).busy_ns,
           sum_ns = (double)timeline->window_sum_ns;
    if (timeline->window_launches >= LEAST_WINDOW_LAUNCHES && sum_ns > 0) {
        timeline->windows++;
        timeline->sum_ns += sum_ns;
        timeline->busy_ns += busy_ns;
        timeline->overlap_squares += (sum_ns - busy_ns) * (sum_ns - busy_ns) / sum_ns;
    }
    timeline->window_launches = timeline->window_sum_ns = 0;
}

static void add_to_window(kt_timeline *timeline, const kerntape_record *launch)
{
    /* Numbers wrap at 16 bits. A launch of a window that has ended came too late to count. */
    if ((uint16_t)(launch->window - timeline->window_number) > INT16_MAX && timeline->window_number)
        return;
    if (launch->window != timeline->window_number)
        end_window(timeline);
    timeline->window_number = launch->window;
    timeline->window_launches++;
    timeline->window_sum_ns = kt_plus(timeline->window_sum_ns, launch->gpu_ns);
    kt_busy_add(&timeline->window, launch->device, launch->gpu_start_ns, launch->gpu_ns);
}

void kt_timeline_add(kt_timeline *timeline, const kerntape_record *launch)
{
    if (!timeline->any) {
        timeline->any = true;
        timeline->device = launch->device;
        timeline->stream = launch->stream;
    }
    timeline->many_streams |=
        launch->stream != timeline->stream || launch->device != timeline->device;
    if (launch->timing == KERNTAPE_TIMED)
        kt_busy_add(&timeline->timed, launch->device, launch->gpu_start_ns, launch->gpu_ns);
    if (launch->window && launch->gpu_ns >= 0)
        add_to_window(timeline, launch);
}

/* The share of the launches' time that was hidden behind others, and its margin. False if unknown.
 */
static bool find_overlap(const kt_timeline *timeline, const kt_sum *sum, int64_t timed_busy_ns,
                         double *share, double *margin)
{
    double timed_share = (double)sum->timed / (double)sum->launches,
           windows = (double)timeline->windows;
    *share = *margin = 0;
    if (!timeline->many_streams)
        return true;
    if (timed_share >= NEARLY_ALL && sum->measured_ns) {
        *share = 1 - (double)timed_busy_ns / (double)sum->measured_ns;
        *margin = 1 - timed_share;
        return true;
    }
    if (!timeline->windows)
        return false;
    *share = 1 - timeline->busy_ns / timeline->sum_ns;
    double variance = fmax(0, timeline->overlap_squares / timeline->sum_ns - *share * *share);
    *margin = windows > 1 ? fmin(*share, kt_student_t(windows - 1) * sqrt(variance / (windows - 1)))
                          : *share;
    return true;
}

kt_gpu_time kt_timeline_finish(kt_timeline *timeline, const kt_sum *sum)
{
    end_window(timeline);
    kt_busy_time timed = kt_busy_finish(&timeline->timed);
    kt_gpu_time time = {timed.devices, timed.busy_ns, 0, timed.span_ns, timeline->windows,
                        false,         timed.clipped};
    double overlap, overlap_margin;
    if (sum->timed < sum->launches) {
        time.estimated =
            sum->timed && find_overlap(timeline, sum, timed.busy_ns, &overlap, &overlap_margin);
        time.at_least = !time.estimated || kt_sum_is_partial(sum);
    }
    if (time.estimated) {
        kt_estimate total = kt_estimate_of(sum);
        time.busy_ns =
            kt_round(fmax((double)timed.busy_ns, (double)total.total_ns * (1 - overlap)));
        time.margin_ns = kt_round((double)total.margin_ns * (1 - overlap) +
                                  (double)total.total_ns * overlap_margin);
        /* The first and last launches may not have been among the timed. */
        time.span_ns = time.busy_ns > time.span_ns ? time.busy_ns : time.span_ns;
    }
    *timeline = (kt_timeline){0};
    return time;
}
