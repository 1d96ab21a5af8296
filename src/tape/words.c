/* The names of the reader's enums. They are printed in CSV, so they are permanent. */
#include <kerntape/reader.h>

#define WORD(words, value)                                                                \
    ((size_t)(value) < sizeof(words) / sizeof *(words) && (words)[value] ? (words)[value] \
                                                                         : "unknown")

const char *kerntape_kind_name(kerntape_kind kind)
{
    static const char *const words[] = {
        [KERNTAPE_KERNEL] = "kernel", [KERNTAPE_GRAPH] = "graph",
        [KERNTAPE_LOSS] = "loss",     [KERNTAPE_OPEN_CALL] = "open_call",
        [KERNTAPE_NOTE] = "note",     [KERNTAPE_DAMAGE] = "damage",
        [KERNTAPE_STEP] = "step",     [KERNTAPE_PAUSE] = "pause",
        [KERNTAPE_RESUME] = "resume",
    };
    return WORD(words, kind);
}

const char *kerntape_timing_name(kerntape_timing timing)
{
    static const char *const words[] = {
        [KERNTAPE_NOT_TIMED] = "not_timed",
        [KERNTAPE_TIMED] = "timed",
        [KERNTAPE_UNFINISHED] = "unfinished",
        [KERNTAPE_POOL_EMPTY] = "pool_empty",
        [KERNTAPE_CONTEXT_GONE] = "context_gone",
        [KERNTAPE_DRIVER_ERROR] = "driver_error",
        [KERNTAPE_ROUGH] = "rough",
        [KERNTAPE_NOT_SAMPLED] = "not_sampled",
    };
    return WORD(words, timing);
}
