/* The functions of kerntape.h. */
#define KERNTAPE_DEFINE_API
#include <kerntape/kerntape.h>

#include "record/cues.h"
#include "record/recorder.h"

static void mark(kerntape_kind kind)
{
    if (kt_recorder_is_running())
        kt_cue_give(kind);
}

void kerntape_pause(void)
{
    if (kt_recorder_pause(true))
        mark(KERNTAPE_PAUSE);
}

void kerntape_resume(void)
{
    if (kt_recorder_pause(false))
        mark(KERNTAPE_RESUME);
}

void kerntape_step(void)
{
    if (kt_recorder_is_listening())
        mark(KERNTAPE_STEP);
}

void kerntape_time_all(double seconds)
{
    kt_recorder_time_all(seconds);
}

int kerntape_flush(void)
{
    return kt_recorder_flush();
}
