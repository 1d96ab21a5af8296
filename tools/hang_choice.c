#include "hang_choice.h"

#include "analyze/hang/beside.h"
#include "analyze/now.h"
#include "analyze/saturate.h"
#include "analyze/scan.h"
#include "messages.h"

static kt_hang *examine(const kt_request *request, char *const *paths, size_t count)
{
    kt_hang_options options = {.stall_ns = request->stall_ns ? request->stall_ns : KT_HANG_STALL_NS,
                               .until_ns = KT_NEVER_NS,
                               .now_ns = kt_now_ns(CLOCK_REALTIME)};
    if (request->filter.has_to) {
        kt_scan scan;
        kt_scan_init(&scan, paths, count, &request->filter);
        options.until_ns = kt_plus(kt_scan_origin_ns(&scan), request->filter.to_ns);
        kt_scan_free(&scan);
    }
    return kt_hang_examine(paths, count, options);
}

/* Of two that are as bad, the later one stays. */
static void keep_worse(kt_hang_choice *choice, kt_hang *hang, size_t number)
{
    choice->judged++;
    if (choice->hang && hang->outcome < choice->hang->outcome) {
        kt_hang_free(hang);
        return;
    }
    kt_hang_free(choice->hang);
    choice->hang = hang;
    choice->attempt.number = number;
}

static void choose_worst(kt_hang_choice *choice, const kt_request *request)
{
    kt_inputs *inputs = &choice->inputs;
    kt_outline *outlines = kt_inputs_outlines(inputs);
    kt_attempts attempts = kt_attempts_find(outlines, inputs->count);
    bool *beside = kt_attempts_beside_last(&attempts, outlines);
    char **paths = XNEWVEC(char *, inputs->count + 1);
    choice->attempt.count = attempts.count ? attempts.count : 1;
    for (size_t number = 1; number <= choice->attempt.count; number++) {
        if (!beside[number - 1])
            continue;
        size_t count = 0;
        for (size_t i = 0; i < inputs->count; i++)
            if (kt_attempt_has(&attempts, number, i))
                paths[count++] = inputs->paths[i];
        keep_worse(choice, examine(request, paths, count), number);
    }
    free(paths);
    free(beside);
    kt_attempts_free(&attempts);
}

kt_hang_choice kt_hang_choose(const kt_request *request)
{
    kt_hang_choice choice = {0};
    kt_inputs_add_named(&choice.inputs, request->operands, request->operand_count);
    if (request->has_attempt) {
        choice.attempt = kt_choose_attempt(&choice.inputs, request);
        keep_worse(&choice, examine(request, choice.inputs.paths, choice.inputs.count),
                   choice.attempt.number);
    } else {
        choose_worst(&choice, request);
    }
    if (choice.judged > 1)
        kt_say("the tapes hold %zu attempts, and this is the worst of %zu that ran side by side; "
               "--attempt chooses another",
               choice.attempt.count, choice.judged);
    else
        kt_tell_attempt(choice.attempt, request);
    return choice;
}

void kt_hang_choice_free(kt_hang_choice *choice)
{
    kt_hang_free(choice->hang);
    kt_inputs_free(&choice->inputs);
}
