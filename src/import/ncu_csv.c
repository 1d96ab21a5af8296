/* The CSV of ncu. Its details page has a row for each metric of a launch, and its raw page a row
 * for each launch, after one of units. */
#include <strings.h>

#include <libiberty/hashtab.h>

#include "import/sheet.h"

/* clang-format off */
#define COLUMNS(X) \
    X(ID, "|id|") X(PID, "|processid|") X(PROGRAM, "|processname|") X(NAME, "|kernelname|") \
    X(STREAM, "|stream|") X(DEVICE, "|device|") X(BLOCK, "|blocksize|") X(GRID, "|gridsize|") \
    X(METRIC, "|metricname|") X(UNIT, "|metricunit|") X(VALUE, "|metricvalue|") \
    X(DURATION, "|gputimedurationsum|") X(GPU, "|deviceattributedisplayname|") \
    X(INVOCATIONS, "|invocations|") X(SECTION, "|sectionname|")
/* clang-format on */
enum { COLUMNS(KT_COLUMN_INDEX) };
static const char *const headings[] = {COLUMNS(KT_COLUMN_HEADINGS) NULL};

static bool fits(const kt_sheet *sheet)
{
    return kt_sheet_has(sheet, NAME) &&
           (kt_sheet_has(sheet, ID) || kt_sheet_has(sheet, INVOCATIONS));
}

static unsigned lacks(const kt_sheet *sheet)
{
    return KT_LACKS_START_UP | KT_LACKS_HOST_TIMES | KT_LACKS_TIMELINE | KT_LACKS_SHARED_BYTES |
           KT_LACKS_CLUSTERS | (kt_sheet_has(sheet, GRID) ? 0 : KT_LACKS_SHAPES);
}

static bool is_duration(const char *metric)
{
    return strcasecmp(metric, "Duration") == 0 || strcasestr(metric, "gpu__time_duration.sum");
}

/* The job's own output may come between the rows, and may have numbers and commas too. */
static bool is_row(const kt_sheet *sheet)
{
    bool has_id = kt_sheet_label(sheet, ID) >= 0;
    if (is_duration(kt_sheet_text(sheet, METRIC)) || (has_id && sheet->cut))
        return true;
    const char *name = kt_sheet_text(sheet, NAME);
    return has_id && (sheet->cell_count >= sheet->width || name[strspn(name, "0123456789.+-e")]) &&
           (!kt_sheet_has(sheet, PID) || kt_sheet_label(sheet, PID) >= 0);
}

static int64_t duration_ns(kt_sheet *sheet)
{
    size_t column = kt_sheet_has(sheet, VALUE) ? VALUE : DURATION;
    const char *text = kt_sheet_text(sheet, column),
               *unit = column == VALUE ? kt_sheet_text(sheet, UNIT) : sheet->columns[column].unit;
    if (strcasecmp(text, "n/a") == 0 || strcasecmp(text, "nan") == 0)
        return KERNTAPE_UNKNOWN;
    if (!*unit)
        kt_import_fail(sheet->import, "the duration has no unit; keep ncu's %s of units",
                       column == VALUE ? "column" : "row");
    return kt_sheet_time_ns(sheet, column, unit);
}

static void put_launch(kt_sheet *sheet)
{
    kt_import *import = sheet->import;
    kerntape_record launch = kt_import_work(KERNTAPE_KERNEL, duration_ns(sheet));
    launch.kernel = kt_sheet_kernel(sheet, NAME);
    launch.stream = kt_sheet_label(sheet, STREAM);
    launch.device = kt_sheet_label(sheet, DEVICE);
    kt_sheet_shape(sheet, GRID, launch.grid);
    kt_sheet_shape(sheet, BLOCK, launch.block);
    if (kt_sheet_has(sheet, GPU))
        kt_import_device(import, launch.device, kt_sheet_text(sheet, GPU));
    /* Processes take turns in the table, so they stay together. */
    kerntape_tape *tape = &import->process.tape;
    tape->pid = !import->begun || tape->pid == sheet->last_pid ? sheet->last_pid : KERNTAPE_UNKNOWN;
    if (!import->begun)
        tape->program = kt_import_name(import, kt_sheet_text(sheet, PROGRAM))->name;
    kt_import_put(import, &launch);
}

/* Several sections and metrics may give a launch's duration, and a spreadsheet may have sorted
 * them apart. */
static bool is_repeat(kt_sheet *sheet, int64_t id, int64_t pid)
{
    enum { MOST_IDS = 1 << 20 };
    bool follows = id >= 0 && id == sheet->last_id && pid == sheet->last_pid;
    if (id < 0 || id >= MOST_IDS)
        return follows;
    uint32_t metric = (htab_hash_string(kt_sheet_text(sheet, SECTION)) * 31 +
                       htab_hash_string(kt_sheet_text(sheet, METRIC))) |
                      1;
    if (!sheet->metric_of_id)
        sheet->metric_of_id = XCNEWVEC(uint32_t, MOST_IDS);
    uint32_t *first = &sheet->metric_of_id[id];
    *first = *first ? *first : metric;
    return *first != metric || follows;
}

static bool take_row(kt_sheet *sheet)
{
    if (!kt_sheet_has(sheet, ID))
        return kt_import_fail(sheet->import, "a summary of ncu has only rounded averages; print "
                                             "the launches, without --print-summary");
    bool details = kt_sheet_has(sheet, VALUE);
    char *unit = sheet->columns[DURATION].unit;
    if (!is_row(sheet)) {
        if (!details && !*unit)
            kt_sheet_unit(kt_sheet_text(sheet, DURATION), unit);
        return true;
    }
    size_t last = sheet->columns[details ? METRIC : DURATION].place;
    if (!kt_sheet_is_whole(sheet))
        return false;
    if (sheet->cell_count <= last)
        return kt_import_fail(sheet->import, "the row is incomplete; is the file cut short?");
    if (details ? !is_duration(kt_sheet_text(sheet, METRIC)) : !kt_sheet_has(sheet, DURATION))
        return true;
    int64_t id = kt_sheet_label(sheet, ID), pid = kt_sheet_label(sheet, PID);
    if (!is_repeat(sheet, id, pid)) {
        sheet->last_id = id;
        sheet->last_pid = pid;
        put_launch(sheet);
    }
    return true;
}

const kt_dialect kt_ncu_launches = {
    KT_FROM_NCU,
    headings,
    fits,
    lacks,
    take_row,
    "its table has no launch with a duration; run ncu with --metrics gpu__time_duration.sum"};
