/* The thread that empties the lanes into the tape. It never calls CUDA, so nothing that hangs in
 * the driver holds a record back. A round that was asked for ends with a frame on the tape. */
#ifndef KT_RECORD_WRITER_H
#define KT_RECORD_WRITER_H

#include "record/worker.h"

extern kt_worker kt_writer;

/* Before the thread starts. False without memory. */
bool kt_writer_prepare(int64_t start_ns);

/* At the first launch. With `settings_changed`, the next round gives up the tape, reads the
 * settings again and begins another. Until this call, a tape that fails does not stop the recorder.
 */
void kt_writer_confirm(bool settings_changed);

/* False once the tape takes no more records. */
bool kt_writer_is_writing(void);

/* Makes the next round the last, and its frame the closing one. */
void kt_writer_close_next(void);

#endif
