/* Who this process is, for the tape: never its arguments, and only listed variables. */
#ifndef KT_RECORD_IDENTITY_H
#define KT_RECORD_IDENTITY_H

#include "tape/encoder.h"

/* Call once, on the job's thread, after the driver and the options are loaded. */
void kt_identity_read(void);

/* All but start_ns is filled. */
const kt_process_row *kt_identity_process(void);

void kt_identity_add_settings(kt_encoder *encoder);

#endif
