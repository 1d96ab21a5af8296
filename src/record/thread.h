/* Ties each of the job's threads to a lane, for as long as it lives. */
#ifndef KT_RECORD_THREAD_H
#define KT_RECORD_THREAD_H

#include "record/lane.h"

/* NULL until the thread has one. */
extern KT_THREAD_LOCAL kt_lane *kt_this_lane;

/* Starts the recorder and takes a lane if need be. NULL if nothing is being recorded. */
kt_lane *kt_thread_lane(void);

#endif
