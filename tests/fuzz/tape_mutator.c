/* Changes tapes at three depths: the file's bytes; a frame's content, which then gets a good
 * checksum; and its rows, which stay well-formed and so reach the analyses. */
#include <zstd.h>

#include "harness.h"
#include "tape/encoder.h"
#include "tape/frame.h"
#include "tape/marker.h"

enum { MOST_CONTENT_BYTES = 1 << 16, MOST_ROWS = 1000, MOST_TEXTS = 8, TEXT_BYTES = 400 };

typedef struct {
    size_t start, bytes; /* with its marker */
} place;

typedef struct {
    size_t count;
    uint64_t fields[MOST_ROWS * KT_MAX_COLUMNS]; /* the row structs, in which each is 8 bytes */
} block;

static uint8_t content[MOST_CONTENT_BYTES];
static block blocks[KT_BLOCK_END];
static char texts[MOST_TEXTS][TEXT_BYTES + 1];
static size_t text_count;

static bool choose_frame(const uint8_t *data, size_t size, place *chosen)
{
    size_t count = 0;
    for (const uint8_t *at = data, *end = data + size;
         (at = memmem(at, (size_t)(end - at), KT_MARKER_TAG, KT_MARKER_TAG_BYTES)); at++) {
        kt_marker marker;
        if ((size_t)(end - at) < sizeof marker)
            break;
        memcpy(&marker, at, sizeof marker);
        if (marker.frame_bytes <= (size_t)(end - at) - sizeof marker && one_in(++count))
            *chosen = (place){(size_t)(at - data), sizeof marker + marker.frame_bytes};
    }
    return count;
}

/* Returns the new size, or 0 if there is no room. */
static size_t replace(uint8_t *data, size_t size, size_t most, place old, const uint8_t *new,
                      size_t bytes)
{
    if (size - old.bytes + bytes > most)
        return 0;
    memmove(data + old.start + bytes, data + old.start + old.bytes, size - old.start - old.bytes);
    memcpy(data + old.start, new, bytes);
    return size - old.bytes + bytes;
}

static const kt_bytes *pack(size_t size)
{
    static uint8_t packed[sizeof(kt_marker) + ZSTD_COMPRESSBOUND(MOST_CONTENT_BYTES)];
    static kt_bytes frame = {packed};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t bytes = ZSTD_compress2(zstd, packed + sizeof(kt_marker),
                                  sizeof packed - sizeof(kt_marker), content, size);
    ZSTD_freeCCtx(zstd);
    kt_marker marker = kt_marker_make((uint32_t)bytes);
    memcpy(packed, &marker, sizeof marker);
    frame.size = sizeof marker + bytes;
    return &frame;
}

static bool decode(size_t size)
{
    static kt_decoder decoder;
    if (!kt_decoder_open(&decoder, (kt_span){content, content + size}))
        return false;
    for (kt_block_type type = KT_BLOCK_FRAME; type < KT_BLOCK_END; type++)
        blocks[type].count = kt_decoder_take(&decoder, type, blocks[type].fields, MOST_ROWS);
    text_count = 0;
    return true;
}

static uint64_t *row_of(kt_block_type type, size_t row)
{
    return blocks[type].fields + row * kt_schema[type].column_count;
}

static uint64_t other_text(uint64_t old)
{
    char *text = texts[text_count++ % MOST_TEXTS], changed[TEXT_BYTES + 1];
    snprintf(changed, sizeof changed, "%s", old ? (const char *)old : "");
    changed[one_in(8) ? 0 : LLVMFuzzerMutate((uint8_t *)changed, strlen(changed), TEXT_BYTES)] = 0;
    return (uint64_t)memcpy(text, changed, sizeof changed);
}

/* A sum overflows only if several rows are odd, so it often changes a run of them. */
static void change_column(kt_block_type type)
{
    size_t count = blocks[type].count, column = below(kt_schema[type].column_count);
    size_t first = one_in(4) ? 0 : below(count), step = 1 + below(2) * below(4);
    size_t end = one_in(2) ? first + 1 : one_in(2) ? count : first + 1 + below(count - first);
    uint64_t value = row_of(type, one_in(4) ? below(count) : first)[column];
    if (!one_in(8))
        value = kt_schema[type].columns[column].encoding == KT_TEXT ? other_text(value)
                                                                    : other_number(value);
    for (size_t row = first; row < end; row += step)
        row_of(type, row)[column] = value;
}

static void change_rows(kt_block_type type)
{
    size_t *count = &blocks[type].count, first = below(*count), bytes = kt_schema[type].row_bytes;
    size_t run = one_in(2) ? 1 : 1 + below(*count - first);
    if (!*count) {
        memset(row_of(type, (*count)++), 0, bytes);
        for (int changes = 0; changes < 4; changes++)
            change_column(type);
    } else if (one_in(2) && *count + run <= MOST_ROWS) {
        memmove(row_of(type, first + run), row_of(type, first), (*count - first) * bytes);
        *count += run;
    } else {
        memmove(row_of(type, first), row_of(type, first + run), (*count - first - run) * bytes);
        *count -= run;
    }
}

static const kt_bytes *change_some(void)
{
    static kt_encoder *encoder;
    if (!encoder)
        encoder = kt_encoder_new();
    for (size_t changes = 1 + below(4); changes;) {
        kt_block_type type = (kt_block_type)(1 + below(KT_BLOCK_END - 1));
        if (!blocks[type].count && !one_in(10))
            continue;
        (blocks[type].count && !one_in(6) ? change_column : change_rows)(type);
        changes--;
    }
    for (kt_block_type type = KT_BLOCK_FRAME; type < KT_BLOCK_END; type++)
        for (size_t row = 0; row < blocks[type].count; row++)
            kt_encoder_add(encoder, type, row_of(type, row));
    return kt_encoder_finish(encoder);
}

static bool is_intact(const kt_bytes *packed)
{
    static kt_frame frame;
    kt_catalog catalog = {0};
    frame.content.size = 0;
    require(kt_bytes_reserve(&frame.content, MOST_CONTENT_BYTES), "no memory");
    size_t size =
        ZSTD_decompress(frame.content.data, MOST_CONTENT_BYTES, packed->data, packed->size);
    frame.content.size = ZSTD_isError(size) ? 0 : size;
    bool intact = kt_frame_open(&frame, &catalog);
    kt_catalog_free(&catalog);
    return intact;
}

/* Returns 0 if it made no change. */
static size_t change_frame(uint8_t *data, size_t size, size_t most)
{
    place old;
    if (!choose_frame(data, size, &old))
        return 0;
    if (one_in(40))
        return replace(data, size, most, old, content, 0);
    size_t bytes = ZSTD_decompress(content, sizeof content, data + old.start, old.bytes);
    if (ZSTD_isError(bytes))
        return 0;
    const kt_bytes *new = one_in(8)       ? pack(LLVMFuzzerMutate(content, bytes, sizeof content))
                          : decode(bytes) ? change_some()
                                          : NULL;
    /* Many changes break a reference, and a frame that is dropped shows nothing more. */
    if (!new || (!is_intact(new) && !one_in(3)))
        return 0;
    return replace(data, size, most, old, new->data, new->size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    srand48(seed);
    for (int tries = one_in(16) ? 0 : 8; tries; tries--) {
        size_t changed = change_frame(data, size, most);
        if (changed)
            return changed;
    }
    return LLVMFuzzerMutate(data, size, most);
}

/* Puts a frame of the other input before one of this, or in its place. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t most, unsigned seed)
{
    srand48(seed);
    place old, new;
    if (size > most || !choose_frame(data, size, &old) || !choose_frame(other, other_size, &new))
        return 0;
    old.bytes *= below(2);
    return replace(memcpy(out, data, size), size, most, old, other + new.start, new.bytes);
}
