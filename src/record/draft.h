/* The frame that the writer is putting together: turns entries and brackets into rows. Times come
 * in on the host's clock, and go out since the Unix epoch. Writer only. */
#ifndef KT_RECORD_DRAFT_H
#define KT_RECORD_DRAFT_H

#include "record/bracket.h"
#include "record/entry.h"
#include "tape/encoder.h"

typedef struct {
    kt_encoder *encoder;
    int64_t epoch_ns;
    int64_t start_ns;
    uint32_t number; /* of this draft, from 1, whether or not those before were written */
    uint64_t sequence;
    uint64_t first_launch;
    struct kt_draft_row *sites, *kernels;
    struct {
        int64_t host_end_ns;                                /* of the launch row before */
        int64_t timed_launch, gpu_end_ns;                   /* of the timing row before */
        int64_t replay, node, replay_start_ns, node_end_ns; /* of the graph kernel row before */
        int64_t clock_error_ns;
        uint64_t listed; /* kernels that its graph launches stand for */
        uint64_t lost;   /* launches that its loss rows count */
    } last;
    bool has_news;
    bool failed;
} kt_draft;

bool kt_draft_init(kt_draft *draft, int64_t start_ns);

/* The site's row in this frame. A graph comes `with_nodes` unless its kernels follow by themselves.
 */
uint64_t kt_draft_site(kt_draft *draft, const kt_site *site, const kt_thread *thread,
                       bool with_nodes);

/* Returns the launch's id. `driver_ns` is 0 if it was not measured apart. */
uint64_t kt_draft_launch(kt_draft *draft, const kt_entry *entry, uint64_t site_row,
                         int64_t driver_ns);
void kt_draft_outcome(kt_draft *draft, const kt_bracket *bracket);
void kt_draft_open_call(kt_draft *draft, const kt_site *site, const kt_thread *thread,
                        int64_t start_ns, int64_t waited_ns);
void kt_draft_loss(kt_draft *draft, int64_t time_ns, uint64_t count, int64_t tid,
                   const char *reason);
void kt_draft_note(kt_draft *draft, int64_t time_ns, const char *text);

void kt_draft_mark(kt_draft *draft, kerntape_kind kind, int64_t time_ns, int64_t tid);

/* Whether it should be finished now, to stay well inside the format's limits. */
bool kt_draft_is_full(const kt_draft *draft);

/* Returns the frame, or NULL without memory, and begins another. */
const kt_bytes *kt_draft_finish(kt_draft *draft, bool closed);

/* The frame that was just finished, with so many launches, is on the tape. */
void kt_draft_written(kt_draft *draft, size_t launches);

#endif
