/* How much longer a bracket reads than the kernel in it, measured on the job's own context.
 *
 * Now and then an empty kernel, the probe, is bracketed like any other. What that reads, less what
 * an empty kernel itself lasts, is the bias. It differs by about 0.7 us between a stream that was
 * waiting at the gate and one that had a backlog, so each has its own. What an empty kernel lasts
 * comes from the ruler: a small graph, in which kernels follow each other with almost no gap. */
#ifndef KT_RECORD_CALIBRATION_H
#define KT_RECORD_CALIBRATION_H

#include "record/instruments.h"

typedef enum { KT_IDLE_STREAM, KT_BACKLOGGED_STREAM, KT_STREAM_STATES } kt_stream_state;

enum { KT_PROBES_KEPT = 31 };

typedef struct {
    int32_t ns[KT_PROBES_KEPT];
    uint32_t count;
    int64_t median_ns, spread_ns;
} kt_recent;

typedef struct {
    _Atomic uint64_t *ruler; /* its stamps, until they have been read */

    /* The resolver's own. */
    kt_recent probes[KT_STREAM_STATES];
    kt_recent periods; /* of gated probes that followed each other in a backlog */
    int64_t empty_kernel_ns;
    bool ruled;

    /* For any thread; 0 until known. */
    _Atomic int64_t graph_bias_ns;
    _Atomic int64_t plain_cost_ns, gated_cost_ns; /* the GPU time that a bracket adds */
} kt_calibration;

/* Job's thread, inside kt_driver_enter, before any bracket of the context. */
void kt_calibration_launch_ruler(kt_calibration *calibration, kt_instruments *instruments,
                                 CUstream stream);

/* The rest is the resolver's. This one needs a visit to the context. */
void kt_calibration_read_ruler(kt_calibration *calibration, kt_instruments *instruments);

/* `period_ns` is from the start of the probe before, or 0 if this one did not follow it. */
void kt_calibration_add_probe(kt_calibration *calibration, kt_stream_state state,
                              int64_t bracket_ns, int64_t period_ns);

bool kt_calibration_is_ready(const kt_calibration *calibration);
int64_t kt_calibration_bias_ns(const kt_calibration *calibration, kt_stream_state state);

/* How far the bias may be off, in the same direction for every launch. */
int64_t kt_calibration_error_ns(const kt_calibration *calibration);

#endif
