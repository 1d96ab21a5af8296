/* The released tapes, cut at every offset: by a kill, and by a reader that is ahead of the disk. */
#include "unit.h"

#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <kerntape/reader.h>

#include "tape/marker.h"

static uint8_t tape[1 << 20];
static int file;
static char path[32];

/* Sums, since a launch whose GPU time comes late has no fixed place. */
typedef struct {
    uint64_t records, damaged, digest;
} reading;

static void read_on(kerntape_reader *reader, reading *sums)
{
    for (const kerntape_record *record; (record = kerntape_reader_next(reader));) {
        if (record->kind == KERNTAPE_DAMAGE) {
            sums->damaged++;
            continue;
        }
        const int64_t fields[] = {record->kind,    record->launch_id,     record->node,
                                  record->timing,  record->host_start_ns, record->gpu_start_ns,
                                  record->host_ns, record->gpu_ns,        record->count};
        uint64_t digest = 0;
        for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
            digest = (digest ^ digest >> 32 ^ (uint64_t)fields[i]) * UINT64_C(0x9E3779B97F4A7C15);
        sums->digest += digest;
        sums->records++;
    }
    assert_null(kerntape_reader_error(reader));
}

static reading read_whole(uint64_t frames)
{
    reading sums = {0};
    kerntape_reader *reader = kerntape_reader_open(path);
    read_on(reader, &sums);
    assert_int_equal(kerntape_reader_tape(reader)->frames, frames);
    kerntape_reader_close(reader);
    return sums;
}

static size_t end_of_frame_at(size_t offset)
{
    kt_marker marker;
    memcpy(&marker, tape + offset, sizeof marker);
    return offset + sizeof marker + marker.frame_bytes;
}

static void cut_everywhere(size_t size)
{
    reading intact = {0}, followed = {0};
    kerntape_reader *follower = kerntape_reader_open_as(path, KERNTAPE_READ_LIVE);
    for (size_t cut = 1, frames = 0, end = end_of_frame_at(0); cut <= size; cut++) {
        assert_int_equal(write(file, tape + cut - 1, 1), 1);
        bool amid = cut < end;
        reading found = read_whole(frames += !amid);
        if (!amid) {
            assert_true(found.records >= intact.records);
            intact = found;
            end = end_of_frame_at(cut);
        }
        assert_int_equal(found.damaged, amid);
        assert_int_equal(found.records, intact.records);
        assert_int_equal(found.digest, intact.digest);
        read_on(follower, &followed);
        assert_in_range(followed.records, 0, intact.records);
    }
    assert_true(intact.records > 0);
    assert_int_equal(followed.damaged, 0);
    if (kerntape_reader_tape(follower)->closed)
        assert_int_equal(followed.digest, intact.digest);
    kerntape_reader_close(follower);
}

TEST(a_cut_costs_only_its_own_frame)
{
    glob_t found;
    assert_int_equal(glob(KT_GOLDEN "/*.ktape", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *golden = fopen(found.gl_pathv[i], "rb");
        assert_non_null(golden);
        size_t size = fread(tape, 1, sizeof tape - sizeof(kt_marker), golden);
        fclose(golden);
        file = memfd_create("tape", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        cut_everywhere(size);
        close(file);
    }
    globfree(&found);
}

RUN_TESTS(cmocka_unit_test(a_cut_costs_only_its_own_frame))
