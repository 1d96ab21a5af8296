#include "output/writer.h"

#include "output/csv.h"
#include "output/json.h"

static void begin(kt_writer *writer)
{
    if (writer->format == KT_FORMAT_CSV)
        kt_csv_header(writer->screen.file, writer->blank);
    else if (writer->format == KT_FORMAT_JSON)
        fputs("{\"rows\": [", writer->screen.file); /* first, since they are streamed */
    else if (!writer->blocks)
        kt_lines_begin(&writer->lines, &writer->screen, writer->blank);
}

static bool put(void *state, const kt_row *row)
{
    kt_writer *writer = state;
    FILE *file = writer->screen.file;
    bool first = writer->rows_written++ == 0;
    if (first)
        begin(writer);
    if (writer->format == KT_FORMAT_CSV) {
        kt_csv_row(file, row);
    } else if (writer->format == KT_FORMAT_JSON) {
        fputs(first ? "\n" : ",\n", file);
        kt_json_object(file, row);
    } else if (writer->blocks) {
        fputs(first ? "" : "\n", file);
        kt_text_block(&writer->screen, row);
    } else {
        kt_lines_put(&writer->lines, &writer->screen, row);
    }
    return !ferror_unlocked(file);
}

kt_sink kt_writer_sink(kt_writer *writer)
{
    return (kt_sink){writer, put};
}

void kt_writer_end(kt_writer *writer, const kt_row *summary)
{
    if (!writer->rows_written)
        begin(writer);
    if (writer->format == KT_FORMAT_JSON) {
        fputs("\n], \"summary\": ", writer->screen.file);
        kt_json_object(writer->screen.file, summary);
        fputs("}\n", writer->screen.file);
    }
    kt_lines_free(&writer->lines);
}
