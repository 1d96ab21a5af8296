/* The importers of text: the CSV of nsys and of ncu, and the traces of torch.profiler. The seeds
 * decide which of them a run works on. */
#include <zlib.h>

#include "harness.h"

static char *totals(void)
{
    const char *rows = kerntape("stats @input --format csv");
    return xstrdup(rows ? rows : "refused");
}

static void check_gzipped(const uint8_t *data, size_t size)
{
    char *plain = totals();
    gzFile file = gzopen(scratch("input"), "wb1");
    require(file && gzwrite(file, data, (unsigned)size) == (int)size && gzclose(file) == Z_OK,
            "cannot write the input");
    char *packed = totals();
    require(strcmp(plain, packed) == 0, "gzip changes the answer");
    free(plain);
    free(packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_file("input", data, size);
    read_as_import();
    if (size % 8 == 1 && *data != 0x1f)
        check_gzipped(data, size);
    return 0;
}

/* libFuzzer seldom makes a number of just the length that overflows. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    srand48(seed);
    if (!one_in(3))
        return LLVMFuzzerMutate(data, size, most);
    char *text = xmemdup(data, size, size + 1), *start = text + below(size);
    start += strcspn(start, "0123456789");
    char *end;
    unsigned long long number = other_number(strtoull(start, &end, 10)) / (one_in(4) ? 1000 : 1);
    char *changed = xasprintf("%.*s%llu%s", (int)(start - text), text, number, end);
    size = strnlen(changed, most);
    memcpy(data, changed, size);
    free(changed);
    free(text);
    return size;
}
