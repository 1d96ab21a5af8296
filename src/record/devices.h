/* What the tape says of each GPU that the job has used. */
#ifndef KT_RECORD_DEVICES_H
#define KT_RECORD_DEVICES_H

#include "record/driver.h"
#include "tape/schema.h"

enum { KT_MAX_DEVICES = 64 };

/* Job's threads: asks the driver, the first time. */
void kt_devices_meet(CUdevice ordinal);

/* 0 if the driver will not say. */
uint64_t kt_device_attribute(CUdevice ordinal, CUdevice_attribute which);

/* Resolver: the latest calibration of any of its contexts. `marks` is a static string. */
void kt_devices_calibrate(CUdevice ordinal, const char *marks, int64_t idle_bias_ns,
                          int64_t backlog_bias_ns, int64_t graph_bias_ns, int64_t bias_error_ns);

/* Any thread: false if it has not been met. */
bool kt_devices_row(CUdevice ordinal, kt_device_row *row);

#endif
