/* The reference that kerntape is checked against: CUPTI's kernel activity and nothing else.
 *
 * Name it in CUDA_INJECTION64_PATH, and it writes $CUPTI_REFERENCE_DIR/PID.tsv, with lines
 *     name    INDEX  DEMANGLED_NAME
 *     kernel  INDEX  START_NS  END_NS  CORRELATION  GRAPH
 * The benchmark instead starts and stops it itself, and the records are thrown away. */
#include <cupti.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#define EXPORTED __attribute__((visibility("default")))

enum { BUFFER_BYTES = 8 << 20 };

typedef struct {
    UT_hash_handle hh;
    unsigned index;
    char text[];
} known_name;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_name *names;
static FILE *out;
static pid_t owner;

static unsigned name_index(const char *mangled)
{
    known_name *name;
    HASH_FIND_STR(names, mangled, name);
    if (name)
        return name->index;
    size_t bytes = strlen(mangled) + 1;
    name = malloc(sizeof *name + bytes);
    memcpy(name->text, mangled, bytes);
    name->index = HASH_COUNT(names);
    HASH_ADD_STR(names, text, name);
    char *readable = cplus_demangle_v3(mangled, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    fprintf(out, "name\t%u\t%s\n", name->index, readable ? readable : mangled);
    free(readable);
    return name->index;
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t valid_bytes)
{
    (void)context, (void)stream, (void)size;
    pthread_mutex_lock(&lock);
    CUpti_Activity *record = NULL;
    while (out && cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
        /* Later versions of the record only add fields. */
        const CUpti_ActivityKernel9 *kernel = (const void *)record;
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            continue;
        unsigned index = name_index(kernel->name);
        fprintf(out, "kernel\t%u\t%lu\t%lu\t%u\t%u\n", index, kernel->start, kernel->end,
                kernel->correlationId, kernel->graphId);
    }
    if (out)
        fflush(out);
    pthread_mutex_unlock(&lock);
    free(buffer);
}

static void flush_at_exit(void)
{
    if (getpid() == owner)
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

EXPORTED int cupti_reference_start(void)
{
    return cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) == CUPTI_SUCCESS &&
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
}

EXPORTED void cupti_reference_stop(void)
{
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

/* So that the next client of CUPTI is not handed our buffers. */
EXPORTED void cupti_reference_flush(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

EXPORTED int InitializeInjection(void)
{
    const char *folder = getenv("CUPTI_REFERENCE_DIR");
    owner = getpid();
    if (folder) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%d.tsv", folder, owner);
        out = fopen(path, "w");
    }
    atexit(flush_at_exit);
    return cupti_reference_start();
}
