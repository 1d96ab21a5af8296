/* A graph launch, for which an instrumented copy now and then stands in. Job's threads. */
#ifndef KT_RECORD_REPLAY_H
#define KT_RECORD_REPLAY_H

#include "record/call.h"

/* Calls `real` with the job's own `stream`, and returns its result. */
CUresult kt_replay(kt_request *request, PFN_cuGraphLaunch_v10000 real, CUgraphExec handle,
                   CUstream stream);

#endif
