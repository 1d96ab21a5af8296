#include "analyze/hang/tail.h"

#include "analyze/last_frame.h"
#include "tape/series.h"

enum { FRAMES_BETWEEN_LOCATIONS = 256 };

static bool find_start(const kt_tail *tail, const char *path, kt_frame_place *place)
{
    kt_frame_limits most = {UINT64_MAX, UINT64_MAX, (uint64_t)tail->until_ns};
    if (!kt_last_frame(path, place) || !kt_frame_before(path, most, place) ||
        place->head.first_launch <= tail->launches)
        return false;
    most.first_launch = place->head.first_launch - tail->launches;
    if (!kt_frame_before(path, most, place))
        return false;
    if (tail->with_stacks)
        most.sequence = place->head.sequence - place->head.sequence % FRAMES_BETWEEN_LOCATIONS;
    return kt_frame_before(path, most, place) && place->head.sequence;
}

void kt_tail_read(kt_tail *tail)
{
    kt_frame_place place;
    const kt_stretch *files = tail->files;
    bool joined = files->first < files->last;
    const char *path = joined ? files->head : files->path;
    tail->reader = NULL;
    if (find_start(tail, path, &place) && (!joined || place.segment >= files->first))
        tail->reader = kt_reader_open_at(path, place.segment, place.offset);
    /* A running job may just have summarised that segment. */
    if ((tail->whole = !kerntape_reader_tape(tail->reader)->frames)) {
        kerntape_reader_close(tail->reader);
        tail->reader = joined ? kt_reader_open_at(path, files->first, 0)
                              : kerntape_reader_open_as(path, KERNTAPE_READ_SERIES);
    }
    tail->trail = (kt_trail){.until_ns = tail->until_ns};
    for (const kerntape_record *record; (record = kerntape_reader_next(tail->reader));) {
        kt_trail_take(&tail->trail, record);
        if (record->kind == KERNTAPE_DAMAGE && !tail->damage)
            tail->damage = xstrdup(record->text);
        if (tail->listen && record->host_start_ns <= tail->until_ns)
            tail->listen(tail->state, record);
    }
}

void kt_tail_close(kt_tail *tail)
{
    kt_trail_free(&tail->trail);
    kerntape_reader_close(tail->reader);
    free(tail->damage);
    tail->damage = NULL;
}
