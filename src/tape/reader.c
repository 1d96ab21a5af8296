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

#include "tape/overdue.h"
#include "tape/scanner.h"
#include "tape/series.h"

/* How far past its last segment a reader looks for GPU times: about ten seconds. */
enum { MOST_FRAMES_PAST = 20 };

typedef struct {
    kt_frame frame;
    bool present;
    char damage[200]; /* what is missing before this frame, or before the end; may be empty */
    int64_t launches_missing;
} stage;

struct kerntape_reader {
    unsigned how;
    bool fleeting, resting;
    bool amid; /* it began at a later frame, and does not miss those before */
    bool eager, repeats;
    uint64_t last_segment, frames_past;
    bool continued;        /* the last frame said that another file follows */
    bool has_detail;       /* a frame other than a summary has been read */
    bool looked_again;     /* at the end of this file, once the next was there */
    uint64_t bytes_before; /* in the files before this one */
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
    snprintf(reader->error, sizeof reader->error, "%.*s: %s", PATH_MAX,
             reader->scanner.path ? reader->scanner.path : reader->path, cause);
}

typedef struct {
    char text[40];
} phrase;

/* Damage is told under the first file's name. */
static phrase in_segment(const kerntape_reader *reader)
{
    phrase words = {""};
    if (reader->bytes_before)
        snprintf(words.text, sizeof words.text, " of segment %" PRId64,
                 reader->catalog.tape.segment);
    return words;
}

static void describe_gap(kerntape_reader *reader, stage *next)
{
    const kt_frame_row *head = &next->frame.head;
    uint64_t skipped = reader->scanner.frame_offset - reader->intact_bytes;
    if (!reader->catalog.tape.frames && !reader->bytes_before) {
        reader->expected_sequence = reader->amid ? head->sequence : head->segment_sequence;
        reader->expected_launch = reader->amid ? head->first_launch : head->segment_launch;
    }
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
    char where[100];
    if (!skipped && !reader->intact_bytes && reader->bytes_before)
        snprintf(where, sizeof where, "before segment %" PRIu64 ":", head->segment);
    else
        snprintf(where, sizeof where, "damaged at byte %" PRIu64 "%s: %" PRIu64 " bytes skipped,",
                 reader->intact_bytes, in_segment(reader).text, skipped);
    snprintf(next->damage, sizeof next->damage,
             "%s %" PRIu64 " frame%s with %" PRIu64 " launch%s missing", where, frames,
             frames == 1 ? "" : "s", launches, launches == 1 ? "" : "es");
}

static void describe_end(kerntape_reader *reader, stage *end)
{
    uint64_t skipped = reader->scanner.offset - reader->intact_bytes;
    if (reader->scanner.offset == 0 && !reader->bytes_before)
        snprintf(end->damage, sizeof end->damage, "the file is empty");
    else if (skipped)
        snprintf(end->damage, sizeof end->damage,
                 "cut or damaged at byte %" PRIu64 "%s: the last %" PRIu64
                 " bytes hold no intact frame, and %s",
                 reader->intact_bytes, in_segment(reader).text, skipped,
                 reader->catalog.tape.closed ? "follow the tape's end"
                                             : "all records from there on are missing");
    else if (reader->continued && reader->how & KERNTAPE_READ_SERIES)
        snprintf(end->damage, sizeof end->damage,
                 "it goes on in segment %" PRId64 ", whose file is not beside it",
                 reader->catalog.tape.segment + 1);
    else if (reader->continued && !reader->catalog.tape.segment && !reader->catalog.tape.summarised)
        snprintf(end->damage, sizeof end->damage, "it goes on in other files, which are not read");
}

static void meet_summary(kerntape_reader *reader, stage *next)
{
    kt_frame *frame = &next->frame;
    frame->hides_summary = frame->head.summarises && !(reader->how & KERNTAPE_READ_SUMMARIES);
    if (!frame->head.summarises)
        return;
    reader->catalog.tape.summarised = kt_amount(frame->head.first_launch);
    if (!frame->hides_summary || reader->how & KERNTAPE_READ_SERIES)
        return;
    next->launches_missing = (int64_t)(frame->head.first_launch & UINT64_MAX >> 16);
    snprintf(next->damage, sizeof next->damage,
             "its first %" PRId64 " launches have given way to summaries", next->launches_missing);
}

static void accept_frame(kerntape_reader *reader, stage *next)
{
    const kt_frame *frame = &next->frame;
    describe_gap(reader, next);
    meet_summary(reader, next);
    next->frame.hides_repeats = reader->has_detail && !next->damage[0];
    reader->has_detail |= !frame->head.summarises;
    reader->continued = frame->head.continued != 0;
    next->present = true;
    reader->intact_bytes = reader->scanner.offset;
    reader->expected_sequence = frame->head.sequence + 1;
    reader->expected_launch = frame->head.first_launch + frame->tracks[KT_LAUNCHES].count;

    kerntape_tape *tape = &reader->catalog.tape;
    tape->frames++;
    if (!reader->bytes_before) /* after that, the files' names count, so they only go up */
        tape->segment = kt_amount(frame->head.segment);
    tape->format_version = reader->scanner.version;
    tape->end_ns = (int64_t)frame->head.time_ns;
    tape->closed = frame->head.closed != 0;
    tape->cost_ns = kt_less_one(frame->head.cost_ns);
    int64_t clock_error_ns = (int64_t)frame->head.clock_error_ns;
    if (clock_error_ns && clock_error_ns > tape->clock_error_ns)
        tape->clock_error_ns = clock_error_ns;
}

static bool is_live(const kerntape_reader *reader)
{
    return reader->how & KERNTAPE_READ_LIVE && !reader->catalog.tape.closed &&
           S_ISREG(reader->scanner.status.st_mode);
}

static bool find_segment(const kerntape_reader *reader, uint64_t segment, kt_path *path,
                         struct stat *status)
{
    return segment && kt_segment_path(reader->path, segment, path) &&
           stat(path->text, status) == 0 && S_ISREG(status->st_mode);
}

/* At the end of a file: whether there is more to scan, in it or in another. */
static bool go_on(kerntape_reader *reader, stage *next)
{
    kerntape_tape *tape = &reader->catalog.tape;
    if (!(reader->how & KERNTAPE_READ_SERIES) || tape->closed)
        return false;
    kt_path path;
    struct stat status;
    uint64_t segment = (uint64_t)tape->segment + 1;
    bool whole = reader->continued || reader->scanner.gone;
    if (!find_segment(reader, segment, &path, &status) &&
        !((whole || (!tape->frames && (reader->scanner.offset || !is_live(reader)))) &&
          find_segment(reader, segment = kt_segment_after(reader->path, segment - 1), &path,
                       &status)))
        return false;
    if (!whole && !reader->looked_again && S_ISREG(reader->scanner.status.st_mode)) {
        /* Its last frame may have been written just after we reached its end. */
        kt_scanner_rewind(&reader->scanner, reader->intact_bytes);
        return reader->looked_again = true;
    }
    reader->continued = reader->looked_again = false;
    describe_end(reader, next);
    reader->bytes_before += reader->scanner.offset ? reader->scanner.offset : 1;
    reader->intact_bytes = 0;
    tape->segment = kt_amount(segment);
    kt_scanner_close(&reader->scanner);
    if (!kt_scanner_open(&reader->scanner, path.text, reader->fleeting))
        fail(reader, "%s", strerror(errno));
    reader->scanner.recognised = true; /* so whatever it holds is damage, and no other format */
    return true;
}

static void load(kerntape_reader *reader, stage *next)
{
    next->present = false;
    next->damage[0] = 0;
    next->launches_missing = KERNTAPE_UNKNOWN;
    while (!next->present && !reader->error[0]) {
        kt_scan scan = kt_scanner_next(&reader->scanner, &next->frame.content);
        reader->catalog.tape.bytes_read = reader->bytes_before + reader->scanner.offset;
        switch (scan) {
        case KT_SCAN_FRAME:
            if (kt_frame_open(&next->frame, &reader->catalog))
                accept_frame(reader, next);
            else if (reader->catalog.excess)
                fail(reader, "%s, which no recorder writes", reader->catalog.excess);
            else if (reader->catalog.failed)
                fail(reader, "%s", strerror(ENOMEM));
            break;
        case KT_SCAN_END:
            if (go_on(reader, next))
                break;
            if (is_live(reader)) /* what is left may be the start of a frame */
                kt_scanner_rewind(&reader->scanner, reader->intact_bytes);
            else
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
    reader->frames_past += reader->current->frame.head.segment > reader->last_segment;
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

static void add_up_sizes(kerntape_reader *reader, uint64_t first_segment)
{
    kt_path path;
    struct stat status;
    for (uint64_t segment = first_segment + 1; find_segment(reader, segment, &path, &status);
         segment++)
        reader->catalog.tape.bytes += (uint64_t)status.st_size;
}

static kerntape_reader *new_reader(const char *path, unsigned how, uint64_t last_segment)
{
    size_t path_bytes = strlen(path) + 1;
    kerntape_reader *reader = calloc(1, sizeof *reader + path_bytes);
    if (!reader)
        return NULL;
    memcpy(reader->path, path, path_bytes);
    kt_path head;
    reader->how = kt_segment_of(path, &head) ? how & ~(unsigned)KERNTAPE_READ_SERIES : how;
    reader->fleeting = how & KERNTAPE_READ_LIVE || last_segment != UINT64_MAX;
    reader->last_segment = last_segment;
    reader->catalog.tape = kt_unknown_tape;
    reader->current = &reader->stages[0];
    reader->ahead = &reader->stages[1];
    return reader;
}

static kerntape_reader *open_reader(const char *path, unsigned how, uint64_t last_segment)
{
    kerntape_reader *reader = new_reader(path, how, last_segment);
    if (!reader)
        return NULL;
    if (!kt_scanner_open(&reader->scanner, path, reader->fleeting)) {
        fail(reader, "%s", strerror(errno));
        return reader;
    }
    const struct stat *status = &reader->scanner.status;
    reader->catalog.tape.bytes = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    load(reader, reader->ahead);
    if (reader->how & KERNTAPE_READ_SERIES && reader->catalog.tape.bytes)
        add_up_sizes(reader, (uint64_t)reader->catalog.tape.segment);
    advance(reader);
    return reader;
}

kerntape_reader *kerntape_reader_open(const char *path)
{
    return open_reader(path, 0, UINT64_MAX);
}

kerntape_reader *kerntape_reader_open_as(const char *path, unsigned how)
{
    return open_reader(path, how, UINT64_MAX);
}

kerntape_reader *kt_reader_open_through(const char *head, uint64_t last)
{
    return open_reader(head, KERNTAPE_READ_SERIES | KERNTAPE_READ_SUMMARIES, last);
}

static kerntape_reader *open_at(const char *head, unsigned how, uint64_t segment, uint64_t offset)
{
    kerntape_reader *reader = new_reader(head, how, UINT64_MAX);
    if (!reader)
        return NULL;
    kt_path path;
    bool named = segment && kt_segment_path(head, segment, &path);
    if (!kt_scanner_open(&reader->scanner, named ? path.text : head, reader->fleeting)) {
        fail(reader, "%s", strerror(errno));
        return reader;
    }
    reader->amid = true;
    kt_scanner_rewind(&reader->scanner, reader->intact_bytes = offset);
    load(reader, reader->ahead);
    advance(reader);
    return reader;
}

kerntape_reader *kt_reader_open_at(const char *head, uint64_t segment, uint64_t offset)
{
    return open_at(head, KERNTAPE_READ_SERIES, segment, offset);
}

kerntape_reader *kt_reader_open_eagerly(const char *head, uint64_t segment, uint64_t offset)
{
    unsigned how = KERNTAPE_READ_SERIES | KERNTAPE_READ_SUMMARIES | KERNTAPE_READ_LIVE;
    kerntape_reader *reader = segment || offset ? open_at(head, how, segment, offset)
                                                : kerntape_reader_open_as(head, how);
    if (reader)
        reader->eager = true;
    return reader;
}

bool kt_reader_repeats(const kerntape_reader *reader)
{
    return reader->repeats;
}

const kerntape_record *kt_reader_unfinished(const kerntape_reader *reader,
                                            const kerntape_record *after)
{
    return kt_overdue_after(&reader->overdue, after);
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
            return reader->repeats = true;
    return false;
}

static bool next_of_frame(kerntape_reader *reader)
{
    kerntape_record *record = &reader->record;
    kt_frame *frame = &reader->current->frame;
    /* A graph's kernel has the id of the graph's launch, whose outcome is not its own. */
    while (kt_frame_next(frame, record))
        if (record->timing != KERNTAPE_UNFINISHED || record->node >= 0 || record->summary ||
            !kt_overdue_hold(&reader->overdue, frame, record) || reader->eager)
            return true;
    return false;
}

/* Past the last segment, frames serve only to settle what is overdue. */
static bool next_of_stage(kerntape_reader *reader)
{
    if (!reader->frames_past)
        return next_damage(reader) || next_settled_late(reader) || next_of_frame(reader);
    reader->damage_told = true;
    if (next_settled_late(reader))
        return true;
    if (!reader->overdue.launches || reader->frames_past > MOST_FRAMES_PAST) {
        reader->ahead->present = false;
        reader->ahead->damage[0] = 0;
    }
    return false;
}

/* A folder of live tapes has a reader for each, so they keep little while they wait. */
static void rest(kerntape_reader *reader)
{
    for (stage *each = reader->stages; each != reader->stages + 2; each++) {
        kt_frame_free(&each->frame);
        memset(&each->frame, 0, sizeof each->frame);
    }
    reader->resting = true;
}

const kerntape_record *kerntape_reader_next(kerntape_reader *reader)
{
    if (!reader)
        return NULL;
    reader->repeats = false;
    if (reader->resting) {
        reader->resting = false;
        load(reader, reader->ahead);
        advance(reader);
    }
    for (; reader->current->present; advance(reader))
        if (next_of_stage(reader))
            return &reader->record;
    if (is_live(reader) && !reader->error[0]) {
        if (next_damage(reader))
            return &reader->record;
        rest(reader);
        return NULL;
    }
    reader->repeats = kt_overdue_give_up(&reader->overdue, &reader->record);
    if (reader->repeats || next_damage(reader))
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
