#include "driver.h"

#include <dlfcn.h>
#include <link.h>

#include "analyze/memory.h"
#include "output/units.h"

#define LIBRARY "libcuda.so.1"
#define NEWER_DRIVER "install NVIDIA's driver 525 or later; with 550 or later, nothing is left out"

enum { OLDEST_CUDA = 12000 };

static const char *remedy_for(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NO_DEVICE:
        return "check CUDA_VISIBLE_DEVICES and nvidia-smi -L; a container or a Slurm job must be "
               "given a GPU";
    case CUDA_ERROR_STUB_LIBRARY:
        return "this is the toolkit's stub, which is only for linking: take its folder out of "
               "LD_LIBRARY_PATH";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return LIBRARY " does not match the kernel's module: reboot after an upgrade, or take "
                       "another copy, such as cuda-compat's, out of the loader's path";
    case CUDA_ERROR_SYSTEM_NOT_READY:
        return "start nvidia-fabricmanager, in the driver's version";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "another process may hold this GPU: choose a free one with CUDA_VISIBLE_DEVICES";
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
        return "kerntape's kernels are PTX: unset CUDA_DISABLE_PTX_JIT, and install the driver's "
               "libnvidia-ptxjitcompiler.so.1";
    default:
        return "see whether nvidia-smi and a job without kerntape work, and look for Xid errors "
               "in dmesg";
    }
}

bool kt_test_driver_obeyed(const kt_test_driver *driver, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    if (driver->call.error_name(result, &name) != CUDA_SUCCESS || !name)
        name = "an error";
    kt_diagnose(driver->checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM, remedy_for(result),
                "%s gave %s (%d)", driver->checkup->doing, name, result);
    return false;
}

/* Returns the first symbol that is missing, or NULL. */
static const char *find_calls(kt_test_driver *driver, void *library)
{
    const char *missing = NULL;
#define FIND(ours, theirs, suffix, version)                                \
    driver->name.ours = #theirs;                                           \
    if (!(driver->call.ours = dlsym(library, #theirs suffix)) && !missing) \
        missing = #theirs suffix;
    KT_TEST_CALLS(FIND)
    return missing;
}

/* `path` ends in the driver's release. */
static bool is_usable(kt_test_driver *driver, void *library, const char *path)
{
    kt_checkup *checkup = driver->checkup;
    const char *missing = find_calls(driver, library);
    int version = 0;
    if (driver->call.version && driver->call.error_name) {
        if (!KT_CALL(driver, version, &version))
            return false;
        checkup->vitals.cuda_version = version;
    }
    int major = version / 1000, minor = version % 1000 / 10;
    if (version && version < OLDEST_CUDA)
        kt_diagnose(checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM, NEWER_DRIVER,
                    "%s is for CUDA %d.%d, and recording needs 12.0", path, major, minor);
    else if (missing)
        kt_diagnose(checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM, NEWER_DRIVER, "%s lacks %s", path,
                    missing);
    else
        kt_diagnose(checkup, KT_CHECK_DRIVER, KT_GRADE_OK, NULL, "CUDA %d.%d, from %s", major,
                    minor, path);
    return kt_checkup_worst(checkup, KT_CHECK_DRIVER) == KT_GRADE_OK;
}

static bool load(kt_test_driver *driver)
{
    KT_SET_TEXT(driver->checkup->doing, "the loading of " LIBRARY);
    /* Global, as in a job that links it: other preloads look for it there. */
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) {
        kt_diagnose(driver->checkup, KT_CHECK_DRIVER, KT_GRADE_PROBLEM,
                    "run this where the job will run; install NVIDIA's driver, give the container "
                    "a GPU, or add the driver's folder to LD_LIBRARY_PATH",
                    "there is no driver: %s", dlerror());
        return false;
    }
    char *path = lrealpath(map->l_name);
    bool usable = is_usable(driver, library, path);
    free(path);
    return usable;
}

bool kt_test_driver_open(kt_test_driver *driver, kt_checkup *checkup)
{
    *driver = (kt_test_driver){.checkup = checkup};
    char *name = checkup->vitals.device;
    int count, major, minor;
    CUcontext context;
    if (!load(driver) || !KT_CALL(driver, init, 0) || !KT_CALL(driver, count, &count) ||
        !KT_CALL(driver, device, &driver->device, 0) ||
        !KT_CALL(driver, name, name, sizeof checkup->vitals.device - 1, driver->device) ||
        !KT_CALL(driver, attribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                 driver->device) ||
        !KT_CALL(driver, attribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                 driver->device) ||
        !KT_CALL(driver, retain, &context, driver->device) || !KT_CALL(driver, enter, context))
        return false;
    kt_diagnose(checkup, KT_CHECK_DEVICE, KT_GRADE_OK, NULL,
                "%s, of compute capability %d.%d; %s %s", name, major, minor,
                count > 1 ? "the first of" : "there is", kt_count_of(count, "GPU", "GPUs").text);
    return true;
}
