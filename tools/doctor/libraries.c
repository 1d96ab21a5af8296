/* The optional libraries. Those of the command are loaded as the commands that need them do it. */
#include "../http.h"
#include "analyze/libdw.h"
#include "analyze/memory.h"
#include "checks.h"
#include "output/duckdb.h"

/* Each returns NULL, or why the library cannot be used, to free. */
static char *try_libdw(void)
{
    return kt_libdw_load() ? NULL
                           : xstrdup("libdw.so.1 is missing, or its headers were at the build");
}

static char *try_duckdb(void)
{
    kt_duck database;
    char *error = kt_duckdb_open(&database);
    if (!error)
        kt_duckdb.close(&database);
    return error;
}

static const struct {
    const char *name, *use, *remedy;
    char *(*try)(void);
} loaded[] = {
    {"libdw", "source lines for native call sites", "install libdw1", try_libdw},
    {"DuckDB", "Parquet",
     "install conda-forge's libduckdb, or give its path in " KT_DUCKDB_VARIABLE, try_duckdb},
    {"libmicrohttpd", "metrics --listen", "install libmicrohttpd12, or use metrics -o FILE",
     kt_http_load},
};

/* Whether a macro is defined as 1, as the compiler's -D does it. */
#define SPELT(value) #value
#define IS_DEFINED(macro) (sizeof SPELT(macro) == sizeof "1")

static const struct {
    const char *name, *use, *remedy;
    bool present;
} linked[] = {
    {"SQLite", "SQLite export, and no import of nsys's or torch.profiler's files",
     "build with libsqlite3-dev", IS_DEFINED(KT_HAVE_SQLITE)},
    {"zlib", "compressed imports or exports", "build with zlib1g-dev", IS_DEFINED(KT_HAVE_ZLIB)},
    {"libcsv", "import of CSV", "build with libcsv-dev", IS_DEFINED(KT_HAVE_CSV)},
    {"yajl", "import of torch.profiler's files", "build with libyajl-dev",
     IS_DEFINED(KT_HAVE_YAJL)},
};

/* The recorder's own notes, which have been relayed, say why it lacks one of the first three. */
static void look_at_recorder(kt_checkup *checkup, const kt_readback *tape, char **found)
{
    if (tape->has_stack)
        kt_list_add(found, "libunwind");
    if (tape->has_card)
        kt_list_add(found, "NVML");
    else if (tape->facts && checkup->self_test_ran && !kt_readback_notes(tape, "NVML"))
        kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_WARNING,
                    "see whether nvidia-smi answers; KERNTAPE_NVML=off does without it",
                    "NVML gave no reading of the card in time");
    if (tape->facts && !kt_readback_notes(tape, "NVTX"))
        kt_list_add(found, "NVTX");
    if (checkup->has_nccl)
        kt_list_add(found, "NCCL's hooks");
    else if (*checkup->vitals.library)
        kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_NOTE, "build with tools/quickstart",
                    "no NCCL calls: kerntape was built without nccl.h");
    if (!tape->facts)
        kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_SKIPPED, NULL,
                    "only a recorder that runs can try libunwind, NVML and NVTX");
}

static void examine(kt_checkup *checkup, const void *tape)
{
    char *found = NULL;
    look_at_recorder(checkup, tape, &found);
    for (size_t i = 0; i < ARRAY_SIZE(linked); i++) {
        if (linked[i].present)
            kt_list_add(&found, linked[i].name);
        else
            kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_NOTE, linked[i].remedy,
                        "no %s: kerntape was built without %s", linked[i].use, linked[i].name);
    }
    for (size_t i = 0; i < ARRAY_SIZE(loaded); i++) {
        KT_SET_TEXT(checkup->doing, loaded[i].name);
        char *error = loaded[i].try();
        if (error)
            kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_NOTE, loaded[i].remedy, "no %s: %s",
                        loaded[i].use, error);
        else
            kt_list_add(&found, loaded[i].name);
        free(error);
    }
    if (found)
        kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_OK, NULL, "%s", found);
    free(found);
}

void kt_check_libraries(kt_checkup *checkup, const kt_rehearsal *full, int64_t limit_ns)
{
    kt_trial trial = kt_try(checkup, limit_ns, examine, &full->tape);
    if (trial.mishap)
        kt_diagnose(checkup, KT_CHECK_LIBRARIES, KT_GRADE_WARNING, "install that library again",
                    "a test of them %s", trial.mishap);
    kt_trial_free(&trial);
}
