#include "attempt.h"

#include "analyze/attempts.h"
#include "analyze/memory.h"
#include "messages.h"

static void leave_out(kt_inputs *inputs, char *path)
{
    kerntape_reader *reader = kerntape_reader_open_as(path, KERNTAPE_READ_SERIES);
    uint64_t bytes = kerntape_reader_tape(reader)->bytes;
    inputs->bytes -= bytes <= inputs->bytes ? bytes : 0;
    kerntape_reader_close(reader);
    free(path);
}

kt_attempt_choice kt_choose_attempt(kt_inputs *inputs, const kt_request *request)
{
    if (request->attempt == KT_ALL_ATTEMPTS || !inputs->count)
        return (kt_attempt_choice){0};
    kt_attempts attempts = kt_attempts_find(inputs->paths, inputs->count);
    kt_attempt_choice choice = {.count = attempts.count ? attempts.count : 1};
    choice.number = request->attempt > 0 ? (size_t)request->attempt : choice.count;
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        size_t attempt = attempts.of_path[i];
        if (attempt == choice.number || (!attempt && choice.number <= choice.count))
            inputs->paths[kept++] = inputs->paths[i];
        else if (attempt)
            leave_out(inputs, inputs->paths[i]);
        else
            free(inputs->paths[i]);
    }
    inputs->count = kept;
    kt_attempts_free(&attempts);
    return choice;
}

void kt_tell_mixed_attempts(const kt_inputs *inputs, const kt_request *request)
{
    if (request->has_attempt || request->attempt != KT_ALL_ATTEMPTS || request->operand_count > 1 ||
        inputs->count < 2)
        return;
    kt_attempts attempts = kt_attempts_find(inputs->paths, inputs->count);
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
