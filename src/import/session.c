#include "import/session.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

enum { MOST_NAMES = 1 << 20, MOST_NAME_BYTES = 256 << 20 };

typedef struct kt_known_name {
    kerntape_kernel kernel;
    UT_hash_handle hh;
    char text[];
} known_name;

void kt_import_init(kt_import *import, const char *path, const kt_import_sink *sink)
{
    *import = (kt_import){.path = path, .sink = sink, .process.tape = kt_unknown_tape};
    kerntape_tape *tape = &import->process.tape;
    tape->frames = 1;
    tape->closed = true;
    tape->devices = (const kerntape_device *const *)import->devices;
}

char *kt_import_finish(kt_import *import)
{
    kt_import_end_process(import);
    KT_HASH_FREE(import->names, free);
    for (size_t i = 0; i < KT_MOST_DEVICES; i++)
        free(import->devices[i]);
    return import->error;
}

bool kt_import_fail(kt_import *import, const char *format, ...)
{
    if (import->stopped)
        return false;
    va_list arguments;
    va_start(arguments, format);
    char *cause = xvasprintf(format, arguments);
    va_end(arguments);
    import->error = import->line
                        ? xasprintf("%s: line %" PRId64 ": %s", import->path, import->line, cause)
                        : xasprintf("%s: %s", import->path, cause);
    free(cause);
    import->stopped = true;
    return false;
}

void kt_import_lacks_library(kt_import *import, const char *format, const char *packages)
{
    kt_import_fail(
        import, "not a kerntape tape, and this build cannot read %s; install %s, and build again",
        format, packages);
}

kerntape_kernel *kt_import_name(kt_import *import, const char *name)
{
    size_t length = strlen(name);
    known_name *known;
    HASH_FIND(hh, import->names, name, (unsigned)length, known);
    if (known)
        return &known->kernel;
    size_t count = HASH_COUNT(import->names);
    if (length > KT_MAX_TEXT_BYTES) {
        kt_import_fail(import, "a name is longer than %d bytes", KT_MAX_TEXT_BYTES);
        return kt_import_name(import, "");
    }
    if (length && (count >= MOST_NAMES || import->name_bytes > MOST_NAME_BYTES)) {
        kt_import_fail(import, "more than %d different names, or %d MiB of them", MOST_NAMES,
                       MOST_NAME_BYTES >> 20);
        return kt_import_name(import, "");
    }
    known = xmalloc(sizeof *known + length + 1);
    memcpy(known->text, name, length + 1);
    known->kernel = (kerntape_kernel){count, known->text, KERNTAPE_UNKNOWN, KERNTAPE_UNKNOWN};
    HASH_ADD_KEYPTR(hh, import->names, known->text, (unsigned)length, known);
    import->name_bytes += length;
    return &known->kernel;
}

kerntape_device *kt_import_device(kt_import *import, int64_t ordinal, const char *name)
{
    size_t *count = &import->process.tape.device_count;
    for (size_t i = 0; i < *count; i++)
        if (import->devices[i]->ordinal == ordinal)
            return import->devices[i];
    if (*count == KT_MOST_DEVICES) {
        kt_import_fail(import, "more than %d devices", KT_MOST_DEVICES);
        return import->devices[0];
    }
    kerntape_device *device = import->devices[*count] =
        XRESIZEVEC(kerntape_device, import->devices[*count], 1);
    ++*count;
    *device = (kerntape_device){
        .ordinal = ordinal,
        .name = kt_import_name(import, name)->name,
        .uuid = "",
        .mig_uuid = "",
        .pci_bus_id = "",
        .sm_count = KERNTAPE_UNKNOWN,
        .compute_major = KERNTAPE_UNKNOWN,
        .compute_minor = KERNTAPE_UNKNOWN,
        .bracket = "",
        .idle_bias_ns = KERNTAPE_UNKNOWN,
        .backlog_bias_ns = KERNTAPE_UNKNOWN,
        .graph_bias_ns = KERNTAPE_UNKNOWN,
        .bias_error_ns = KERNTAPE_UNKNOWN,
    };
    return device;
}

kerntape_memory kt_import_memory(const char *text)
{
    for (kerntape_memory kind = KERNTAPE_MEMORY_DEVICE; kind <= KERNTAPE_MEMORY_ARRAY; kind++)
        if (strncasecmp(text, kerntape_memory_name(kind), strlen(kerntape_memory_name(kind))) == 0)
            return kind;
    return KERNTAPE_MEMORY_UNKNOWN;
}

kerntape_record kt_import_work(kerntape_kind kind, int64_t gpu_ns)
{
    kerntape_record record = kt_record_blank(kind);
    record.result = 0;
    record.gpu_ns = gpu_ns;
    record.weight = gpu_ns >= 0;
    record.timing = gpu_ns >= 0 ? KERNTAPE_TIMED : KERNTAPE_NOT_TIMED;
    return record;
}

static void span(kerntape_tape *tape, int64_t start_ns, int64_t length_ns)
{
    if (start_ns < 0)
        return;
    if (tape->start_ns < 0 || start_ns < tape->start_ns)
        tape->start_ns = start_ns;
    int64_t end_ns = start_ns + (length_ns > 0 ? length_ns : 0);
    tape->end_ns = end_ns > tape->end_ns ? end_ns : tape->end_ns;
}

bool kt_import_put(kt_import *import, kerntape_record *record)
{
    const kt_import_sink *sink = import->sink;
    if (import->stopped)
        return false;
    if (record->host_start_ns < 0)
        record->host_start_ns = record->gpu_start_ns;
    span(&import->process.tape, record->host_start_ns, record->host_ns);
    span(&import->process.tape, record->gpu_start_ns, record->gpu_ns);
    if (!import->begun) {
        const char *refusal = sink->begin(sink->state, &import->process);
        if (refusal) {
            import->line = 0;
            return kt_import_fail(import, "made by %s, %s", kt_origin_name(import->process.origin),
                                  refusal);
        }
        import->begun = true;
    }
    if (record->kind == KERNTAPE_KERNEL || record->kind == KERNTAPE_GRAPH)
        record->launch_id = import->launches++;
    import->stopped = !sink->record(sink->state, record);
    return !import->stopped;
}

void kt_import_end_process(kt_import *import)
{
    if (!import->begun)
        return;
    import->sink->end(import->sink->state, &import->process, !import->stopped);
    kerntape_tape *tape = &import->process.tape;
    tape->start_ns = tape->end_ns = KERNTAPE_UNKNOWN;
    tape->bytes = tape->bytes_read = 0; /* the file counts once */
    import->launches = 0;
    import->begun = false;
}
