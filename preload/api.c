/* The functions of kerntape.h. */
#define KERNTAPE_DEFINE_API
#include <kerntape/kerntape.h>

#include "record/call.h"
#include "record/recorder.h"

void kerntape_pause(void)
{
    if (kt_recorder_pause(true))
        kt_call_mark(KERNTAPE_PAUSE);
}

void kerntape_resume(void)
{
    if (kt_recorder_pause(false))
        kt_call_mark(KERNTAPE_RESUME);
}

void kerntape_step(void)
{
    if (kt_recorder_is_listening())
        kt_call_mark(KERNTAPE_STEP);
}

void kerntape_time_all(double seconds)
{
    kt_recorder_time_all(seconds);
}

int kerntape_flush(void)
{
    return kt_recorder_flush();
}
