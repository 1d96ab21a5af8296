/* Stream capture, and its rules on what else may be called meanwhile. A check that fails also
 * invalidates the captures at stake. Call with the lock held. */
#ifndef SIM_CAPTURE_H
#define SIM_CAPTURE_H

#include "stream.h"

/* What an event holds when it was last recorded in a capture. */
struct sim_capture_point {
    uint64_t capture_id; /* 0 if it was not */
    struct sim_frontier frontier;
};

/* For a call marked BREAKS_CAPTURE. */
CUresult sim_capture_check_unsafe(void);
/* For a call that waits for the whole context. */
CUresult sim_capture_check_context(const struct sim_context *context);
/* For a call that uses the stream. */
CUresult sim_capture_check_work(const struct sim_stream *stream);

/* Invalidates the capture, and returns `result`. */
CUresult sim_capture_break(struct sim_capture *capture, CUresult result);

/* A programmatic kernel gets programmatic edges from the kernels before it. */
void sim_capture_add(struct sim_stream *stream, const struct sim_work *work, bool programmatic);
struct sim_capture_point sim_capture_point_of(struct sim_stream *stream);
/* Makes the stream wait for a point, which draws it into that point's capture. */
CUresult sim_capture_await(struct sim_stream *stream, const struct sim_capture_point *point);
/* The stream is being destroyed. */
void sim_capture_abandon(struct sim_stream *stream);

#endif
