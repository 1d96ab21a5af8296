#include "import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "import/formats.h"
#include "tape/marker.h"

enum { HEAD_BYTES = 1 << 16, PEEKED_BYTES = 256 };

#define SQLITE_START "SQLite format 3"

/* Files that only their own programs can read. */
static const struct {
    const char *start, *advice;
} closed_formats[] = {
    {"NVIDIA Tegra Profiler Report",
     "a report of Nsight Systems, which only nsys reads; convert it: nsys export --type sqlite "
     "REPORT"},
    {"NVR", "a report of Nsight Compute, which only ncu reads; convert it: ncu --import REPORT "
            "--csv --page raw --print-units base > report.csv"},
    {"PK\3\4", "a workbook or a zip archive; save the sheet as CSV, or unpack the archive"},
};

static bool starts_with(const char *head, size_t bytes, const char *start)
{
    return bytes >= strlen(start) && memcmp(head, start, strlen(start)) == 0;
}

static const char *advice_on(const char *head, size_t bytes)
{
    /* A program's own output, before a table, may start with the same letters. */
    bool binary = memchr(head, '\0', bytes) != NULL;
    for (size_t i = 0; i < ARRAY_SIZE(closed_formats); i++)
        if (starts_with(head, bytes, closed_formats[i].start) &&
            (binary || strlen(closed_formats[i].start) > strlen("NVR")))
            return closed_formats[i].advice;
    return NULL;
}

bool kt_import_is_piped(const char *path)
{
    /* A named pipe is left out, since opening it again would wait for another writer. */
    struct statfs system;
    int copy[2];
    if (statfs(path, &system) || system.f_type != PIPEFS_MAGIC || pipe2(copy, O_CLOEXEC))
        return false;
    char head[PEEKED_BYTES];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : tee(file, copy[1], sizeof head, 0);
    got = got > 0 ? read(copy[0], head, sizeof head) : 0;
    if (file >= 0)
        close(file);
    close(copy[0]);
    close(copy[1]);
    size_t bytes = got > 0 ? (size_t)got : 0;
    if (memcmp(head, KT_MARKER_TAG, bytes < KT_MARKER_TAG_BYTES ? bytes : KT_MARKER_TAG_BYTES) == 0)
        return false;
    /* A tape that has lost its start is binary too, but none of these. */
    const char *starts[] = {"\x1f\x8b", "\xff\xfe", "\xfe\xff", SQLITE_START};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (starts_with(head, bytes, starts[i]))
            return true;
    for (size_t i = 0; i < bytes; i++)
        if ((unsigned char)head[i] < '\b')
            return advice_on(head, bytes) != NULL;
    return true;
}

/* A job's own output, before a table, may start with a bracket as well. */
static bool is_trace(const char *head)
{
    head += strspn(head, " \t\r\n");
    if (*head == '[')
        return head[1 + strspn(head + 1, " \t\r\n")] == '{' && strstr(head, "\"ph\"");
    return *head == '{' && (strstr(head, "\"traceEvents\"") || strstr(head, "\"schemaVersion\""));
}

static void read_text(kt_import *import, kt_text *text)
{
    size_t bytes = kt_text_ahead(text, HEAD_BYTES);
    const char *head = text->at, *advice = advice_on(head, bytes);
    if (advice)
        kt_import_fail(import, "%s", advice);
    else if (starts_with(head, bytes, SQLITE_START) && (text->packed || import->process.piped))
        kt_import_fail(import, "a database is read only from a file of its own; %s it first",
                       text->packed ? "gunzip" : "save");
    else if (starts_with(head, bytes, SQLITE_START))
        kt_read_nsys_sqlite(import);
    else if (memchr(head, '\0', bytes < PEEKED_BYTES ? bytes : PEEKED_BYTES))
        kt_import_fail(import, KT_NOT_RECOGNISED "; if it holds a packed tape, unpack that first");
    else if (is_trace(head))
        kt_read_torch_trace(import, text);
    else if (import->sink->checks_first && !import->process.piped)
        import->wants_check = true;
    else
        kt_read_tables(import, text);
}

static const char *accept_any(void *state, const kt_imported *process)
{
    (void)state, (void)process;
    return NULL;
}

static bool note_start(void *state, const kerntape_record *record)
{
    int64_t *start_ns = state;
    if (record->host_start_ns >= 0 && record->host_start_ns < *start_ns)
        *start_ns = record->host_start_ns;
    return true;
}

static void ignore_end(void *state, const kt_imported *process, bool whole)
{
    (void)state, (void)process, (void)whole;
}

static char *read_through(const char *path, int64_t *start_ns)
{
    *start_ns = INT64_MAX;
    return kt_import_read(path,
                          &(kt_import_sink){start_ns, accept_any, note_start, ignore_end, false});
}

int64_t kt_import_start_ns(const char *path)
{
    if (kt_import_is_piped(path))
        return INT64_MAX;
    int64_t start_ns;
    char *error = read_through(path, &start_ns);
    start_ns = error ? INT64_MAX : start_ns;
    free(error);
    return start_ns;
}

char *kt_import_read(const char *path, const kt_import_sink *sink)
{
    kt_import import;
    kt_import_init(&import, path, sink);
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status)) {
        kt_import_fail(&import, "%s", strerror(errno));
        if (file >= 0)
            close(file);
        return kt_import_finish(&import);
    }
    import.process.piped = !S_ISREG(status.st_mode);
    import.process.tape.bytes = import.process.piped ? 0 : (uint64_t)status.st_size;
    kt_text text;
    kt_text_open(&text, &import, file);
    read_text(&import, &text);
    kt_text_close(&text);
    char *error = kt_import_finish(&import);
    if (error || !import.wants_check)
        return error;
    kt_import_sink second = *sink;
    second.checks_first = false;
    int64_t start_ns;
    error = read_through(path, &start_ns);
    return error ? error : kt_import_read(path, &second);
}
