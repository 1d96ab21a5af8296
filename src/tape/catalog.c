#include "tape/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "tape/hash.h"
#include "tape/values.h"

/* The recorder caps its kernels and stacks far below the first. It does not cap the names of
 * threads or the kinds of NCCL call, but each takes some bytes of the file, which the second
 * allows for. So only a tape that was made to unpack into gigabytes passes them. */
enum { FREE_BYTES = 256 << 20, BYTES_PER_BYTE_READ = 256 };
enum { MOST_SETTINGS = 1024 };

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
    .process_start_ns = KERNTAPE_UNKNOWN,
    .init_start_ns = KERNTAPE_UNKNOWN,
    .init_ns = KERNTAPE_UNKNOWN,
    .slow_ns = KERNTAPE_UNKNOWN,
    .job = "",
    .restart = KERNTAPE_UNKNOWN,
    .recording_start_ns = KERNTAPE_UNKNOWN,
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
        kerntape_location location;
        kerntape_nccl nccl;
    };
    char key[];
} item;

static void refuse(kt_catalog *catalog, const char *excess)
{
    catalog->failed = true;
    catalog->excess = excess;
}

static item *find_or_add(kt_catalog *catalog, const void *key, size_t key_bytes, bool *added)
{
    item *found;
    *added = false;
    HASH_FIND(hh, catalog->items, key, (unsigned)key_bytes, found);
    if (found)
        return found;
    size_t bytes = sizeof *found + key_bytes + 1;
    if ((catalog->bytes += bytes) > FREE_BYTES + BYTES_PER_BYTE_READ * catalog->tape.bytes_read) {
        refuse(catalog, "its names unpack to over 256 MiB, and 256 times its size");
        return NULL;
    }
    found = calloc(1, bytes);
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

const kerntape_nccl *kt_catalog_nccl(kt_catalog *catalog, const kt_site_row *row)
{
    const kerntape_nccl nccl = {row->communicator,
                                row->parent,
                                kt_amount_less_one(row->rank),
                                kt_amount_less_one(row->size),
                                kt_amount_less_one(row->peer),
                                kt_catalog_text(catalog, row->type),
                                kt_catalog_text(catalog, row->reduction)};
    char key[1 + sizeof nccl] = {0};
    memcpy(key + 1, &nccl, sizeof nccl);
    bool added;
    item *found = find_or_add(catalog, key, sizeof key, &added);
    if (added)
        found->nccl = nccl;
    return found ? &found->nccl : NULL;
}

const kerntape_location *kt_catalog_location(const kt_catalog *catalog, uint64_t id)
{
    if (!id)
        return NULL;
    char key[sizeof(thing_key)];
    memcpy(key, &(thing_key){.type = KT_BLOCK_LOCATION, .numbers = {id}}, sizeof key);
    item *found;
    HASH_FIND(hh, catalog->items, key, sizeof key, found);
    return found ? &found->location : NULL;
}

static void add_location(kt_catalog *catalog, uint64_t id, const kt_location_row *row)
{
    /* It is looked up first, so that no location can be its own caller. */
    const kerntape_location *caller = kt_catalog_location(catalog, id - (uint64_t)row->caller_step);
    const thing_key key = {.type = KT_BLOCK_LOCATION, .numbers = {id}};
    bool added = false;
    item *found = catalog->location_count < KT_MAX_LOCATIONS
                      ? find_or_add(catalog, &key, sizeof key, &added)
                      : NULL;
    if (!added)
        return;
    catalog->location_count++;
    found->location = (kerntape_location){
        .caller = caller,
        .module = kt_catalog_text(catalog, row->module),
        .build_id = kt_catalog_text(catalog, row->build_id),
        .offset = row->offset,
        .file = kt_catalog_text(catalog, row->file),
        .function = kt_catalog_text(catalog, row->function),
        .line = kt_amount_less_one(row->line),
    };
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
    if (catalog->tape.device_count == KT_MOST_DEVICES) {
        refuse(catalog, "it has more than 1024 devices");
        return;
    }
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
    if (catalog->tape.setting_count == MOST_SETTINGS) {
        refuse(catalog, "it has more than 1024 settings");
        return;
    }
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
    tape->recording_start_ns = (int64_t)row->start_ns;
    tape->slow_ns = kt_amount_unless_zero(row->slow_ns);
    tape->has_cpu_clock = row->has_cpu_clock != 0;
    tape->job = kt_catalog_text(catalog, row->job);
    tape->restart = kt_amount_less_one(row->restart);
    tape->heartbeat_ns = kt_amount(row->heartbeat_ns);
    tape->has_progress = row->has_progress != 0;
    /* Start-up belongs to detail that begins with it. */
    tape->start_ns = (int64_t)(catalog->detail_start_ns ? catalog->detail_start_ns : row->start_ns);
    if (catalog->detail_start_ns)
        return;
    tape->process_start_ns = kt_amount_unless_zero(row->process_start_ns);
    tape->init_start_ns = kt_amount_unless_zero(row->init_start_ns);
    tape->init_ns = kt_amount_unless_zero(row->init_ns);
}

void kt_catalog_describe(kt_catalog *catalog, kt_decoder *decoder)
{
    KT_EACH_ROW (decoder, KT_BLOCK_PROCESS, kt_process_row, row)
        set_process(catalog, &row);
    KT_EACH_ROW (decoder, KT_BLOCK_DEVICE, kt_device_row, row)
        add_device(catalog, &row);
    KT_EACH_ROW (decoder, KT_BLOCK_SETTING, kt_setting_row, row)
        add_setting(catalog, &row);
    uint64_t id = 0;
    KT_EACH_ROW (decoder, KT_BLOCK_LOCATION, kt_location_row, row)
        add_location(catalog, id += (uint64_t)row.id_step, &row);
}
