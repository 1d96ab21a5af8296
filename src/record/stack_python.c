#include "record/stack_python.h"

#include <stdatomic.h>
#include <string.h>

#include "record/loader.h"
#include "record/stack_layout.h"
#include "record/stack_store.h"
#include "record/symbols.h"
#include "record/utf8.h"

enum {
    OWNED_BY_GENERATOR = 1,
    FIRST_SHIM_OWNER = 3,
    REFERENCE_TAGS = 3, /* from 3.14, the low bits of a frame's pointer to its code */
    LONGEST_TEXT = 1024,
    KNOWN_LINES = 4096,
    LINE_BITS = 20,
    PYTHON_SEED = 3,
};

typedef struct {
    const char *code;
    int32_t line;
} frame;

typedef struct {
    const char *data;
    size_t length, width;
} string;

static kt_python python;
static int (*holds_gil)(void);
static void *(*thread_state)(void); /* of any release, whatever its layout */

/* A line table has to be read from its start. So each of these holds the top of a digest of a code
 * object and an instruction, and below it that instruction's line +1. */
static _Atomic uint64_t known_lines[KNOWN_LINES];

#define FIELD(type, object, offset) (*(type const *)((object) + (offset)))

static string string_at(const char *object)
{
    uint8_t state = FIELD(uint8_t, object, KT_PY_STRING_STATE);
    bool compact = state & 0x20, ascii = state & 0x40;
    const char *after =
        object + (compact && ascii ? python.layout->ascii_size : python.layout->compact_size);
    const char *data = compact ? after : FIELD(char *, after, 0);
    return (string){data, data ? FIELD(size_t, object, KT_PY_LENGTH) : 0, state >> 2 & 7};
}

static uint64_t digest_string(uint64_t digest, const char *object)
{
    string text = string_at(object);
    size_t length = text.length < LONGEST_TEXT ? text.length : LONGEST_TEXT;
    return kt_digest_bytes(digest + text.width, text.data, length * text.width);
}

static const char *keep_string(const char *object)
{
    string text = string_at(object);
    char bytes[LONGEST_TEXT];
    size_t length = 0;
    for (size_t i = 0; i < text.length && length + KT_LONGEST_UTF8 < sizeof bytes; i++) {
        uint32_t point = text.width == 1   ? FIELD(uint8_t, text.data, i)
                         : text.width == 2 ? FIELD(uint16_t, text.data, 2 * i)
                                           : FIELD(uint32_t, text.data, 4 * i);
        /* Python keeps a file name's undecodable bytes as these surrogates. */
        if (point >= 0xdc80 && point <= 0xdcff)
            bytes[length++] = (char)point;
        else
            length += kt_put_utf8(point, bytes + length);
    }
    bytes[length] = 0;
    return kt_store_text(bytes);
}

static int32_t line_of(const char *code, int64_t instruction)
{
    const kt_python_layout *layout = python.layout;
    const char *table = FIELD(char *, code, layout->code_lines);
    const uint8_t *bytes = (const uint8_t *)table + KT_PY_BYTES_DATA;
    int32_t first_line = FIELD(int32_t, code, layout->code_first_line);

    /* Another code object may have had this address. Without a version, only content tells. */
    uint32_t version = layout->code_version ? FIELD(uint32_t, code, layout->code_version) : 0;
    uint64_t key = kt_digest_word((uintptr_t)code, 0);
    key = kt_digest_word(key, (uint64_t)first_line << 32 | (uint32_t)instruction);
    key = version ? kt_digest_word(key, version)
                  : kt_digest_bytes(key, bytes, FIELD(size_t, table, KT_PY_LENGTH));

    _Atomic uint64_t *slot = &known_lines[key % KNOWN_LINES];
    uint64_t tag = key >> LINE_BITS << LINE_BITS;
    uint64_t known = atomic_load_explicit(slot, memory_order_relaxed) ^ tag;
    if (!(known >> LINE_BITS))
        return (int32_t)known - 1;
    int32_t line =
        kt_python_line(layout, bytes, FIELD(size_t, table, KT_PY_LENGTH), first_line, instruction);
    if (line < (1 << LINE_BITS) - 1)
        atomic_store_explicit(slot, tag | (uint64_t)(line + 1), memory_order_relaxed);
    return line;
}

/* False for a frame that Python's own tracebacks leave out: a shim, or one not yet begun. */
static bool read_frame(const char *at, frame *found)
{
    const kt_python_layout *layout = python.layout;
    uint8_t owner = layout->frame_owner ? FIELD(uint8_t, at, layout->frame_owner) : 0;
    if (owner >= FIRST_SHIM_OWNER)
        return false;
    const char *code =
        (const char *)(FIELD(uintptr_t, at, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS);
    if (!code || FIELD(void *, code, KT_PY_TYPE) != python.code_type)
        return false;
    int64_t instruction;
    if (layout->minor == 10) {
        instruction = FIELD(int32_t, at, layout->frame_instruction);
    } else {
        instruction = (FIELD(char *, at, layout->frame_instruction) - code - layout->code_size) / 2;
        if (owner != OWNED_BY_GENERATOR &&
            instruction < FIELD(int32_t, code, layout->code_first_traceable))
            return false;
    }
    *found = (frame){code, line_of(code, instruction)};
    return true;
}

static bool describe(const void *frames, size_t index, kt_location *location)
{
    const frame *of = (const frame *)frames + index;
    if (python.is_finalizing())
        return false;
    location->file = keep_string(FIELD(char *, of->code, python.layout->code_file));
    location->function = keep_string(FIELD(char *, of->code, python.layout->code_name));
    location->line = of->line;
    return location->file && location->function;
}

bool kt_python_load(void)
{
    /* That also keeps the interpreter loaded. */
    holds_gil =
        (int (*)(void))kt_loader_keep(kt_symbol_find("PyGILState_Check", NULL, NULL).address);
    thread_state =
        (void *(*)(void))kt_symbol_find("PyGILState_GetThisThreadState", NULL, NULL).address;
    python = kt_python_find();
    return holds_gil && python.layout;
}

bool kt_python_holds_gil(void)
{
    /* An interpreter that is not running answers yes to every thread. */
    return holds_gil && holds_gil() && (!thread_state || thread_state());
}

/* An interpreter that is finalising frees the frames of its daemon threads, even of those that are
 * still in a call. It raises its flag first, so the flag is read before each frame. */
kt_location *kt_python_take(void)
{
    const kt_python_layout *layout = python.layout;
    const char *thread = python.this_thread();
    if (!thread || python.is_finalizing())
        return NULL;
    const char *at = FIELD(char *, thread, layout->thread_frame);
    if (at && (layout->minor == 11 || layout->minor == 12))
        at = FIELD(char *, at, layout->cframe_frame);

    frame frames[KT_DEEPEST_STACK];
    uint64_t keys[KT_DEEPEST_STACK];
    size_t count = 0;
    for (int steps = 0; at && count < KT_DEEPEST_STACK && steps < 4 * KT_DEEPEST_STACK; steps++) {
        if (python.is_finalizing())
            return NULL;
        frame *found = &frames[count];
        if (read_frame(at, found)) {
            uint64_t key = kt_digest_word(PYTHON_SEED, (uint32_t)found->line);
            key = digest_string(key, FIELD(char *, found->code, layout->code_file));
            keys[count++] = digest_string(key, FIELD(char *, found->code, layout->code_name));
        }
        at = FIELD(char *, at, layout->frame_caller);
    }
    return kt_store_stack(keys, count, describe, frames);
}
