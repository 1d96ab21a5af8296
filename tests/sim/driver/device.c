#include "device.h"

#include "settings.h"

#include <stdio.h>
#include <string.h>

#define FIRST_PCI_BUS 0x10
#define SM_GRANULE 8

static int sm_count(void)
{
    return sim_settings.mig ? 16 : 132;
}

CUresult sim_device_check(CUdevice device)
{
    return device >= 0 && device < sim_settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

bool sim_device_is_hopper_or_later(void)
{
    return sim_settings.compute_capability >= 90;
}

static CUresult check_query(const void *answer, CUdevice device)
{
    return answer ? sim_device_check(device) : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_device_get(CUdevice *device, int ordinal)
{
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult sim_device_count(int *count)
{
    TRY(check_query(count, 0));
    *count = (int)sim_settings.devices;
    return CUDA_SUCCESS;
}

CUresult sim_device_name(char *name, int size, CUdevice device)
{
    TRY(check_query(size > 0 ? name : NULL, device));
    snprintf(name, (size_t)size, "kerntape simulator%s", sim_settings.mig ? " MIG 1g.10gb" : "");
    return CUDA_SUCCESS;
}

CUresult sim_device_board_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(check_query(uuid, device));
    *uuid = (CUuuid){"kerntape-sim"};
    uuid->bytes[15] = (char)device;
    return CUDA_SUCCESS;
}

CUresult sim_device_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(sim_device_board_uuid(uuid, device));
    uuid->bytes[14] = (char)sim_settings.mig;
    return CUDA_SUCCESS;
}

CUresult sim_device_pci_id(char *text, int size, CUdevice device)
{
    TRY(check_query(size > 0 ? text : NULL, device));
    snprintf(text, (size_t)size, "0000:%02X:00.0", FIRST_PCI_BUS + device);
    return CUDA_SUCCESS;
}

CUresult sim_device_memory(size_t *bytes, CUdevice device)
{
    TRY(check_query(bytes, device));
    *bytes = SIM_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult sim_device_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(check_query(value, device));
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] =
            (int)(sim_settings.compute_capability / 10),
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] =
            (int)(sim_settings.compute_capability % 10),
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = sm_count(),
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = FIRST_PCI_BUS + device,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = SIM_MAX_BLOCK_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = SIM_MAX_BLOCK_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = SIM_MAX_BLOCK_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = SIM_MAX_BLOCK_Z,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = SIM_MAX_GRID_YZ,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = SIM_MAX_GRID_YZ,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = SIM_DEFAULT_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SIM_MAX_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
        [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
        [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH] = sim_device_is_hopper_or_later(),
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

static CUdevResource sm_resource(unsigned count)
{
    return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_SM, .sm.smCount = count};
}

CUresult sim_device_resource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    TRY(check_query(type == CU_DEV_RESOURCE_TYPE_SM ? resource : NULL, device));
    *resource = sm_resource((unsigned)sm_count());
    return CUDA_SUCCESS;
}

CUresult sim_resource_split(CUdevResource *groups, unsigned *group_count,
                            const CUdevResource *whole, CUdevResource *remainder, unsigned flags,
                            unsigned least_sms)
{
    (void)flags;
    if (!group_count || !whole || least_sms > whole->sm.smCount)
        return CUDA_ERROR_INVALID_VALUE;
    unsigned total = whole->sm.smCount;
    unsigned each = least_sms ? (least_sms + SM_GRANULE - 1) / SM_GRANULE * SM_GRANULE : SM_GRANULE;
    if (!groups || *group_count > total / each)
        *group_count = total / each;
    for (unsigned i = 0; groups && i < *group_count; i++)
        groups[i] = sm_resource(each);
    if (remainder)
        *remainder = sm_resource(total - *group_count * each);
    return CUDA_SUCCESS;
}

CUresult sim_resource_describe(CUdevResourceDesc *description, CUdevResource *resources,
                               unsigned count)
{
    /* Kernels take no SMs here, so a description has nothing to hold. */
    static char any_description;
    if (!description || !resources || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    *description = (CUdevResourceDesc)&any_description;
    return CUDA_SUCCESS;
}
