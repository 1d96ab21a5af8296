/* The public reader. It reads one frame ahead, because the launches at the end of a frame get
 * their GPU times in the next. */
#include <kerntape/reader.h>

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tape/overdue.h"
#include "tape/scanner.h"

typedef struct {
    kt_frame frame;
    bool present;
    char damage[160]; /* what is missing before this frame, or before the end; may be empty */
    int64_t launches_missing;
} stage;

struct kerntape_reader {
    kt_scanner scanner;
    kt_catalog catalog;
    kt_overdue overdue;
    stage stages[2];
    stage *current, *ahead;
    bool damage_told; /* for the current stage, as is the next */
    size_t next_late;
    uint64_t intact_bytes; /* where the last intact frame ends */
    uint64_t expected_sequence, expected_launch;
    kerntape_record record;
    char error[PATH_MAX + 160];
    char path[];
};

__attribute__((format(printf, 2, 3))) static void fail(kerntape_reader *reader, const char *format,
                                                       ...)
{
    char cause[150];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(reader->error, sizeof reader->error, "%.*s: %s", PATH_MAX, reader->path, cause);
}

static void describe_gap(kerntape_reader *reader, stage *next)
{
    const kt_frame_row *head = &next->frame.head;
    uint64_t skipped = reader->scanner.frame_offset - reader->intact_bytes;
    if (!skipped && head->sequence == reader->expected_sequence)
        return;
    if (head->sequence < reader->expected_sequence ||
        head->first_launch < reader->expected_launch) {
        snprintf(next->damage, sizeof next->damage,
                 "frames are out of order at byte %" PRIu64 "; were files joined?",
                 reader->scanner.frame_offset);
        return;
    }
    uint64_t frames = head->sequence - reader->expected_sequence;
    uint64_t launches = (head->first_launch - reader->expected_launch) & UINT64_MAX >> 16;
    next->launches_missing = (int64_t)launches;
    snprintf(next->damage, sizeof next->damage,
             "damaged at byte %" PRIu64 ": %" PRIu64 " bytes skipped, %" PRIu64
             " frame%s with %" PRIu64 " launch%s missing",
             reader->intact_bytes, skipped, frames, frames == 1 ? "" : "s", launches,
             launches == 1 ? "" : "es");
}

static void describe_end(kerntape_reader *reader, stage *end)
{
    uint64_t skipped = reader->scanner.offset - reader->intact_bytes;
    if (reader->scanner.offset == 0)
        snprintf(end->damage, sizeof end->damage, "the file is empty");
    else if (skipped)
        snprintf(end->damage, sizeof end->damage,
                 "cut or damaged at byte %" PRIu64 ": the last %" PRIu64
                 " bytes hold no intact frame, and %s",
                 reader->intact_bytes, skipped,
                 reader->catalog.tape.closed ? "follow the tape's end"
                                             : "all records from there on are missing");
}

static void accept_frame(kerntape_reader *reader, stage *next)
{
    const kt_frame *frame = &next->frame;
    describe_gap(reader, next);
    next->present = true;
    reader->intact_bytes = reader->scanner.offset;
    reader->expected_sequence = frame->head.sequence + 1;
    reader->expected_launch = frame->head.first_launch + frame->launch_count;

    kerntape_tape *tape = &reader->catalog.tape;
    tape->frames++;
    tape->format_version = reader->scanner.version;
    tape->end_ns = (int64_t)frame->head.time_ns;
    tape->closed = frame->head.closed != 0;
    tape->cost_ns = kt_less_one(frame->head.cost_ns);
    int64_t clock_error_ns = (int64_t)frame->head.clock_error_ns;
    if (clock_error_ns && clock_error_ns > tape->clock_error_ns)
        tape->clock_error_ns = clock_error_ns;
}

static void load(kerntape_reader *reader, stage *next)
{
    next->present = false;
    next->damage[0] = 0;
    next->launches_missing = KERNTAPE_UNKNOWN;
    while (!next->present && !reader->error[0]) {
        kt_scan scan = kt_scanner_next(&reader->scanner, &next->frame.content);
        reader->catalog.tape.bytes_read = reader->scanner.offset;
        switch (scan) {
        case KT_SCAN_FRAME:
            if (kt_frame_open(&next->frame, &reader->catalog))
                accept_frame(reader, next);
            else if (reader->catalog.failed)
                fail(reader, "%s", strerror(ENOMEM));
            break;
        case KT_SCAN_END:
            describe_end(reader, next);
            return;
        case KT_SCAN_FOREIGN:
            fail(reader, "not a kerntape tape");
            break;
        case KT_SCAN_NEWER:
            fail(reader,
                 "written in the newer format version %u, and this kerntape reads up to %d; "
                 "upgrade it",
                 reader->scanner.version, KT_FORMAT_VERSION);
            break;
        case KT_SCAN_FAILED:
            fail(reader, "%s", strerror(errno));
            break;
        }
    }
}

/* Makes the stage ahead the current one, and lets the one after it settle its launches. */
static void advance(kerntape_reader *reader)
{
    stage *spent = reader->current;
    reader->current = reader->ahead;
    reader->ahead = spent;
    reader->damage_told = false;
    reader->next_late = 0;
    if (!reader->current->present)
        return;
    load(reader, reader->ahead);
    if (!reader->ahead->present)
        return;
    kt_bytes *late = &reader->ahead->frame.late;
    kt_outcome *outcomes = (kt_outcome *)late->data;
    size_t kept = 0;
    for (size_t i = 0; i < late->size / sizeof *outcomes; i++)
        if (!kt_frame_settle(&reader->current->frame, &outcomes[i]))
            outcomes[kept++] = outcomes[i];
    late->size = kept * sizeof *outcomes;
}

kerntape_reader *kerntape_reader_open(const char *path)
{
    size_t path_bytes = strlen(path) + 1;
    kerntape_reader *reader = calloc(1, sizeof *reader + path_bytes);
    if (!reader)
        return NULL;
    memcpy(reader->path, path, path_bytes);
    reader->catalog.tape = kt_unknown_tape;
    reader->current = &reader->stages[0];
    reader->ahead = &reader->stages[1];
    struct stat status;
    if (!kt_scanner_open(&reader->scanner, path) || fstat(reader->scanner.fd, &status) != 0) {
        fail(reader, "%s", strerror(errno));
        return reader;
    }
    reader->catalog.tape.bytes = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    load(reader, reader->ahead);
    advance(reader);
    return reader;
}

static bool next_damage(kerntape_reader *reader)
{
    if (reader->damage_told || !reader->current->damage[0])
        return false;
    reader->damage_told = true;
    reader->record = kt_record_blank(KERNTAPE_DAMAGE);
    reader->record.text = reader->current->damage;
    reader->record.count = reader->current->launches_missing;
    return true;
}

static bool next_settled_late(kerntape_reader *reader)
{
    const kt_bytes *late = &reader->current->frame.late;
    const kt_outcome *outcomes = (const kt_outcome *)late->data;
    while (reader->next_late < late->size / sizeof *outcomes)
        if (kt_overdue_settle(&reader->overdue, &outcomes[reader->next_late++], &reader->record))
            return true;
    return false;
}

static bool next_of_frame(kerntape_reader *reader)
{
    kerntape_record *record = &reader->record;
    kt_frame *frame = &reader->current->frame;
    /* A graph's kernel has the id of the graph's launch, whose outcome is not its own. */
    while (kt_frame_next(frame, record))
        if (record->timing != KERNTAPE_UNFINISHED || record->node >= 0 ||
            !kt_overdue_hold(&reader->overdue, record, kt_frame_is_listing(frame)))
            return true;
    return false;
}

const kerntape_record *kerntape_reader_next(kerntape_reader *reader)
{
    if (!reader)
        return NULL;
    for (; reader->current->present; advance(reader))
        if (next_damage(reader) || next_settled_late(reader) || next_of_frame(reader))
            return &reader->record;
    if (kt_overdue_give_up(&reader->overdue, &reader->record) || next_damage(reader))
        return &reader->record;
    return NULL;
}

const char *kerntape_reader_error(const kerntape_reader *reader)
{
    if (!reader)
        return "no memory to read a tape";
    /* An error that was met while reading ahead waits until the records before it are out. */
    return reader->error[0] && !reader->current->present ? reader->error : NULL;
}

const kerntape_tape *kerntape_reader_tape(const kerntape_reader *reader)
{
    return reader ? &reader->catalog.tape : &kt_unknown_tape;
}

void kerntape_reader_close(kerntape_reader *reader)
{
    if (!reader)
        return;
    kt_frame_free(&reader->stages[0].frame);
    kt_frame_free(&reader->stages[1].frame);
    kt_overdue_free(&reader->overdue);
    kt_catalog_free(&reader->catalog);
    kt_scanner_close(&reader->scanner);
    free(reader);
}
