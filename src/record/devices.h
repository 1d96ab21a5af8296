/* What the tape says of each GPU that the job has used. */
#ifndef KT_RECORD_DEVICES_H
#define KT_RECORD_DEVICES_H

#include "record/driver.h"
#include "tape/schema.h"

enum { KT_MAX_DEVICES = 64 };

/* Job's threads: asks the driver, the first time. */
void kt_devices_meet(CUdevice ordinal);

/* Any thread: NULL if it has not been met. */
const kt_device_row *kt_devices_row(CUdevice ordinal);

#endif
