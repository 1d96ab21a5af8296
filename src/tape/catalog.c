#include "tape/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "tape/hash.h"

const kerntape_tape kt_unknown_tape = {
    .host = "",
    .program = "",
    .recorder_version = "",
    .driver_release = "",
    .cuda_version = KERNTAPE_UNKNOWN,
    .format_version = KERNTAPE_UNKNOWN,
    .pid = KERNTAPE_UNKNOWN,
    .rank = KERNTAPE_UNKNOWN,
    .local_rank = KERNTAPE_UNKNOWN,
    .world_size = KERNTAPE_UNKNOWN,
    .start_ns = KERNTAPE_UNKNOWN,
    .end_ns = KERNTAPE_UNKNOWN,
    .clock_error_ns = KERNTAPE_UNKNOWN,
    .cost_ns = KERNTAPE_UNKNOWN,
};

/* One table holds texts and things. A thing's key starts with a 0 byte, which a text lacks. */
typedef struct {
    uint8_t zero;
    uint8_t type;
    uint8_t unused[6];
    const char *name;
    uint64_t numbers[2];
} thing_key;

typedef struct kt_catalog_item {
    UT_hash_handle hh;
    union {
        kerntape_kernel kernel;
        kerntape_device device;
        kerntape_setting setting;
    };
    char key[];
} item;

static item *find_or_add(kt_catalog *catalog, const void *key, size_t key_bytes, bool *added)
{
    item *found;
    *added = false;
    HASH_FIND(hh, catalog->items, key, (unsigned)key_bytes, found);
    if (found)
        return found;
    found = calloc(1, sizeof *found + key_bytes + 1);
    if (found) {
        memcpy(found->key, key, key_bytes);
        HASH_ADD_KEYPTR(hh, catalog->items, found->key, (unsigned)key_bytes, found);
        if (KT_HASH_WAS_ADDED(found)) {
            *added = true;
            return found;
        }
    }
    free(found);
    catalog->failed = true;
    return NULL;
}

void kt_catalog_free(kt_catalog *catalog)
{
    KT_HASH_FREE(catalog->items, free);
    kt_bytes_free(&catalog->devices);
    kt_bytes_free(&catalog->settings);
}

const char *kt_catalog_text(kt_catalog *catalog, const char *text)
{
    bool added;
    const item *found = find_or_add(catalog, text, strlen(text), &added);
    return found ? found->key : "";
}

const kerntape_kernel *kt_catalog_kernel(kt_catalog *catalog, const kt_kernel_row *row)
{
    thing_key key = {.type = KT_BLOCK_KERNEL,
                     .name = kt_catalog_text(catalog, row->name),
                     .numbers = {row->registers, row->static_shared_bytes}};
    bool added;
    item *found = find_or_add(catalog, &key, sizeof key, &added);
    if (added)
        found->kernel = (kerntape_kernel){
            .index = catalog->kernel_count++,
            .name = key.name,
            .registers = kt_less_one(row->registers),
            .static_shared_bytes = kt_less_one(row->static_shared_bytes),
        };
    return found ? &found->kernel : NULL;
}

/* Appends to an array of pointers, and returns its length. */
static size_t enlist(kt_catalog *catalog, kt_bytes *list, const void *thing)
{
    if (!kt_bytes_append(list, &thing, sizeof thing))
        catalog->failed = true;
    return list->size / sizeof thing;
}

static void add_device(kt_catalog *catalog, const kt_device_row *row)
{
    thing_key key = {.type = KT_BLOCK_DEVICE, .numbers = {row->ordinal}};
    bool added;
    item *found = find_or_add(catalog, &key, sizeof key, &added);
    if (!found)
        return;
    found->device = (kerntape_device){
        .ordinal = (int64_t)row->ordinal,
        .name = kt_catalog_text(catalog, row->name),
        .uuid = kt_catalog_text(catalog, row->uuid),
        .mig_uuid = kt_catalog_text(catalog, row->mig_uuid),
        .pci_bus_id = kt_catalog_text(catalog, row->pci_bus_id),
        .sm_count = (int64_t)row->sm_count,
        .compute_major = (int64_t)row->compute_major,
        .compute_minor = (int64_t)row->compute_minor,
        .bracket = kt_catalog_text(catalog, row->bracket),
        .idle_bias_ns = kt_less_one(row->idle_bias_ns),
        .backlog_bias_ns = kt_less_one(row->backlog_bias_ns),
        .graph_bias_ns = kt_less_one(row->graph_bias_ns),
        .bias_error_ns = kt_less_one(row->bias_error_ns),
    };
    if (!added)
        return;
    catalog->tape.device_count = enlist(catalog, &catalog->devices, &found->device);
    catalog->tape.devices = (const void *)catalog->devices.data;
}

static void add_setting(kt_catalog *catalog, const kt_setting_row *row)
{
    thing_key key = {.type = KT_BLOCK_SETTING, .name = kt_catalog_text(catalog, row->name)};
    bool added;
    item *found = find_or_add(catalog, &key, sizeof key, &added);
    if (!added)
        return;
    found->setting = (kerntape_setting){key.name, kt_catalog_text(catalog, row->value)};
    catalog->tape.setting_count = enlist(catalog, &catalog->settings, &found->setting);
    catalog->tape.settings = (const void *)catalog->settings.data;
}

static void set_process(kt_catalog *catalog, const kt_process_row *row)
{
    kerntape_tape *tape = &catalog->tape;
    tape->host = kt_catalog_text(catalog, row->host);
    tape->program = kt_catalog_text(catalog, row->program);
    tape->recorder_version = kt_catalog_text(catalog, row->recorder_version);
    tape->driver_release = kt_catalog_text(catalog, row->driver_release);
    tape->cuda_version = row->cuda_version ? (int64_t)row->cuda_version : KERNTAPE_UNKNOWN;
    tape->pid = (int64_t)row->pid;
    tape->rank = kt_less_one(row->rank);
    tape->local_rank = kt_less_one(row->local_rank);
    tape->world_size = kt_less_one(row->world_size);
    tape->start_ns = (int64_t)row->start_ns;
}

void kt_catalog_describe(kt_catalog *catalog, kt_decoder *decoder)
{
    KT_EACH_ROW (decoder, KT_BLOCK_PROCESS, kt_process_row, row)
        set_process(catalog, &row);
    KT_EACH_ROW (decoder, KT_BLOCK_DEVICE, kt_device_row, row)
        add_device(catalog, &row);
    KT_EACH_ROW (decoder, KT_BLOCK_SETTING, kt_setting_row, row)
        add_setting(catalog, &row);
}
