#include "analyze/symbolizer.h"

#include <inttypes.h>

#include "analyze/binary.h"
#include "analyze/memory.h"

enum { MOST_ADDRESSES = 1 << 16 };

/* A binary that was found, by its build id: the job's ranks may know it under different paths. */
typedef struct kt_build {
    char *id;
    kt_binary *binary;
    UT_hash_handle hh;
} build;

typedef struct kt_address {
    char *key;
    UT_hash_handle hh;
    size_t count;
    kt_named_frame frames[];
} address;

static kt_binary *binary_of(kt_symbolizer *symbolizer, const kerntape_location *location)
{
    build *known;
    HASH_FIND_STR(symbolizer->builds, location->build_id, known);
    if (known)
        return known->binary;
    kt_binary *binary = kt_binary_open(location->module, location->build_id);
    if (binary) {
        known = XCNEW(build);
        *known = (build){.id = xstrdup(location->build_id), .binary = binary};
        HASH_ADD_KEYPTR(hh, symbolizer->builds, known->id, strlen(known->id), known);
    }
    return binary;
}

/* The length of the name of an operator at `text`, whose signs are no brackets; or 0. */
static size_t operator_length(const char *text)
{
    size_t word = strlen("operator");
    if (strncmp(text, "operator", word) != 0)
        return 0;
    return word + (strncmp(text + word, "()", 2) ? strspn(text + word, "<>=+-*/%&|^!~[],") : 2);
}

/* In place: "void ns::f<int>(int) const" becomes "ns::f". */
static char *strip_types(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *out = name;
    int depth = 0;
    bool had_parameters = false;
    for (const char *in = name; *in; in++) {
        size_t length = operator_length(in);
        if (length) {
            if (!depth)
                out = (char *)memmove(out, in, length) + length;
            in += length - 1;
        } else if (!strncmp(in, anonymous, strlen(anonymous))) {
            in += strlen(anonymous) - 1;
        } else if (strchr("(<[", *in)) {
            had_parameters |= !depth++ && *in == '(';
        } else if (strchr(")>]", *in)) {
            depth -= depth > 0;
        } else if (!depth && *in == ' ') {
            /* Before the parameters, a word ends the return type. After them it is a qualifier. */
            if (had_parameters)
                in += strspn(in + 1, "abcdefghijklmnopqrstuvwxyz&");
            else if (in[1] != '<')
                out = name;
        } else if (!depth) {
            *out++ = *in;
        }
    }
    *out = 0;
    return name;
}

static kt_named_frame name_frame(kt_demangler *demangler, const kt_source_frame *source,
                                 const kerntape_location *location)
{
    kt_named_frame frame = {.symbol = source->function ? source->function : "",
                            .file = source->file ? source->file : ""};
    frame.function = strip_types(kt_demangle(demangler, frame.symbol));
    const char *module = lbasename(location->module), *file = lbasename(frame.file);
    if (source->line && *file && *frame.function)
        frame.text = xasprintf("%s:%" PRIu64 " (%s)", file, source->line, frame.function);
    else if (source->line && *file)
        frame.text = xasprintf("%s:%" PRIu64, file, source->line);
    else if (*frame.function && source->offset)
        frame.text = xasprintf("%s+0x%" PRIx64 " (%s)", frame.function, source->offset, module);
    else if (*module)
        frame.text = xasprintf("%s+0x%" PRIx64, module, location->offset);
    else
        frame.text = xstrdup("generated code");
    return frame;
}

static void free_address(address *done)
{
    for (size_t i = 0; i < done->count; i++) {
        free(done->frames[i].text);
        free(done->frames[i].function);
    }
    free(done->key);
    free(done);
}

const kt_named_frame *kt_symbolize(kt_symbolizer *symbolizer, const kerntape_location *location,
                                   size_t *count)
{
    char *key =
        xasprintf("%" PRIx64 " %s %s", location->offset, location->build_id, location->module);
    address *known;
    HASH_FIND_STR(symbolizer->addresses, key, known);
    if (known) {
        free(key);
        *count = known->count;
        return known->frames;
    }
    if (HASH_COUNT(symbolizer->addresses) >= MOST_ADDRESSES)
        KT_HASH_FREE(symbolizer->addresses, free_address);

    kt_source_frame sources[KT_MOST_INLINED] = {0};
    kt_binary *binary = binary_of(symbolizer, location);
    *count = binary ? kt_binary_frames(binary, location->offset, sources) : 1;
    known = xcalloc(1, sizeof *known + *count * sizeof(kt_named_frame));
    known->key = key;
    for (; known->count < *count; known->count++)
        known->frames[known->count] =
            name_frame(&symbolizer->demangler, &sources[known->count], location);
    HASH_ADD_KEYPTR(hh, symbolizer->addresses, key, strlen(key), known);
    return known->frames;
}

static void free_build(build *done)
{
    kt_binary_close(done->binary);
    free(done->id);
    free(done);
}

void kt_symbolizer_free(kt_symbolizer *symbolizer)
{
    KT_HASH_FREE(symbolizer->addresses, free_address);
    KT_HASH_FREE(symbolizer->builds, free_build);
    kt_demangler_stop(&symbolizer->demangler);
}
