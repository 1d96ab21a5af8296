#include "analyze/estimate.h"

#include <math.h>

#include <kerntape/reader.h>

#include "analyze/saturate.h"

void kt_timings_add(kt_timings *timings, int64_t gpu_ns)
{
    if (timings->count++ == 0)
        timings->first_ns = gpu_ns;
    double distance_ns = (double)(gpu_ns - timings->first_ns);
    timings->squares += distance_ns * distance_ns;
    timings->sum_ns = kt_plus(timings->sum_ns, gpu_ns);
}

/* The 97.5th percentile of Student's t: a table, then a series that is within 0.2% of it. */
static double student_t(int64_t freedom)
{
    static const double small[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447};
    if (freedom <= (int64_t)(sizeof small / sizeof *small))
        return small[freedom - 1];
    double inverse = 1 / (double)freedom;
    return 1.95996 + inverse * (2.37227 + inverse * (2.8225 + inverse * 2.55585));
}

kt_estimate kt_estimate_total(const kt_timings *timings, int64_t launches)
{
    kt_estimate estimate = {KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN};
    if (timings->count == 0)
        return estimate;
    double timed = (double)timings->count, untimed = (double)(launches - timings->count);
    double mean_ns = (double)timings->sum_ns / timed;
    estimate.mean_ns = kt_round(mean_ns);
    estimate.total_ns = kt_plus(timings->sum_ns, kt_round(untimed * mean_ns));
    estimate.low_ns = timings->sum_ns; /* what was measured is certain */
    if (timings->count == launches) {
        estimate.high_ns = timings->sum_ns;
    } else if (timings->count > 1) { /* one timing shows no spread, and so gives no upper end */
        double shift_ns = mean_ns - (double)timings->first_ns;
        double variance = fmax(0, timings->squares - timed * shift_ns * shift_ns) / (timed - 1);
        double error_ns = sqrt(variance * (double)launches * untimed / timed);
        int64_t margin_ns = kt_round(student_t(timings->count - 1) * error_ns);
        if (estimate.total_ns - margin_ns > estimate.low_ns)
            estimate.low_ns = estimate.total_ns - margin_ns;
        estimate.high_ns = kt_plus(estimate.total_ns, margin_ns);
    }
    return estimate;
}
