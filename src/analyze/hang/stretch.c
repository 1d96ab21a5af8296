#include "analyze/hang/stretch.h"

#include "analyze/last_frame.h"
#include "analyze/memory.h"
#include "tape/series.h"
#include "tape/values.h"

kt_stretch *kt_stretches_of(char *const *paths, size_t path_count, size_t *count)
{
    struct begun {
        kt_stretch *stretch;
        UT_hash_handle hh;
    } *by_head = NULL, *begun;
    kt_stretch *all = XNEWVEC(kt_stretch, path_count + 1);
    *count = 0;
    for (size_t i = 0; i < path_count; i++) {
        kt_path head;
        uint64_t segment = kt_segment_of(paths[i], &head);
        if (!segment) {
            all[(*count)++] = (kt_stretch){.path = paths[i]};
            continue;
        }
        HASH_FIND_STR(by_head, head.text, begun);
        if (!begun) {
            begun = XNEW(struct begun);
            begun->stretch = &all[(*count)++];
            *begun->stretch = (kt_stretch){paths[i], xstrdup(head.text), segment, segment};
            HASH_ADD_KEYPTR(hh, by_head, begun->stretch->head, strlen(head.text), begun);
        } else if (segment < begun->stretch->first) {
            begun->stretch->first = segment;
            begun->stretch->path = paths[i];
        } else if (segment > begun->stretch->last) {
            begun->stretch->last = segment;
        }
    }
    KT_HASH_FREE(by_head, free);
    return all;
}

int64_t kt_stretch_cut_ns(const kt_stretch *stretch)
{
    kt_path last;
    kt_frame_place end;
    bool cut = stretch->head && kt_segment_path(stretch->head, stretch->last, &last) &&
               kt_last_frame(last.text, &end) && end.head.continued;
    return cut ? kt_amount(end.head.time_ns) : INT64_MAX;
}

void kt_stretches_free(kt_stretch *stretches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(stretches[i].head);
    free(stretches);
}
