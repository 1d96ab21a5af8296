#include "unit.h"

#include <string.h>
#include <zstd.h>

#include "tape/decoder.h"
#include "tape/encoder.h"

enum { ROWS = 3000 };

static uint8_t content[4 << 20];
static kt_decoder decoder;

static size_t finish(kt_encoder *encoder)
{
    const kt_bytes *frame = kt_encoder_finish(encoder);
    assert_non_null(frame);
    size_t size = ZSTD_decompress(content, sizeof content, frame->data, frame->size);
    assert_false(ZSTD_isError(size));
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
    kt_encoder_free(encoder);
}

enum { MOST_DRAWN_ROWS = 300, TEXTS = 16 };

typedef union {
    uint64_t number;
    const char *text;
} field;

static field drawn[KT_BLOCK_END][MOST_DRAWN_ROWS * KT_MAX_COLUMNS];
static char any_texts[TEXTS][200]; /* the first stays empty */

/* The decoder has a way of its own for columns of zeros, and for values of one to three bytes. */
static void draw_column(kt_block_type type, size_t column, size_t rows)
{
    const kt_column_schema *about = &kt_schema[type].columns[column];
    const unsigned widths[] = {0, 6, 7, 8, 14, 21, 22, 64};
    unsigned bits = widths[random_below(sizeof widths / sizeof *widths)];
    for (size_t row = 0; row < rows; row++) {
        field *value = &drawn[type][row * kt_schema[type].column_count + column];
        uint64_t number = bits == 64 ? any_number() : (uint64_t)random_below(INT64_C(1) << bits);
        if (about->encoding == KT_TEXT)
            value->text = any_texts[number % TEXTS];
        else
            value->number =
                (random_below(2) && about->encoding == KT_SIGNED ? ~number : number) * about->scale;
    }
}

static void expect_drawn(kt_block_type type, size_t rows)
{
    static field taken[MOST_DRAWN_ROWS * KT_MAX_COLUMNS];
    const kt_block_schema *schema = &kt_schema[type];
    assert_int_equal(decoder.blocks[type].rows, rows);
    for (size_t done = 0; done < rows;)
        done += kt_decoder_take(&decoder, type, taken + done * schema->column_count,
                                (size_t)random_below(40));
    for (size_t i = 0; i < rows * schema->column_count; i++)
        if (schema->columns[i % schema->column_count].encoding == KT_TEXT)
            assert_string_equal(taken[i].text, drawn[type][i].text);
        else
            assert_int_equal(taken[i].number, drawn[type][i].number);
}

TEST(every_column_of_every_block_comes_back_frame_after_frame)
{
    for (size_t text = 1; text < TEXTS; text++)
        for (int64_t length = random_below(sizeof *any_texts); length--;)
            any_texts[text][length] = (char)(1 + random_below(255));
    kt_encoder *encoder = kt_encoder_new();
    for (int frame = 0; frame < 100; frame++) {
        size_t rows[KT_BLOCK_END];
        for (kt_block_type type = KT_BLOCK_FRAME; type < KT_BLOCK_END; type++) {
            size_t columns = kt_schema[type].column_count;
            assert_int_equal(kt_schema[type].row_bytes, columns * sizeof(field));
            rows[type] = (size_t)random_below(random_below(2) ? 3 : MOST_DRAWN_ROWS);
            for (size_t column = 0; column < columns; column++)
                draw_column(type, column, rows[type]);
            for (size_t row = 0; row < rows[type]; row++)
                kt_encoder_add(encoder, type, &drawn[type][row * columns]);
        }
        assert_true(kt_decoder_open(&decoder, (kt_span){content, content + finish(encoder)}));
        for (kt_block_type type = KT_BLOCK_FRAME; type < KT_BLOCK_END; type++)
            expect_drawn(type, rows[type]);
    }
    kt_encoder_free(encoder);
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
    kt_encoder_free(encoder);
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
          cmocka_unit_test(every_column_of_every_block_comes_back_frame_after_frame),
          cmocka_unit_test(mangled_content_is_refused_or_read_within_its_bounds),
          cmocka_unit_test(a_frame_past_the_limits_is_not_written))
