/* The driver as the self-test uses it: opened at run time, with every failure put into words. */
#ifndef KT_TOOLS_DOCTOR_DRIVER_H
#define KT_TOOLS_DOCTOR_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "checkup.h"

/* X(our name, the driver's name, its symbol's suffix, the version of its signature) */
#define KT_TEST_CALLS(X)                                   \
    X(error_name, cuGetErrorName, "", 6000)                \
    X(version, cuDriverGetVersion, "", 2020)               \
    X(init, cuInit, "", 2000)                              \
    X(count, cuDeviceGetCount, "", 2000)                   \
    X(device, cuDeviceGet, "", 2000)                       \
    X(name, cuDeviceGetName, "", 2000)                     \
    X(attribute, cuDeviceGetAttribute, "", 2000)           \
    X(retain, cuDevicePrimaryCtxRetain, "", 7000)          \
    X(release, cuDevicePrimaryCtxRelease, "_v2", 11000)    \
    X(enter, cuCtxSetCurrent, "", 4000)                    \
    X(load, cuModuleLoadData, "", 2000)                    \
    X(function, cuModuleGetFunction, "", 2000)             \
    X(stream, cuStreamCreate, "", 2000)                    \
    X(wait, cuStreamSynchronize, "", 2000)                 \
    X(launch, cuLaunchKernel, "", 4000)                    \
    X(resolve, cuGetProcAddress, "_v2", 12000)             \
    X(begin_capture, cuStreamBeginCapture, "_v2", 10010)   \
    X(end_capture, cuStreamEndCapture, "", 10000)          \
    X(instantiate, cuGraphInstantiateWithFlags, "", 11040) \
    X(replay, cuGraphLaunch, "", 10000)

#define KT_TEST_CALL_FIELD(ours, theirs, suffix, version) PFN_##theirs##_v##version ours;
#define KT_TEST_CALL_NAME(ours, theirs, suffix, version) const char *ours;
typedef struct kt_test_driver {
    kt_checkup *checkup;
    struct {
        KT_TEST_CALLS(KT_TEST_CALL_FIELD)
    } call;
    struct {
        KT_TEST_CALLS(KT_TEST_CALL_NAME)
    } name;
    CUdevice device;
} kt_test_driver;

/* Makes the first device's context current. False after diagnosing why it cannot. */
bool kt_test_driver_open(kt_test_driver *driver, kt_checkup *checkup);

/* Diagnoses a failure of what the checkup says that we are doing. */
bool kt_test_driver_obeyed(const kt_test_driver *driver, CUresult result);

#define KT_CALL(driver, function, ...)                               \
    (KT_SET_TEXT((driver)->checkup->doing, (driver)->name.function), \
     kt_test_driver_obeyed(driver, (driver)->call.function(__VA_ARGS__)))

#endif
