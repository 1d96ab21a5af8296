/* The tape reader, and every command on what it gives. An input is a job's folder: tapes as they
 * lie on disk, with NEXT_TAPE or NEXT_SEGMENT between them. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"
#include "tape/series.h"
#include "tape/summary.h"

#define NEXT_TAPE "<next tape>"
#define NEXT_SEGMENT "<next segment>"

/* A few bytes can stand for millions of records, whose reading would pass for a hang. */
enum { MOST_RECORDS = 4000, MOST_FILES = 8 };

/* Each takes one of its lines, which the input's size chooses. */
static const char *const commands[][4] = {
    {"info @job", "info @job --format json"},
    {"dump @job", "dump @job --format csv --step 2", "dump @job --format json --from 1ms"},
    {"stats @job", "stats @job --by site,range,shape,thread,stream,device,rank --format json",
     "stats @job --by shape --sort p99 --attempt all"},
    {"launches @job", "launches @job --format json", "launches @job --table slow --to 20ms"},
    {"comms @job", "comms @job --format json"},
    {"steps @job", "steps @job --format json"},
    {"report @job", "report @job --format json", "report @job --format html"},
    {"ranks @job", "ranks @job --format json"},
    {"hang @job", "hang @job --format json", "hang @job --stall 1ms --to 20ms"},
    {"blocks @job", "blocks @job --format json", "blocks @job --table sms --format csv",
     "blocks @job --table blocks"},
    {"diff @job/0.ktape @job", "diff @job @job/0.ktape --format json",
     "diff @job @job/0.ktape --format html"},
    {"export @job --format perfetto", "export @job --format folded",
     "export @job --format perfetto --step 2", "export @job -o @tables.sqlite"},
    {"top @job", "top @job --format json", "metrics @job"},
};

typedef struct {
    char *names[MOST_FILES];
    size_t count;
} job;

static job lay_out(const uint8_t *data, size_t size)
{
    job files = {0};
    mkdir(scratch("job"), 0700);
    for (unsigned tape = 0, segment = 0; files.count < MOST_FILES;) {
        const uint8_t *tape_end = memmem(data, size, NEXT_TAPE, strlen(NEXT_TAPE));
        size_t bytes = tape_end ? (size_t)(tape_end - data) : size;
        const uint8_t *segment_end = memmem(data, bytes, NEXT_SEGMENT, strlen(NEXT_SEGMENT));
        bytes = segment_end ? (size_t)(segment_end - data) : bytes;
        char *name = files.names[files.count++] =
            segment ? xasprintf("job/%u.seg%06u.ktape", tape, segment)
                    : xasprintf("job/%u.ktape", tape);
        write_file(name, data, bytes);
        if (!tape_end && !segment_end)
            break;
        bytes += strlen(segment_end ? NEXT_SEGMENT : NEXT_TAPE);
        data += bytes;
        size -= bytes;
        tape += !segment_end;
        segment = segment_end ? segment + 1 : 0;
    }
    return files;
}

/* As the recorder does when it rotates. Returns the number of records. */
static size_t summarise(const char *path)
{
    kerntape_reader *reader = kt_reader_open_through(path, MOST_FILES);
    kt_summary *summary = kt_summary_new();
    kt_encoder *encoder = kt_encoder_new();
    size_t count = 0;
    for (const kerntape_record *record;
         count <= MOST_RECORDS && (record = kerntape_reader_next(reader)); count++)
        require(kt_summary_add(summary, record), "no memory for a summary");
    if (count % 2)
        kt_summary_coarsen(summary);
    kt_summary_encode(summary, encoder);
    require(kt_encoder_finish(encoder) != NULL, "a summary passes the limits of a frame");
    kt_encoder_free(encoder);
    kt_summary_free(summary);
    kerntape_reader_close(reader);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    job files = lay_out(data, size);
    size_t records = 0;
    for (size_t i = 0; i < files.count; i++)
        records += summarise(scratch(files.names[i]));
    for (size_t i = 0; records <= MOST_RECORDS && i < ARRAY_SIZE(commands); i++) {
        size_t lines = 1;
        while (lines < ARRAY_SIZE(commands[i]) && commands[i][lines])
            lines++;
        kerntape(commands[i][size % lines]);
    }
    for (size_t i = 0; i < files.count; i++) {
        unlink(scratch(files.names[i]));
        free(files.names[i]);
    }
    return 0;
}
