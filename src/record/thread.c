#include "record/thread.h"

#include <pthread.h>

#include "record/recorder.h"

KT_THREAD_LOCAL kt_lane *kt_this_lane;

static pthread_key_t exit_key;
static bool have_exit_key;

static void thread_ends(void *lane)
{
    kt_this_lane = NULL;
    kt_lane_vacate(lane);
}

static void make_exit_key(void)
{
    have_exit_key = pthread_key_create(&exit_key, thread_ends) == 0;
}

kt_lane *kt_thread_lane(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (kt_this_lane)
        return kt_recorder_is_running() ? kt_this_lane : NULL;
    if (!kt_recorder_start())
        return NULL;
    pthread_once(&once, make_exit_key);
    kt_this_lane = kt_lane_occupy();
    if (kt_this_lane && have_exit_key)
        pthread_setspecific(exit_key, kt_this_lane);
    return kt_this_lane;
}
