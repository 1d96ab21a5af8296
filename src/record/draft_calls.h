/* Turns entries and brackets into a draft's rows of launches, calls and timings. Writer only. */
#ifndef KT_RECORD_DRAFT_CALLS_H
#define KT_RECORD_DRAFT_CALLS_H

#include "record/bracket.h"
#include "record/draft.h"

/* What the writer knows of an entry besides itself. */
typedef struct {
    const kt_site *site;
    uint64_t site_row, range_row;
    int64_t driver_ns;       /* 0 if it was not measured apart */
    const kt_detail *detail; /* or NULL */
    uint64_t count;          /* of folded polls */
} kt_entry_facts;

/* Returns the id of the launch or the call. */
uint64_t kt_draft_call(kt_draft *draft, const kt_entry *entry, const kt_entry_facts *facts);

void kt_draft_outcome(kt_draft *draft, const kt_bracket *bracket);

/* The kernels of the copy that ran in the bracket, if any. An outcome includes them. */
void kt_draft_copy_kernels(kt_draft *draft, const kt_bracket *bracket, kerntape_timing timing);

void kt_draft_open_call(kt_draft *draft, kt_site site, const kt_thread *thread, int64_t start_ns,
                        int64_t waited_ns, bool repeated);

#endif
