#include "answer.h"
#include "diff_text.h"
#include "messages.h"
#include "page.h"
#include "reading.h"

static bool read_side(kt_reading *reading, kt_side *side, const char *operand)
{
    side->scan = &reading->scan;
    reading->uses_calls = true;
    kt_step_plans_find(&side->plans, &reading->scan);
    if (!kt_reading_run(reading, kt_side_analysis(side)))
        return false;
    kt_side_finish(side);
    if (reading->scan.origins & KT_FROM_NCU)
        kt_warn("%s is from ncu, which serialises kernels and by default fixes clocks and flushes "
                "caches: counts and shapes compare, but speeds may not",
                operand);
    return true;
}

/* A long warm-up in B would otherwise pass without a word in a log. */
static void tell_of_unjudged(const kt_diff *diff, double share)
{
    const kt_change *outside = &diff->outside.total;
    double steady_ns = (double)diff->step.ns[0] * kt_side_steps_each(diff->sides);
    double over_ns = (double)kt_delta_ns(outside) - outside->margin_ns;
    if (diff->per_step && outside->known && over_ns > share * (steady_ns + (double)outside->ns[0]))
        kt_warn("--fail-over judged only the steady steps, since the runs differ in length; "
                "outside them, B took %s longer",
                kt_duration(kt_delta_ns(outside), false).text);
}

static kt_gate apply_gate(const kt_diff *diff, double share)
{
    const kt_change *change;
    kt_gate gate = kt_diff_gate(diff, share, &change);
    if (!change->known || !change->ns[0] || !change->ns[1]) {
        kt_error("--fail-over cannot tell: a side has no times to compare");
        return KT_GATE_UNDECIDED;
    }
    bool of_kernels =
        change == &diff->kernel_time.total || (change != &diff->step && !diff->of_wall);
    const char *what = change == &diff->by_kernels               ? " through its kernels alone"
                       : of_kernels                              ? " in its kernels"
                       : change == &diff->step || diff->per_step ? " a step"
                                                                 : "";
    double percent = 100 * (double)kt_delta_ns(change) / (double)change->ns[0];
    double margin = 100 * change->margin_ns / (double)change->ns[0];
    if (gate == KT_GATE_FAILS)
        kt_say("B is slower by %.1f%%%s, ±%.1f%%, which is over %g%%", percent, what, margin,
               100 * share);
    else if (gate == KT_GATE_UNDECIDED)
        kt_warn("--fail-over cannot tell whether B is over %g%% slower: the change is %+.1f%%%s, "
                "±%.1f%%; longer runs narrow that",
                100 * share, percent, what, margin);
    else
        tell_of_unjudged(diff, share);
    return gate;
}

static void answer(const kt_request *request, const kt_side sides[2])
{
    static const char *const gate_names[] = {
        [KT_GATE_PASSES] = "passed", [KT_GATE_UNDECIDED] = "undecided", [KT_GATE_FAILS] = "failed"};
    kt_diff diff;
    kt_diff_compare(&diff, sides);
    kt_diff_words words;
    kt_diff_words_write(&words, request, &diff);
    if (request->format == KT_FORMAT_TEXT) {
        kt_print_diff_text(request, &words);
        fflush(stdout); /* so that the gate's line comes last in a log */
    }
    bool gated = request->fail_over >= 0;
    kt_gate gate = gated ? apply_gate(&diff, request->fail_over) : KT_GATE_PASSES;
    kt_table kernels = kt_diff_kernel_table(&diff);
    kt_row summary = {0};
    kt_diff_describe(&diff, &summary);
    kt_diff_words_describe(&words, &summary);
    kt_put_text(&summary, "gate", NULL, KT_TEXT, gated ? gate_names[gate] : NULL);
    if (request->format == KT_FORMAT_HTML)
        kt_print_diff_page(request, (const kt_scan *[]){sides[0].scan, sides[1].scan}, &kernels,
                           &summary);
    else if (request->format != KT_FORMAT_TEXT)
        kt_print_data(request, &kernels, &summary);
    kt_diff_words_free(&words);
    kt_diff_free(&diff);
    if (gate == KT_GATE_FAILS)
        kt_fail_check();
}

static void perform(const kt_request *request)
{
    if (request->operand_count != 2) {
        kt_error("diff takes two runs, A and B; try: kerntape diff --help");
        return;
    }
    kt_request of_side[2] = {*request, *request};
    kt_reading readings[2];
    kt_side sides[2] = {0};
    bool read_both = true;
    for (size_t i = 0; i < 2; i++) {
        of_side[i].operands += i;
        of_side[i].operand_count = 1;
        kt_reading_open(&readings[i], &of_side[i]);
        read_both &= read_side(&readings[i], &sides[i], request->operands[i]);
    }
    if (read_both && !sides[0].processes && !sides[1].processes && request->filter_words)
        kt_error("no launch of either side passes the filters");
    else if (read_both)
        answer(request, sides);
    for (size_t i = 0; i < 2; i++) {
        kt_side_free(&sides[i]);
        kt_reading_close(&readings[i]);
    }
}

const kt_command kt_command_diff = {
    .name = "diff",
    .purpose = "why one run is slower than another",
    .examples = "  kerntape diff before/ after/\n"
                "  kerntape diff main/ branch/ --fail-over 5%\n"
                "  kerntape diff kerntape-out ncu.csv --kernel gemm\n"
                "  kerntape diff before/ after/ --format html > diff.html\n",
    .operands = "A B",
    .details = "Splits the change from A to B into start-up, allocation, copies, kernels, "
               "communication and host,\nand each kernel's into count, launch shape and speed. A "
               "side is a tape, a folder of tapes, or a\nfile from nsys, ncu or torch.profiler. "
               "Runs of different length are compared per steady step.\n",
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP | KT_FLAGS_HTML | KT_FLAGS_DIFF,
    .perform = perform,
};
