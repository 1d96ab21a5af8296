/* CUDA's variables as a tape gives them, read as the recorder read them in the job. */
#ifndef KT_ANALYZE_SETTINGS_H
#define KT_ANALYZE_SETTINGS_H

#include <kerntape/reader.h>

/* The value of any variable on the tape; empty if it is not there. */
const char *kt_tape_setting(const kerntape_tape *tape, const char *name);

/* CUDA_LAUNCH_BLOCKING: each launch waits for its kernel. */
bool kt_launches_block(const kerntape_tape *tape);

/* CUDA_DEVICE_MAX_CONNECTIONS: all streams share one queue. */
bool kt_has_one_connection(const kerntape_tape *tape);

/* CUDA_SCALE_LAUNCH_QUEUES: how many times its usual length a queue has. */
double kt_queue_scale(const kerntape_tape *tape);

#endif
