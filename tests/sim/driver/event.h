/* Events, as graph nodes use them. Call with the lock held. */
#ifndef SIM_EVENT_H
#define SIM_EVENT_H

#include "timeline.h"

CUresult sim_event_check(CUevent handle);

/* These take an event that has passed the check. */
void sim_event_record_in(CUevent handle, struct sim_queue *queue);
void sim_event_await_in(CUevent handle, struct sim_queue *queue);

#endif
