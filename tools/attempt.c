#include "attempt.h"

#include "analyze/attempts.h"
#include "analyze/memory.h"
#include "messages.h"

kt_attempt_choice kt_choose_attempt(kt_inputs *inputs, const kt_request *request)
{
    if (request->attempt == KT_ALL_ATTEMPTS || !inputs->count)
        return (kt_attempt_choice){0};
    kt_attempts attempts = kt_attempts_find(kt_inputs_outlines(inputs), inputs->count);
    kt_attempt_choice choice = {.count = attempts.count ? attempts.count : 1};
    choice.number = request->attempt > 0 ? (size_t)request->attempt : choice.count;
    bool *stays = XNEWVEC(bool, inputs->count);
    for (size_t i = 0; i < inputs->count; i++)
        stays[i] = choice.number <= choice.count && kt_attempt_has(&attempts, choice.number, i);
    kt_inputs_keep(inputs, stays);
    kt_attempts_free(&attempts);
    free(stays);
    return choice;
}

void kt_tell_mixed_attempts(kt_inputs *inputs, const kt_request *request)
{
    if (request->has_attempt || request->attempt != KT_ALL_ATTEMPTS || request->operand_count > 1 ||
        inputs->count < 2)
        return;
    kt_attempts attempts = kt_attempts_find(kt_inputs_outlines(inputs), inputs->count);
    if (attempts.count > 1)
        kt_say("%s holds %zu runs or attempts, which are read together; --attempt last takes only "
               "the latest",
               request->operand_count ? request->operands[0] : kt_default_folder(), attempts.count);
    kt_attempts_free(&attempts);
}

void kt_tell_attempt(kt_attempt_choice choice, const kt_request *request)
{
    if (choice.number > choice.count)
        kt_error("there is no attempt %zu: the tapes hold %zu", choice.number, choice.count);
    else if (choice.count > 1 && !request->has_attempt)
        kt_say("the tapes hold %zu attempts, and this is the last; --attempt chooses another",
               choice.count);
}
