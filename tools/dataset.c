#include "dataset.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/memory.h"
#include "copies.h"
#include "drafts.h"
#include "messages.h"
#include "output/duckdb.h"
#include "output/parquet.h"
#include "output/partition.h"

typedef struct {
    int64_t id;
    const char *path;
    UT_hash_handle hh;
} written_tape;

typedef struct {
    const char *name;
    kt_parquet *parquet;
    bool declared[KT_RELATION_COUNT];
    bool failed; /* to write, which ends the export */
    written_tape *written;

    /* Of the current tape. */
    kt_partition place;
    bool writing;
} dataset;

/* A signal handler reads these. */
static char *drafts_path;
static int drafts = -1;

static int make_drafts(void *unused)
{
    (void)unused;
    if (!mkdtemp(drafts_path))
        return -1;
    drafts = open(drafts_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (drafts < 0)
        rmdir(drafts_path);
    return drafts;
}

static void remove_drafts(void)
{
    for (kt_relation table = 0; table < KT_RELATION_COUNT; table++)
        unlinkat(drafts, kt_relation_name(table), 0);
    rmdir(drafts_path);
}

/* Takes what a system call returned. */
static bool check(dataset *own, int result, const char *path)
{
    if (result < 0 && !own->failed)
        kt_error("cannot write to %s: %s", path, strerror(errno));
    own->failed |= result < 0;
    return !own->failed;
}

/* With those above it. Another host may make any of them at the same moment. */
static bool make_folder(dataset *own, const char *path)
{
    char *part = xstrdup(path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(part, 0777); /* if this fails, so does the last */
    }
    free(part);
    return check(own, mkdir(path, 0777) && errno != EEXIST ? -1 : 0, path);
}

static char *folder_of(const dataset *own, kt_relation table)
{
    return concat(own->name, "/", kt_relation_name(table), "/", own->place.host, "/",
                  own->place.rank, NULL);
}

/* Whether the current tape would add rows that the folder already has, which it then says. */
static bool is_repeat(const dataset *own, const char *path)
{
    const written_tape *twin;
    HASH_FIND(hh, own->written, &own->place.id, sizeof own->place.id, twin);
    if (twin)
        kt_warn_of_copy(path, twin->path); /* a pipe, which kt_drop_copies cannot look into */
    if (twin || !own->place.is_segment)
        return twin != NULL;
    char *whole = folder_of(own, KT_RELATION_tapes);
    whole = reconcat(whole, whole, "/", own->place.process, KT_PARQUET_ENDING, NULL);
    bool exists = !access(whole, F_OK);
    if (exists)
        kt_warn("%s is left out: its whole tape is already there, as %s", path, whole);
    free(whole);
    return exists;
}

static int64_t begin_tape(void *state, const kt_source *source)
{
    dataset *own = state;
    own->place = kt_partition_of(source);
    own->writing = !own->failed && !is_repeat(own, source->path);
    if (own->writing)
        kt_parquet_begin(own->parquet, drafts);
    return own->place.id;
}

static bool put_row(void *state, kt_relation table, const kt_row *row)
{
    dataset *own = state;
    kt_row trimmed;
    if (table == KT_RELATION_tapes) {
        kt_partition_trim(row, &trimmed);
        row = &trimmed;
    }
    if (own->declared[table])
        return own->writing ? kt_parquet_put(own->parquet, table, row) : !own->failed;
    kt_parquet_declare(own->parquet, table, row);
    return own->declared[table] = true;
}

/* Those of segments that were exported alone, before their whole tape. */
static void remove_segments(dataset *own, const char *folder)
{
    DIR *listing = opendir(folder);
    char *pattern = concat(own->place.process, KT_SEGMENT_MARK "[0-9]*" KT_PARQUET_ENDING, NULL);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!fnmatch(pattern, entry->d_name, 0) && unlinkat(dirfd(listing), entry->d_name, 0))
            check(own, errno == ENOENT ? 0 : -1, folder);
    free(pattern);
    if (listing)
        closedir(listing);
}

static bool make_ready(dataset *own, kt_relation table)
{
    int descriptor = openat(drafts, kt_relation_name(table), O_WRONLY | O_CLOEXEC);
    if (check(own, descriptor, own->name)) {
        check(own, fsync(descriptor), own->name);
        check(own, close(descriptor), own->name);
    }
    char *folder = folder_of(own, table);
    bool ready = !own->failed && make_folder(own, folder);
    free(folder);
    return ready;
}

static bool move_into_place(dataset *own, kt_relation table)
{
    char *folder = folder_of(own, table), *path = concat(folder, "/", own->place.file, NULL);
    if (check(own, renameat(drafts, kt_relation_name(table), AT_FDCWD, path), path) &&
        !own->place.is_segment)
        remove_segments(own, folder);
    free(path);
    free(folder);
    return !own->failed;
}

static bool publish(dataset *own)
{
    for (kt_relation table = 0; table < KT_RELATION_COUNT; table++)
        if (!make_ready(own, table))
            return false;
    /* `tapes` goes last, so a tape that it lists has all of its files. */
    for (kt_relation table = 0; table < KT_RELATION_COUNT; table++)
        if (table != KT_RELATION_tapes && !move_into_place(own, table))
            return false;
    return move_into_place(own, KT_RELATION_tapes);
}

static void end_tape(void *state, const kt_source *source)
{
    dataset *own = state;
    if (!own->writing)
        return;
    own->writing = false;
    char *error = kt_parquet_end(own->parquet);
    if (error) {
        kt_error("cannot write to %s: %s", own->name, error);
        own->failed = true;
    } else if (source->cut_short) {
        kt_say("%s was not exported", source->path);
    } else if (publish(own)) {
        written_tape *done = XNEW(written_tape);
        *done = (written_tape){.id = own->place.id, .path = source->path};
        HASH_ADD(hh, own->written, id, sizeof done->id, done);
    }
    free(error);
}

static void write_tapes(dataset *own, kt_reading *reading)
{
    kt_relations *relations =
        kt_relations_new((kt_relation_sink){own, put_row, begin_tape, end_tape},
                         reading->scan.filter, kt_scan_origin_ns(&reading->scan));
    kt_reading_run(reading, kt_relations_analysis(relations));
    kt_relations_free(relations);
}

bool kt_export_dataset(kt_reading *reading, const char *folder)
{
    if (!folder || !strcmp(folder, "-") || strstr(folder, "://")) {
        kt_error("Parquet needs a folder on a mounted file system: give -o FOLDER");
        return false;
    }
    char *error;
    dataset own = {.name = folder, .parquet = kt_parquet_new(&error)};
    if (!own.parquet) {
        kt_error("Parquet needs DuckDB's C library: %s", error);
        kt_say("install it, as with: conda install -c conda-forge libduckdb; or "
               "set " KT_DUCKDB_VARIABLE " to the path of a libduckdb.so from duckdb.org");
        free(error);
        return false;
    }
    drafts_path = concat(folder, "/.kerntape-XXXXXX", NULL);
    if (make_folder(&own, folder) &&
        check(&own, kt_begin_drafts(make_drafts, NULL, remove_drafts), folder)) {
        write_tapes(&own, reading);
        remove_drafts();
        kt_end_drafts();
        close(drafts);
    }
    free(drafts_path);
    kt_parquet_free(own.parquet);
    bool wrote_any = own.written != NULL;
    KT_HASH_FREE(own.written, free);
    return wrote_any;
}
