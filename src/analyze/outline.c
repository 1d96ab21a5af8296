#include "analyze/outline.h"

#include <sys/stat.h>

#include <kerntape/reader.h>

#include "analyze/last_frame.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"

static kt_outline outline_of(const char *path)
{
    kt_outline found = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return found;
    kerntape_reader *reader = kerntape_reader_open_as(path, KERNTAPE_READ_SERIES);
    const kerntape_tape *tape = kerntape_reader_tape(reader);
    if (tape->frames > 0) {
        /* A child that uses CUDA before its parent does has still begun after it. */
        int64_t start_ns =
            tape->process_start_ns > 0 ? tape->process_start_ns : tape->recording_start_ns;
        found = (kt_outline){.path = path,
                             .job = xstrdup(tape->job),
                             .host = xstrdup(tape->host),
                             .program = xstrdup(tape->program),
                             .pid = tape->pid,
                             .rank = tape->rank,
                             .world_size = tape->world_size,
                             .restart = tape->restart,
                             .start_ns = start_ns,
                             .recording_start_ns = tape->recording_start_ns,
                             .segment = tape->summarised ? 0 : tape->segment,
                             .bytes = tape->bytes,
                             .end_ns = kt_greater(tape->end_ns, tape->start_ns)};
    }
    kerntape_reader_close(reader);
    return found;
}

kt_outline *kt_outlines_of(char *const *paths, size_t count)
{
    kt_outline *outlines = XNEWVEC(kt_outline, count + 1);
    for (size_t i = 0; i < count; i++)
        outlines[i] = outline_of(paths[i]);
    return outlines;
}

int64_t kt_outline_end_ns(kt_outline *outline)
{
    if (!outline->end_was_read)
        outline->end_ns = kt_greater(outline->end_ns, kt_last_frame_ns(outline->path));
    outline->end_was_read = true;
    return outline->end_ns;
}

void kt_outline_free(kt_outline *outline)
{
    free(outline->job);
    free(outline->host);
    free(outline->program);
}

void kt_outlines_free(kt_outline *outlines, size_t count)
{
    for (size_t i = 0; outlines && i < count; i++)
        kt_outline_free(&outlines[i]);
    free(outlines);
}
