/* The importer of nsys's SQLite. Changed bytes mostly exercise SQLite's own checks, so most
 * mutations go through SQL, and leave a sound database with other contents. */
#include <sqlite3.h>

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_file("input", data, size);
    read_as_import();
    return 0;
}

/* One of the query's rows, to free; NULL if there is none. */
static char *any_of(sqlite3 *database, const char *query, const char *parameter)
{
    sqlite3_stmt *rows = NULL;
    char *chosen = NULL;
    sqlite3_prepare_v2(database, query, -1, &rows, NULL);
    sqlite3_bind_text(rows, 1, parameter, -1, SQLITE_STATIC);
    for (size_t count = 1; sqlite3_step(rows) == SQLITE_ROW; count++)
        if (one_in(count))
            chosen = reconcat(chosen, (const char *)sqlite3_column_text(rows, 0), NULL);
    sqlite3_finalize(rows);
    return chosen;
}

/* The SQL function other(old). */
static void other_value(sqlite3_context *context, int count, sqlite3_value **old)
{
    (void)count;
    char text[256] = "";
    if (one_in(12)) {
        sqlite3_result_null(context);
    } else if (one_in(24)) {
        sqlite3_result_double(context, (double)other_number(1) / 3);
    } else if ((sqlite3_value_type(*old) == SQLITE_TEXT) != one_in(16)) {
        const unsigned char *before = sqlite3_value_text(*old);
        snprintf(text, sizeof text, "%s", before ? (const char *)before : "");
        size_t length = LLVMFuzzerMutate((uint8_t *)text, strlen(text), sizeof text);
        sqlite3_result_text(context, text, (int)length, SQLITE_TRANSIENT);
    } else {
        sqlite3_result_int64(context, (int64_t)other_number((uint64_t)sqlite3_value_int64(*old)));
    }
}

static char *any_statement(const char *table, const char *column)
{
    size_t step = 1 + below(6), first = below(step);
    switch (below(16)) {
    case 0:
        return sqlite3_mprintf("DROP TABLE \"%w\"", table);
    case 1:
        return sqlite3_mprintf("ALTER TABLE \"%w\" DROP \"%w\"", table, column);
    case 2:
    case 3:
        return sqlite3_mprintf("INSERT INTO \"%w\" SELECT * FROM \"%w\" LIMIT %d", table, table,
                               (int)step);
    default:
        return sqlite3_mprintf("UPDATE \"%w\" SET \"%w\" = other(\"%w\") WHERE rowid %% %d = %d",
                               table, column, column, (int)step, (int)first);
    }
}

static bool change(sqlite3 *database)
{
    char *table = any_of(database, "SELECT name FROM sqlite_master WHERE name NOT NULL", NULL);
    char *column = any_of(database, "SELECT name FROM pragma_table_info(?)", table);
    char *statement = column ? any_statement(table, column) : NULL;
    bool done = statement && sqlite3_exec(database, statement, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(statement);
    free(column);
    free(table);
    return done;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    srand48(seed);
    if (!size || one_in(4))
        return LLVMFuzzerMutate(data, size, one_in(8) || !size ? most : size);
    sqlite3 *database;
    require(sqlite3_open(":memory:", &database) == SQLITE_OK, "no memory");
    sqlite3_deserialize(database, "main", memcpy(sqlite3_malloc64(most), data, size),
                        (sqlite3_int64)size, (sqlite3_int64)most, SQLITE_DESERIALIZE_FREEONCLOSE);
    sqlite3_create_function(database, "other", 1, SQLITE_UTF8, NULL, other_value, NULL, NULL);
    bool changed = false;
    for (size_t changes = 1 + below(3); changes; changes--)
        changed |= change(database);
    sqlite3_int64 bytes;
    const uint8_t *image = sqlite3_serialize(database, "main", &bytes, SQLITE_SERIALIZE_NOCOPY);
    if (changed && image)
        memcpy(data, image, size = (size_t)bytes);
    sqlite3_close(database);
    return changed ? size : LLVMFuzzerMutate(data, size, most);
}
