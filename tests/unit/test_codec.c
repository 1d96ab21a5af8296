#include "unit.h"

#include <string.h>
#include <zstd.h>

#include "tape/decoder.h"
#include "tape/encoder.h"

enum { ROWS = 3000 };

static uint8_t content[1 << 20];
static kt_decoder decoder;

static size_t finish(kt_encoder *encoder)
{
    const kt_bytes *frame = kt_encoder_finish(encoder);
    assert_non_null(frame);
    size_t size = ZSTD_decompress(content, sizeof content, frame->data, frame->size);
    assert_false(ZSTD_isError(size));
    kt_encoder_free(encoder);
    return size;
}

static uint64_t any_number(void)
{
    return ((uint64_t)mrand48() << 32 ^ (uint64_t)mrand48()) >> random_below(64);
}

TEST(rows_come_back_as_they_went_in)
{
    static kt_timing_row timings[ROWS];
    const char *texts[] = {"", "a", "\xff\n\"", NULL};
    kt_encoder *encoder = kt_encoder_new();
    for (size_t i = 0; i < ROWS; i++) {
        timings[i] = (kt_timing_row){.launch_step = i ? (int64_t)(0 - any_number()) : INT64_MIN,
                                     .gpu_gap_ns = (int64_t)any_number() & -KT_TICK_NS,
                                     .gpu_ns = any_number() * KT_TICK_NS};
        kt_encoder_add(encoder, KT_BLOCK_TIMING, &timings[i]);
        kt_encoder_add(encoder, KT_BLOCK_NOTE, &(kt_note_row){i, texts[i % 4]});
    }
    assert_true(kt_decoder_open(&decoder, (kt_span){content, content + finish(encoder)}));
    size_t count = 0;
    KT_EACH_ROW (&decoder, KT_BLOCK_TIMING, kt_timing_row, row)
        assert_memory_equal(&row, &timings[count++], sizeof row);
    KT_EACH_ROW (&decoder, KT_BLOCK_NOTE, kt_note_row, row) {
        assert_string_equal(row.text, row.time_ns % 4 == 3 ? "" : texts[row.time_ns % 4]);
        count++;
    }
    assert_int_equal(count, 2 * ROWS);
}

/* The checksum stops damage; this is content that was written wrong and has a good checksum. */
TEST(mangled_content_is_refused_or_read_within_its_bounds)
{
    kt_encoder *encoder = kt_encoder_new();
    for (uint64_t i = 0; i < 20; i++)
        kt_encoder_add(encoder, KT_BLOCK_LOSS, &(kt_loss_row){any_number(), i, 0, "why"});
    size_t size = finish(encoder), refused = 0;
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t *copy = memcpy(malloc(size), content, size);
        copy[random_below((int64_t)size)] = (uint8_t)random_below(256);
        if (kt_decoder_open(&decoder, (kt_span){copy, copy + size}))
            KT_EACH_ROW (&decoder, KT_BLOCK_LOSS, kt_loss_row, row)
                assert_in_range(strlen(row.reason), 0, size);
        else
            refused++;
        free(copy);
    }
    assert_in_range(refused, 1, 19999);
}

TEST(a_frame_past_the_limits_is_not_written)
{
    kt_encoder *encoder = kt_encoder_new();
    for (size_t i = 0; i <= KT_MAX_ROWS; i++)
        kt_encoder_add(encoder, KT_BLOCK_LAUNCH, &(kt_launch_row){0});
    assert_true(kt_encoder_is_full(encoder));
    assert_null(kt_encoder_finish(encoder));
    kt_encoder_free(encoder);
}

RUN_TESTS(cmocka_unit_test(rows_come_back_as_they_went_in),
          cmocka_unit_test(mangled_content_is_refused_or_read_within_its_bounds),
          cmocka_unit_test(a_frame_past_the_limits_is_not_written))
