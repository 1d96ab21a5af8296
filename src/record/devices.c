#include "record/devices.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { UUID_TEXT = sizeof "GPU-01234567-0123-0123-0123-0123456789ab" };

static struct device {
    atomic_bool claimed, ready;
    kt_device_row row;
    _Atomic(const char *) marks;
    _Atomic uint64_t idle_bias_ns, backlog_bias_ns, graph_bias_ns, bias_error_ns; /* +1 */
    char name[128], uuid[UUID_TEXT], mig_uuid[UUID_TEXT], pci_bus_id[32];
} devices[KT_MAX_DEVICES];

/* As nvidia-smi spells it. */
static void spell_uuid(char text[UUID_TEXT], const char *prefix, const CUuuid *uuid)
{
    size_t length = (size_t)snprintf(text, UUID_TEXT, "%s", prefix);
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        length += (size_t)snprintf(text + length, UUID_TEXT - length, "%s%02x", dash ? "-" : "",
                                   (unsigned char)uuid->bytes[i]);
    }
}

uint64_t kt_device_attribute(CUdevice ordinal, CUdevice_attribute which)
{
    int value = 0;
    kt_cuda.device_attribute(&value, which, ordinal);
    return (uint64_t)value;
}

void kt_devices_meet(CUdevice ordinal)
{
    if (ordinal < 0 || ordinal >= KT_MAX_DEVICES ||
        atomic_exchange(&devices[ordinal].claimed, true))
        return;
    struct device *device = &devices[ordinal];
    kt_cuda.device_name(device->name, sizeof device->name - 1, ordinal);
    kt_cuda.device_pci_bus_id(device->pci_bus_id, sizeof device->pci_bus_id - 1, ordinal);
    /* The older call names the card, and the newer one the MIG instance if there is one. */
    CUuuid card, instance;
    if (kt_cuda.device_uuid(&card, ordinal) == CUDA_SUCCESS) {
        spell_uuid(device->uuid, "GPU", &card);
        if (kt_cuda.device_instance_uuid(&instance, ordinal) == CUDA_SUCCESS &&
            memcmp(&card, &instance, sizeof card) != 0)
            spell_uuid(device->mig_uuid, "MIG", &instance);
    }
    device->row = (kt_device_row){
        .ordinal = (uint64_t)ordinal,
        .name = device->name,
        .uuid = device->uuid,
        .mig_uuid = device->mig_uuid,
        .pci_bus_id = device->pci_bus_id,
        .sm_count = kt_device_attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .compute_major = kt_device_attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .compute_minor = kt_device_attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
    };
    device->ready = true;
}

void kt_devices_calibrate(CUdevice ordinal, const char *marks, int64_t idle_bias_ns,
                          int64_t backlog_bias_ns, int64_t graph_bias_ns, int64_t bias_error_ns)
{
    if (ordinal < 0 || ordinal >= KT_MAX_DEVICES)
        return;
    struct device *device = &devices[ordinal];
    device->marks = marks;
    device->idle_bias_ns = kt_plus_one(idle_bias_ns);
    device->backlog_bias_ns = kt_plus_one(backlog_bias_ns);
    device->graph_bias_ns = kt_plus_one(graph_bias_ns);
    device->bias_error_ns = kt_plus_one(bias_error_ns);
}

bool kt_devices_row(CUdevice ordinal, kt_device_row *row)
{
    const struct device *device = &devices[ordinal];
    if (!device->ready)
        return false;
    *row = device->row;
    row->bracket = device->marks;
    row->idle_bias_ns = device->idle_bias_ns;
    row->backlog_bias_ns = device->backlog_bias_ns;
    row->graph_bias_ns = device->graph_bias_ns;
    row->bias_error_ns = device->bias_error_ns;
    return true;
}
