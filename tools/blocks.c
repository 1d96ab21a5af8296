#include "analyze/memory.h"
#include "answer.h"
#include "messages.h"
#include "output/block_words.h"
#include "output/escape.h"
#include "output/units.h"
#include "output/wrap.h"
#include "reading.h"

enum { VALUE_COLUMN = 13, MOST_EXPLAINED = 3 };

/* On one line, so that it can be copied. */
static void print_ncu(const kt_screen *screen, const char *command)
{
    if (!command)
        return;
    kt_print_labelled(screen, "or", "compare the maximum of this with its average:", VALUE_COLUMN);
    fputs("    ", screen->file);
    kt_print_escaped(screen->file, command);
    putc('\n', screen->file);
}

static void print_story(const kt_screen *screen, const kt_worded_blocks *worded, size_t index)
{
    const kt_blocks *blocks = worded->blocks;
    kt_block_story story = kt_block_story_of(blocks->rows[index]);
    kt_print_headline(screen, story.headline, 0);
    for (size_t i = 0; i < story.line_count; i++)
        kt_print_labelled(screen, story.lines[i].label, story.lines[i].text, VALUE_COLUMN);
    print_ncu(screen, worded->ncu[index]);
    putc('\n', screen->file);
    kt_block_story_free(&story);
}

static void print_text(const kt_request *request, const kt_worded_blocks *worded,
                       const kt_table *table)
{
    kt_screen screen = kt_screen_of(stdout);
    const kt_blocks *blocks = worded->blocks;
    if (!table->row_count) {
        puts(request->launch_ids.count ? "No capture passes the filters."
             : request->filter_words   ? "No kernel passes the filters."
                                       : "No kernel was launched.");
        kt_print_next(&screen, kt_on_same_tapes("info", request, false));
        return;
    }
    size_t explained = blocks->captured_rows ? blocks->captured_rows : 1;
    for (size_t i = 0; !request->has_table && i < explained && i < MOST_EXPLAINED; i++)
        print_story(&screen, worded, i);
    size_t shown =
        kt_rows_to_show(request, &screen, request->has_table ? 3 : screen.height, table->row_count);
    kt_print_rows(&screen, table, shown, "blocks");
    if (table->row_count > explained)
        printf("%sFor one that was not measured, --kernel NAME gives an ncu command.%s\n",
               screen.dim, screen.plain);
    char *next = kt_on_same_tapes(blocks->captures ? "report" : "stats", request, false);
    kt_print_next(
        &screen, reconcat(next, next,
                          blocks->captures ? " --format html > report.html" : " --by shape", NULL));
}

static void print_kernels(const kt_request *request, const kt_scan *scan, kt_blocks *blocks)
{
    kt_blocks_finish(blocks);
    kt_worded_blocks worded = kt_worded_blocks_of(blocks);
    kt_table table = kt_block_kernels_table(&worded);
    if (request->format == KT_FORMAT_TEXT) {
        print_text(request, &worded, &table);
    } else {
        kt_row summary = {0};
        kt_scan_describe(scan, &summary);
        kt_print_data(request, &table, &summary);
    }
    if (blocks->overflowed)
        kt_warn("there are too many shapes for each to have a row; choose some with --kernel");
    kt_worded_blocks_free(&worded);
}

typedef struct {
    kt_block_table table;
    kt_writer writer;
    size_t most_rows; /* 0 for all */
} stream;

static bool put_row(void *state, const kt_row *row)
{
    stream *own = state;
    kt_sink sink = kt_writer_sink(&own->writer);
    return sink.put(sink.state, row) && own->writer.rows_written != own->most_rows;
}

static bool put_capture(void *state, const kt_capture_view *view)
{
    return kt_put_capture_rows((kt_sink){state, put_row}, ((stream *)state)->table, view);
}

static void stream_captures(const kt_request *request, kt_reading *reading, kt_blocks *blocks)
{
    kt_row blank;
    kt_capture_header(request->block_table, &blank);
    stream own = {request->block_table, kt_writer_for(request, &blank), request->top};
    blocks->options.each = put_capture;
    blocks->options.state = &own;
    kt_reading_stream(reading, kt_blocks_analysis(blocks), &own.writer);
    blocks->options.state = NULL;
}

static void perform(const kt_request *request)
{
    kt_reading reading;
    kt_reading_open(&reading, request);
    kt_blocks blocks = {.options = {.launches = &request->launch_ids,
                                    .part_of_time = kt_filter_chooses_time(&request->filter)}};
    if (request->block_table != KT_BLOCK_TABLE_KERNELS)
        stream_captures(request, &reading, &blocks);
    else if (kt_reading_run(&reading, kt_blocks_analysis(&blocks)))
        print_kernels(request, &reading.scan, &blocks);
    if (blocks.refusal)
        kt_warn("%s", blocks.refusal);
    if (blocks.too_short_captures)
        kt_warn("in %s, the blocks are too short for the resolution of the GPU's timer",
                kt_count_of(blocks.too_short_captures, "capture", "captures").text);
    kt_blocks_free(&blocks);
    kt_reading_close(&reading);
}

const kt_command kt_command_blocks = {
    .name = "blocks",
    .purpose = "whether a kernel's blocks keep all SMs busy",
    .examples = "  kerntape blocks kerntape-out\n"
                "  kerntape blocks kerntape-out --kernel attention --table blocks --format csv\n",
    .operands = KT_READING_OPERANDS,
    .details =
        "For kernels with KERNTAPE_BLOCKS(); at their top, gives the blocks' durations, each "
        "SM's busy time,\nthe tail, and what balance would save. For others, it gives what "
        "the launch shows.\n" KT_READING_DETAILS,
    .flag_groups = KT_FLAGS_READ | KT_FLAGS_TOP | KT_FLAGS_BLOCKS,
    .perform = perform,
};
