/* What the fuzz targets share: a scratch folder to work in, the command run within the process,
 * and seeded choices for the mutators. For libFuzzer's one thread. */
#ifndef KT_TESTS_FUZZ_HARNESS_H
#define KT_TESTS_FUZZ_HARNESS_H

#include "analyze/memory.h"
#include "tape/bytes.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Ends the run with a finding unless `holds`. */
void require(bool holds, const char *otherwise);

/* A path in the scratch folder. It lasts until the next call. */
const char *scratch(const char *name);
void write_file(const char *name, const void *data, size_t size);

/* Runs `kerntape WORDS`, in which @ stands for the scratch folder, and checks that what it prints
 * is well-formed. Returns that, until the next call, or NULL after an error. */
const char *kerntape(const char *words);

/* The commands that take another profiler's file, on the file "input". */
void read_as_import(void);

static inline size_t below(size_t limit)
{
    return limit ? (size_t)lrand48() % limit : 0;
}

static inline bool one_in(size_t odds)
{
    return below(odds) == 0;
}

/* A number near `old`, or at the edge of some type. */
uint64_t other_number(uint64_t old);

#endif
