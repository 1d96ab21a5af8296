/* The CSV of `nsys stats`: its summaries of kernels, and its trace of the GPU. */
#include <ctype.h>
#include <strings.h>

#include "import/number.h"
#include "import/sheet.h"

enum { MOST_SUMMED_LAUNCHES = 1000000000 };

/* clang-format off */
#define COLUMNS(X) \
    X(NAME, "|name|kernelname|operation|") X(TOTAL, "|totaltime|") X(INSTANCES, "|instances|") \
    X(MIN, "|min|minimum|") X(MEDIAN, "|med|median|") X(MAX, "|max|maximum|") \
    X(GRID, "|gridxyz|") X(BLOCK, "|blockxyz|") X(START, "|start|") X(DURATION, "|duration|") \
    X(GRID_X, "|grdx|") X(GRID_Y, "|grdy|") X(GRID_Z, "|grdz|") \
    X(BLOCK_X, "|blkx|") X(BLOCK_Y, "|blky|") X(BLOCK_Z, "|blkz|") X(REGISTERS, "|regtrd|") \
    X(STATIC_SHARED, "|stcsmem|") X(DYNAMIC_SHARED, "|dymsmem|") X(BYTES, "|bytes|") \
    X(SOURCE, "|srcmemkd|") X(TARGET, "|dstmemkd|") X(DEVICE, "|device|") X(STREAM, "|strm|") \
    X(CATEGORY, "|category|")
/* clang-format on */
enum { COLUMNS(KT_COLUMN_INDEX) };
static const char *const headings[] = {COLUMNS(KT_COLUMN_HEADINGS) NULL};

#define ALWAYS_LACKED (KT_LACKS_START_UP | KT_LACKS_HOST_TIMES | KT_LACKS_CLUSTERS)

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

typedef enum { ROW, ASIDE, TABLE_END } line_kind;

/* Someone may have moved the units from the headings to a row of their own. */
static bool take_units(kt_sheet *sheet)
{
    char unit[KT_UNIT_BYTES];
    kt_sheet_unit(kt_sheet_text(sheet, kt_sheet_has(sheet, TOTAL) ? TOTAL : DURATION), unit);
    if (kt_time_unit_power(unit) < 0)
        return false;
    for (size_t column = 0; headings[column]; column++)
        if (!*sheet->columns[column].unit)
            kt_sheet_unit(kt_sheet_text(sheet, column), sheet->columns[column].unit);
    return true;
}

/* Whatever has a kernel's name or a number is a row, so that a damaged one is never passed over. */
static line_kind kind_of_line(kt_sheet *sheet)
{
    size_t filled = 0, numbers = 0, timely = 0;
    const char *first = "";
    for (size_t i = 0; i < sheet->cell_count; i++) {
        const char *cell = sheet->cells[i];
        first = *first ? first : cell;
        filled += *cell != '\0';
        numbers += isdigit((unsigned char)*cell) != 0;
        timely += starts_with(cell, "Time") || starts_with(cell, "Total") ||
                  starts_with(cell, "Start") || strcasestr(cell, " (ns)");
    }
    if (!numbers && take_units(sheet))
        return ASIDE;
    if (starts_with(first, "Processing [") || (!numbers && filled > 4 && timely))
        return TABLE_END; /* another report, or its header */
    bool is_note = !numbers || *first == '#' || starts_with(first, "total");
    if ((is_note && !*kt_sheet_text(sheet, NAME)) || (!numbers && filled < 2))
        return ASIDE;
    return kt_sheet_is_whole(sheet) ? ROW : TABLE_END;
}

static kerntape_kind kind_of_work(const kt_sheet *sheet)
{
    const char *name = kt_sheet_text(sheet, NAME);
    return starts_with(name, "[CUDA memset") ? KERNTAPE_FILL
           : starts_with(name, "[CUDA ")     ? KERNTAPE_COPY
                                             : KERNTAPE_KERNEL;
}

static int64_t time_in(kt_sheet *sheet, size_t column)
{
    return kt_sheet_time_ns(sheet, column, sheet->columns[column].unit);
}

/* nsys gives four decimals, which in seconds is steps of 0.1 ms. */
static void check_rounding(kt_sheet *sheet, size_t column, int64_t time_ns)
{
    static const char warning[] = "its times are rounded so coarsely that their sum may be off by "
                                  "over 1%; export it again without --timeunit";
    int power = kt_time_unit_power(sheet->columns[column].unit);
    int64_t step_ns = power == 9 ? 100000 : power == 6 ? 100 : 0;
    sheet->kernel_ns += (double)time_ns;
    sheet->rounding_ns += step_ns && time_ns % step_ns == 0 ? (double)step_ns / 2 : 0;
    const char **kept = &sheet->import->process.warning;
    *kept = sheet->rounding_ns > sheet->kernel_ns / 100 ? warning : *kept == warning ? NULL : *kept;
}

static kerntape_kernel *kernel_in(kt_sheet *sheet)
{
    if (strstr(kt_sheet_text(sheet, NAME), "…"))
        kt_import_fail(sheet->import, "nsys has cut this name short; use --format csv");
    return kt_sheet_kernel(sheet, NAME);
}

static bool fits_summary(const kt_sheet *sheet)
{
    return kt_sheet_has(sheet, NAME) && kt_sheet_has(sheet, TOTAL) &&
           kt_sheet_has(sheet, INSTANCES);
}

static unsigned summary_lacks(const kt_sheet *sheet)
{
    return ALWAYS_LACKED | KT_LACKS_TIMELINE | KT_LACKS_DURATIONS | KT_LACKS_SHARED_BYTES |
           (kt_sheet_has(sheet, GRID) ? 0 : KT_LACKS_SHAPES);
}

static int64_t statistic_ns(const kt_sheet *sheet, size_t column)
{
    const char *unit = sheet->columns[*sheet->columns[column].unit ? column : TOTAL].unit;
    int power = *unit ? kt_time_unit_power(unit) : 0;
    return power == 0 && column != MEDIAN ? kt_sheet_label(sheet, column)
                                          : kt_sheet_extra(sheet, column, power);
}

static bool take_summary_row(kt_sheet *sheet)
{
    kt_import *import = sheet->import;
    line_kind kind = kind_of_line(sheet);
    /* Two reports have categories, under one header, and both list every kernel. */
    bool mixed = kt_sheet_has(sheet, CATEGORY);
    if (kind != ROW || kind_of_work(sheet) != KERNTAPE_KERNEL ||
        (mixed && (sheet->tables > 1 || !strcasestr(kt_sheet_text(sheet, CATEGORY), "KERNEL"))))
        return kind != TABLE_END;
    int64_t total_ns = time_in(sheet, TOTAL), launches = kt_sheet_count(sheet, INSTANCES);
    if (launches > MOST_SUMMED_LAUNCHES - sheet->summed_launches)
        return kt_import_fail(import, "more than a billion launches");
    if (!launches && total_ns)
        return kt_import_fail(import, "the row has a time, but no instances");
    sheet->summed_launches += launches;
    kerntape_record launch = kt_import_work(KERNTAPE_KERNEL, 0);
    launch.kernel = kernel_in(sheet);
    check_rounding(sheet, TOTAL, total_ns);
    launch.site = (uint64_t)import->line;
    kt_sheet_shape(sheet, GRID, launch.grid);
    kt_sheet_shape(sheet, BLOCK, launch.block);
    import->process.summary = (kt_given_summary){
        launches, statistic_ns(sheet, MIN), statistic_ns(sheet, MEDIAN), statistic_ns(sheet, MAX)};
    if (!launches)
        return true;
    launch.gpu_ns = total_ns / launches;
    launch.summary = &(kerntape_summary){.kind = KERNTAPE_KERNEL,
                                         .launches = launches,
                                         .host_ns = KERNTAPE_UNKNOWN,
                                         .gpu_ns = total_ns,
                                         .least_gpu_ns = launch.gpu_ns,
                                         .most_gpu_ns = launch.gpu_ns + (total_ns % launches > 0),
                                         .weight = launches,
                                         .weight_squares = launches,
                                         .weighted_gpu_ns = total_ns};
    kt_import_put(import, &launch);
    return true;
}

const kt_dialect kt_nsys_summary = {KT_FROM_NSYS,  headings,         fits_summary,
                                    summary_lacks, take_summary_row, "its table lists no kernel"};

static bool fits_trace(const kt_sheet *sheet)
{
    /* Traces of calls and of ranges have the first three as well. */
    return kt_sheet_has(sheet, NAME) && kt_sheet_has(sheet, START) &&
           kt_sheet_has(sheet, DURATION) &&
           (kt_sheet_has(sheet, GRID_X) || kt_sheet_has(sheet, STREAM));
}

static int size_power(const kt_sheet *sheet, size_t column)
{
    const char *unit = sheet->columns[column].unit;
    return !kt_sheet_has(sheet, column) ? -1 : *unit ? kt_size_unit_power(unit) : 0;
}

static int64_t exact_bytes(const kt_sheet *sheet, size_t column)
{
    return size_power(sheet, column) == 0 ? kt_sheet_label(sheet, column) : KERNTAPE_UNKNOWN;
}

static unsigned trace_lacks(const kt_sheet *sheet)
{
    return ALWAYS_LACKED | (kt_sheet_has(sheet, GRID_X) ? 0 : KT_LACKS_SHAPES) |
           (size_power(sheet, DYNAMIC_SHARED) == 0 ? 0 : KT_LACKS_SHARED_BYTES);
}

static uint32_t size_in(kt_sheet *sheet, size_t column)
{
    int64_t size = *kt_sheet_text(sheet, column) ? kt_sheet_count(sheet, column) : 0;
    if (size > UINT32_MAX)
        kt_import_fail(sheet->import, "%s is too large", sheet->columns[column].heading);
    return (uint32_t)size;
}

static void describe_launch(kt_sheet *sheet, kerntape_record *launch)
{
    kerntape_kernel *kernel = kernel_in(sheet);
    check_rounding(sheet, DURATION, launch->gpu_ns);
    kernel->registers = kt_sheet_label(sheet, REGISTERS);
    kernel->static_shared_bytes = exact_bytes(sheet, STATIC_SHARED);
    launch->kernel = kernel;
    for (size_t axis = 0; axis < 3; axis++) {
        launch->grid[axis] = size_in(sheet, GRID_X + axis);
        launch->block[axis] = size_in(sheet, BLOCK_X + axis);
    }
    launch->dynamic_shared_bytes = kt_import_size(exact_bytes(sheet, DYNAMIC_SHARED));
}

/* From "NVIDIA H100 80GB HBM3 (0)". */
static int64_t device_in(kt_sheet *sheet)
{
    const char *text = kt_sheet_text(sheet, DEVICE), *bracket = strrchr(text, '(');
    if (!bracket || !isdigit((unsigned char)bracket[1]))
        return kt_sheet_label(sheet, DEVICE);
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)(bracket - text) - (bracket > text), text);
    return kt_import_device(sheet->import, strtol(bracket + 1, NULL, 10), name)->ordinal;
}

static bool take_trace_row(kt_sheet *sheet)
{
    line_kind kind = kind_of_line(sheet);
    if (kind != ROW)
        return kind != TABLE_END;
    int64_t start_ns = time_in(sheet, START);
    kerntape_record work = kt_import_work(kind_of_work(sheet), time_in(sheet, DURATION));
    work.gpu_start_ns = start_ns;
    work.device = device_in(sheet);
    work.stream = kt_sheet_label(sheet, STREAM);
    if (work.kind == KERNTAPE_KERNEL) {
        describe_launch(sheet, &work);
    } else {
        bool is_copy = work.kind == KERNTAPE_COPY;
        work.bytes = size_power(sheet, BYTES)
                         ? kt_sheet_extra(sheet, BYTES, size_power(sheet, BYTES))
                         : exact_bytes(sheet, BYTES);
        work.memory = kt_import_memory(kt_sheet_text(sheet, is_copy ? TARGET : SOURCE));
        work.source = kt_import_memory(is_copy ? kt_sheet_text(sheet, SOURCE) : "");
    }
    kt_import_put(sheet->import, &work);
    return true;
}

const kt_dialect kt_nsys_trace = {KT_FROM_NSYS, headings,       fits_trace,
                                  trace_lacks,  take_trace_row, "its table lists no GPU work"};
