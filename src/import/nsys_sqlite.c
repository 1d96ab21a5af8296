/* The SQLite export of nsys. The file is not trusted: it is opened read-only, only plain tables are
 * read, each once from end to end, and none of its own views, triggers or expressions is run. */
#include "import/formats.h"

#ifdef KT_HAVE_SQLITE
#include <sqlite3.h>

#include "import/events.h"

enum { MOST_VALUE_BYTES = 16 << 20, ID_BITS = 24, CACHED_STRINGS = 1 << 12 };
enum { MOST_SEARCH_STEPS = 1 << 26 }; /* through a table of names that has no index */
/* Each row may name the same huge string, which is then read again. */
enum { MOST_LONG_STRING_BYTES = 1 << 30 };
enum { NVTX_MARK = 34, NVTX_PUSH_POP = 59, NVTX_START_END = 60 };

#define ID_MASK ((INT64_C(1) << ID_BITS) - 1)

typedef struct {
    kt_import *import;
    sqlite3 *database;
    sqlite3_stmt *strings, *row;
    const char *table;
    uint64_t rows, long_string_bytes;
    kt_events events;
    struct {
        int64_t id;
        kerntape_kernel *named;
    } cache[CACHED_STRINGS];
} report;

static bool fail(report *from)
{
    if (sqlite3_errcode(from->database) == SQLITE_TOOBIG)
        return kt_import_fail(from->import, "a value is longer than %d MiB",
                              MOST_VALUE_BYTES >> 20);
    return kt_import_fail(from->import, "cannot read this database: %s",
                          sqlite3_errmsg(from->database));
}

static bool has_column(report *from, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(from->database, "main", table, column, NULL, NULL, NULL,
                                         NULL, NULL) == SQLITE_OK;
}

/* A generated column is an expression of the file's, and may take any time. */
static bool is_plain(report *from, const char *table)
{
    sqlite3_stmt *columns = NULL;
    char *query = xasprintf("PRAGMA table_xinfo(%s)", table);
    bool plain = sqlite3_prepare_v2(from->database, query, -1, &columns, NULL) == SQLITE_OK;
    while (plain && sqlite3_step(columns) == SQLITE_ROW)
        plain = !sqlite3_column_int(columns, 6);
    sqlite3_finalize(columns);
    free(query);
    return plain || kt_import_fail(from->import, "%s is not a plain table", table);
}

/* Releases differ in their tables and columns, so a missing table has no rows, and a missing column
 * is NULL, unless it is among the first `needed`. `columns` are separated by spaces. */
static void read_table(report *from, const char *table, size_t needed, const char *columns,
                       void (*take)(report *from))
{
    if (from->import->stopped || !has_column(from, table, NULL) || !is_plain(from, table))
        return;
    char *names = xstrdup(columns), *query = xstrdup("SELECT"), *rest = names;
    size_t index = 0;
    for (const char *name; (name = strsep(&rest, " ")); index++) {
        bool there = has_column(from, table, name);
        if (!there && index < needed)
            kt_import_fail(from->import, "%s has no column %s", table, name);
        query = reconcat(query, query, index ? ", " : " ", there ? "[" : "", there ? name : "NULL",
                         there ? "]" : "", NULL);
    }
    query = reconcat(query, query, " FROM ", table, " NOT INDEXED", NULL);
    from->table = table;
    int outcome = sqlite3_prepare_v2(from->database, query, -1, &from->row, NULL);
    while (from->row && !from->import->stopped && (outcome = sqlite3_step(from->row)) == SQLITE_ROW)
        /* Pages that point to one another again and again make rows without end. */
        if (++from->rows > from->import->process.tape.bytes)
            kt_import_fail(from->import, "this database is damaged: it has more rows than bytes");
        else
            take(from);
    if (outcome != SQLITE_DONE)
        fail(from);
    sqlite3_finalize(from->row);
    free(names);
    free(query);
}

static bool is_null(const report *from, int column)
{
    return sqlite3_column_type(from->row, column) == SQLITE_NULL;
}

/* KERNTAPE_UNKNOWN for NULL, and for anything else that is no amount. */
static int64_t amount(const report *from, int column)
{
    bool whole = sqlite3_column_type(from->row, column) == SQLITE_INTEGER;
    int64_t value = sqlite3_column_int64(from->row, column);
    return whole && value >= 0 && value <= KT_MOST_AMOUNT ? value : KERNTAPE_UNKNOWN;
}

static const char *text_in(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

/* It lasts until the next call. */
static const char *string_of(report *from, int column)
{
    sqlite3_reset(from->strings);
    sqlite3_bind_int64(from->strings, 1, sqlite3_column_int64(from->row, column));
    int outcome = is_null(from, column) ? SQLITE_DONE : sqlite3_step(from->strings);
    if (sqlite3_stmt_status(from->strings, SQLITE_STMTSTATUS_FULLSCAN_STEP, 0) > MOST_SEARCH_STEPS)
        kt_import_fail(from->import, "StringIds lacks its primary key; export it again");
    int bytes = outcome == SQLITE_ROW ? sqlite3_column_bytes(from->strings, 0) : 0;
    if (bytes > KT_MAX_TEXT_BYTES &&
        (from->long_string_bytes += (uint64_t)bytes) > MOST_LONG_STRING_BYTES)
        kt_import_fail(from->import, "its labels of over %d bytes come to more than 1 GiB",
                       KT_MAX_TEXT_BYTES);
    if (outcome == SQLITE_ROW)
        return text_in(from->strings, 0);
    if (outcome == SQLITE_DONE)
        kt_import_fail(from->import, "a row of %s has a name that StringIds lacks", from->table);
    fail(from);
    return "";
}

static kerntape_kernel *name_of(report *from, int column)
{
    int64_t id = sqlite3_column_int64(from->row, column);
    size_t slot = (uint64_t)id % CACHED_STRINGS;
    if (!from->cache[slot].named || from->cache[slot].id != id) {
        from->cache[slot].id = id;
        from->cache[slot].named = kt_import_name(from->import, string_of(from, column));
    }
    return from->cache[slot].named;
}

/* Every table of events is asked for its start and its end first. */
static int64_t start_ns(report *from)
{
    int64_t start = sqlite3_column_int64(from->row, 0);
    if (sqlite3_column_type(from->row, 0) == SQLITE_INTEGER && start <= KT_MOST_AMOUNT / 2 &&
        start >= -KT_MOST_AMOUNT / 2)
        return start;
    kt_import_fail(from->import, "a row of %s has no valid start", from->table);
    return 0;
}

static int64_t length_ns(report *from)
{
    int64_t start = start_ns(from), end = sqlite3_column_int64(from->row, 1);
    if (sqlite3_column_type(from->row, 1) == SQLITE_INTEGER && end >= start &&
        end <= KT_MOST_AMOUNT / 2)
        return end - start;
    kt_import_fail(from->import, "a row of %s does not end after its start", from->table);
    return 0;
}

/* A global id holds the machine, the process and the thread. */
static int64_t process_in(const report *from, int column)
{
    return (int64_t)((uint64_t)sqlite3_column_int64(from->row, column) >> ID_BITS);
}

#define WORK_COLUMNS "globalPid correlationId deviceId streamId"

/* Its own column comes third, and WORK_COLUMNS after that. */
static kt_gpu_event work_in(report *from, kerntape_kind kind)
{
    return (kt_gpu_event){.process = process_in(from, 3),
                          .correlation = sqlite3_column_int64(from->row, 4),
                          .kind = kind,
                          .start_ns = start_ns(from),
                          .length_ns = length_ns(from),
                          .device = amount(from, 5),
                          .stream = amount(from, 6),
                          .bytes = KERNTAPE_UNKNOWN,
                          .graph = KERNTAPE_UNKNOWN};
}

static void take_kernel(report *from)
{
    kt_gpu_event work = work_in(from, KERNTAPE_KERNEL);
    kerntape_kernel *kernel = name_of(from, 2);
    for (int axis = 0; axis < 3; axis++) {
        work.grid[axis] = kt_import_size(amount(from, 7 + axis));
        work.block[axis] = kt_import_size(amount(from, 10 + axis));
        work.cluster[axis] = kt_import_size(amount(from, 13 + axis));
    }
    work.dynamic_shared_bytes = kt_import_size(amount(from, 16));
    kernel->static_shared_bytes = amount(from, 17);
    kernel->registers = amount(from, 18);
    work.kernel = kernel;
    kt_events_add_work(&from->events, &work);
}

static void take_graph(report *from)
{
    kt_gpu_event work = work_in(from, KERNTAPE_GRAPH);
    work.graph = amount(from, 2);
    kt_events_add_work(&from->events, &work);
}

static kerntape_memory memory_in(const report *from, int column)
{
    static const kerntape_memory kinds[] = {KERNTAPE_MEMORY_PAGEABLE, KERNTAPE_MEMORY_PINNED,
                                            KERNTAPE_MEMORY_DEVICE,   KERNTAPE_MEMORY_ARRAY,
                                            KERNTAPE_MEMORY_MANAGED,  KERNTAPE_MEMORY_DEVICE,
                                            KERNTAPE_MEMORY_MANAGED};
    uint64_t kind = (uint64_t)amount(from, column);
    return kind < ARRAY_SIZE(kinds) ? kinds[kind] : KERNTAPE_MEMORY_UNKNOWN;
}

static void take_transfer(report *from)
{
    bool is_copy = sqlite3_column_count(from->row) > 8;
    kt_gpu_event work = work_in(from, is_copy ? KERNTAPE_COPY : KERNTAPE_FILL);
    work.bytes = amount(from, 2);
    work.memory = memory_in(from, 7);
    work.source = is_copy ? memory_in(from, 8) : KERNTAPE_MEMORY_UNKNOWN;
    kt_events_add_work(&from->events, &work);
}

/* Its thread comes fourth. */
static kt_host_event host_event_in(report *from, bool lasts)
{
    return (kt_host_event){.process = process_in(from, 3),
                           .tid = sqlite3_column_int64(from->row, 3) & ID_MASK,
                           .start_ns = start_ns(from),
                           .length_ns = lasts ? length_ns(from) : 0};
}

static void take_call(report *from)
{
    kt_host_event call = host_event_in(from, true);
    call.correlation = sqlite3_column_int64(from->row, 4);
    call.result = is_null(from, 5) ? 0 : amount(from, 5);
    /* CUPTI adds the release that brought a call, as in cudaMalloc_v3020. */
    char api[128];
    snprintf(api, sizeof api, "%s", name_of(from, 2)->name);
    char *release = strrchr(api, '_');
    if (release && release[1] == 'v' && strspn(release + 2, "0123456789") >= 4)
        *release = '\0';
    kt_events_add_call(&from->events, &call, api);
}

static void take_label(report *from)
{
    int64_t type = amount(from, 2);
    bool is_range = (type == NVTX_PUSH_POP || type == NVTX_START_END) && !is_null(from, 1);
    if (!is_range && type != NVTX_MARK)
        return;
    kt_host_event label = host_event_in(from, is_range);
    kt_events_add_label(&from->events, &label, is_range ? KERNTAPE_RANGE : KERNTAPE_MARK,
                        is_null(from, 5) ? text_in(from->row, 4) : string_of(from, 5),
                        type == NVTX_PUSH_POP);
}

static void take_gpu(report *from)
{
    kerntape_device *device =
        kt_import_device(from->import, amount(from, 0), text_in(from->row, 1));
    device->sm_count = amount(from, 2);
    device->compute_major = amount(from, 3);
    device->compute_minor = amount(from, 4);
}

static void take_epoch(report *from)
{
    from->events.epoch_ns = amount(from, 0) > 0 ? amount(from, 0) : 0;
}

static void describe_process(void *state, int64_t process)
{
    kt_import *import = state;
    import->process.tape.pid = process & ID_MASK ? process & ID_MASK : KERNTAPE_UNKNOWN;
}

/* An immutable database is opened without a journal, a lock or any other file beside it. */
static char *address_of(const char *path)
{
    char *address = xmalloc(3 * strlen(path) + sizeof "file:./?immutable=1");
    char *end = stpcpy(address, *path == '/' ? "file:" : "file:./");
    for (; *path; path++)
        end += sprintf(end, "%%%02X", (unsigned char)*path);
    stpcpy(end, "?immutable=1");
    return address;
}

static bool open_database(report *from)
{
    char *address = address_of(from->import->path);
    int outcome =
        sqlite3_open_v2(address, &from->database,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    free(address);
    if (outcome != SQLITE_OK)
        return fail(from);
    sqlite3 *database = from->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES);
    if (sqlite3_exec(database,
                     "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0; PRAGMA cache_size = -8192;"
                     "BEGIN; SELECT 1 FROM sqlite_master LIMIT 1",
                     NULL, NULL, NULL) != SQLITE_OK)
        return fail(from);
    if (!has_column(from, "StringIds", "id"))
        return kt_import_fail(from->import,
                              "not a kerntape tape, nor a database that nsys exported: "
                              "it has no table StringIds");
    return is_plain(from, "StringIds") &&
           (sqlite3_prepare_v2(database, "SELECT value FROM StringIds WHERE id = ?", -1,
                               &from->strings, NULL) == SQLITE_OK ||
            fail(from));
}

#define ACTIVITY "CUPTI_ACTIVITY_KIND_"

static void read_tables(report *from)
{
    kt_imported *process = &from->import->process;
    process->lacks = (has_column(from, ACTIVITY "KERNEL", "clusterX") ? 0 : KT_LACKS_CLUSTERS) |
                     (has_column(from, ACTIVITY "KERNEL", "gridX") ? 0 : KT_LACKS_SHAPES);
    read_table(from, "TARGET_INFO_SESSION_START_TIME", 0, "utcEpochNs", take_epoch);
    read_table(from, "TARGET_INFO_GPU", 0, "id name smCount computeMajor computeMinor", take_gpu);
    read_table(from, ACTIVITY "KERNEL", 3,
               "start end demangledName " WORK_COLUMNS " gridX gridY gridZ blockX blockY blockZ "
               "clusterX clusterY clusterZ dynamicSharedMemory staticSharedMemory "
               "registersPerThread",
               take_kernel);
    read_table(from, ACTIVITY "GRAPH_TRACE", 2, "start end graphId " WORK_COLUMNS, take_graph);
    read_table(from, ACTIVITY "MEMCPY", 2, "start end bytes " WORK_COLUMNS " dstKind srcKind",
               take_transfer);
    read_table(from, ACTIVITY "MEMSET", 2, "start end bytes " WORK_COLUMNS " memKind",
               take_transfer);
    read_table(from, ACTIVITY "RUNTIME", 3, "start end nameId globalTid correlationId returnValue",
               take_call);
    read_table(from, "NVTX_EVENTS", 3, "start end eventType globalTid text textId", take_label);
}

void kt_read_nsys_sqlite(kt_import *import)
{
    report *from = XCNEW(report);
    from->import = import;
    import->process.origin = KT_FROM_NSYS;
    kt_events_init(&from->events, import);
    from->events.describe = describe_process;
    from->events.state = import;
    if (open_database(from))
        read_tables(from);
    sqlite3_finalize(from->strings);
    sqlite3_close(from->database);
    import->process.tape.bytes_read = import->process.tape.bytes;
    kt_events_finish(&from->events,
                     "this export of nsys has no GPU work; profile with --trace cuda");
    free(from);
}
#else
void kt_read_nsys_sqlite(kt_import *import)
{
    kt_import_lacks_library(import, "SQLite", "libsqlite3-dev");
}
#endif
