#include "output/partition.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/memory.h"
#include "analyze/mix.h"
#include "tape/series.h"

enum { MOST_HOST_BYTES = 200 };

#define HASH_START UINT64_C(0xCBF29CE484222325)

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

/* Engines guess a folder's type from its name before they decode it, and would take 007, 12e3 or
 * 2024-01-02 for a number or a date. With its first byte encoded, a name can only be text. */
static bool could_pass_for_a_value(const char *host)
{
    static const char *const words[] = {"null", "nan", "inf", "infinity", "epoch"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (!strcasecmp(host, words[i]))
            return true;
    return !is_letter(*host);
}

/* Engines decode %NN above 7F in different ways, so such a byte becomes the text \xNN. */
static void name_host(const char *host, char *name)
{
    char *end = stpcpy(name, *host ? "host=" : "host=__HIVE_DEFAULT_PARTITION__");
    const char *at = host;
    for (; *at && end - name < MOST_HOST_BYTES; at++) {
        bool plain = is_letter(*at) || strchr("0123456789-._", *at);
        if (plain && (at > host || !could_pass_for_a_value(host)))
            *end++ = *at;
        else
            end += sprintf(end, *at >= ' ' && *at <= '~' ? "%%%02X" : "%%5Cx%02x", (uint8_t)*at);
    }
    *end = '\0';
    if (*at)
        sprintf(end, "-%016" PRIx64, kt_hash_on(HASH_START, host));
}

kt_partition kt_partition_of(const kt_source *source)
{
    const kerntape_tape *tape = source->tape;
    kt_partition own;
    name_host(tape->host, own.host);
    snprintf(own.rank, sizeof own.rank, "rank=%" PRId64, tape->rank < 0 ? -1 : tape->rank);
    snprintf(own.process, sizeof own.process, "%" PRIu64 "-%" PRIu64, (uint64_t)tape->pid,
             (uint64_t)tape->recording_start_ns);

    kt_path head;
    uint64_t segment = kt_segment_of(source->path, &head);
    char mark[32] = "";
    if (segment)
        snprintf(mark, sizeof mark, KT_SEGMENT_MARK "%06" PRIu64, segment);
    own.is_segment = segment != 0;
    snprintf(own.file, sizeof own.file, "%s%s" KT_PARQUET_ENDING, own.process, mark);

    uint64_t hash = kt_hash_on(kt_hash_on(kt_hash_on(HASH_START, own.file), own.rank), own.host);
    /* Ids count on from this one, so tapes that are nearly alike must land far apart. */
    hash = kt_stir(hash);
    own.id = (int64_t)(hash >> 3 | UINT64_C(1) << 61);
    return own;
}

void kt_partition_trim(const kt_row *tape, kt_row *trimmed)
{
    trimmed->count = 0;
    for (const kt_cell *cell = tape->cells; cell < tape->cells + tape->count; cell++) {
        if (!strcmp(cell->name, "rank"))
            continue;
        kt_cell *copy = &trimmed->cells[trimmed->count++];
        *copy = *cell;
        if (!strcmp(cell->name, "host"))
            copy->name = "hostname";
    }
}
