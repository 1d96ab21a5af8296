#include "record/devices.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { UUID_TEXT = sizeof "GPU-01234567-0123-0123-0123-0123456789ab" };

static struct device {
    atomic_bool claimed, ready;
    kt_device_row row;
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

static uint64_t attribute(CUdevice ordinal, CUdevice_attribute which)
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
        .sm_count = attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .compute_major = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .compute_minor = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
    };
    device->ready = true;
}

const kt_device_row *kt_devices_row(CUdevice ordinal)
{
    bool met = ordinal >= 0 && ordinal < KT_MAX_DEVICES && devices[ordinal].ready;
    return met ? &devices[ordinal].row : NULL;
}
