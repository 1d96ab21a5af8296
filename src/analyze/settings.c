#include "analyze/settings.h"

#include <stdlib.h>
#include <string.h>

const char *kt_tape_setting(const kerntape_tape *tape, const char *name)
{
    for (size_t i = 0; i < tape->setting_count; i++)
        if (strcmp(tape->settings[i]->name, name) == 0)
            return tape->settings[i]->value;
    return "";
}

/* This must agree with src/record/options.c, which times launches by the same numbers. */
static long number_in(const kerntape_tape *tape, const char *name)
{
    return strtol(kt_tape_setting(tape, name), NULL, 10);
}

bool kt_launches_block(const kerntape_tape *tape)
{
    return number_in(tape, "CUDA_LAUNCH_BLOCKING") != 0;
}

bool kt_has_one_connection(const kerntape_tape *tape)
{
    return number_in(tape, "CUDA_DEVICE_MAX_CONNECTIONS") == 1;
}

double kt_queue_scale(const kerntape_tape *tape)
{
    double scale =
        strtod(kt_tape_setting(tape, "CUDA_SCALE_LAUNCH_QUEUES"), NULL); /* such as "0.5x" */
    return scale >= 0.25 && scale <= 4 ? scale : 1;
}
