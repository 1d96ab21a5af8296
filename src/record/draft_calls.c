#include "record/draft_calls.h"

#include "record/clock.h"
#include "record/copy.h"
#include "record/draft_sites.h"

static void add_detail(kt_draft *draft, uint64_t place, const kt_detail *detail, uint64_t count)
{
    const kt_detail_row row = {
        .place_step = place - draft->last.detail_place,
        .stack = kt_draft_stack(draft, detail->stack.native),
        .python = kt_draft_stack(draft, detail->stack.python),
        .stack_weight = detail->stack_weight,
        .preemptions = detail->preemptions,
        .sleeps = detail->sleeps,
        .off_cpu_ns = (uint64_t)kt_rounded(KT_OWN_STEP_NS, detail->off_cpu_ns),
        .load_ns = (uint64_t)kt_rounded(KT_OWN_STEP_NS, detail->load_ns),
        .gap_ns = (uint64_t)kt_rounded(KT_GAP_STEP_NS, detail->gaps.ns),
        .gap_off_cpu_ns = (uint64_t)kt_rounded(KT_GAP_STEP_NS, detail->gaps.off_cpu_ns),
        .count = count,
        .node = detail->node,
        .batch_step = (int64_t)(detail->batch - draft->last.batch),
        .sequence_step = (int64_t)(detail->sequence - draft->last.sequence),
    };
    draft->last.detail_place = place;
    draft->last.batch = detail->batch;
    draft->last.sequence = detail->sequence;
    kt_draft_add(draft, KT_BLOCK_DETAIL, &row);
}

uint64_t kt_draft_call(kt_draft *draft, const kt_entry *entry, const kt_entry_facts *facts)
{
    const kt_site *site = facts->site;
    const kt_tally rows = kt_draft_rows(draft);
    bool is_launch = !kt_kind_is_call(site->kind);
    int64_t start_ns = kt_draft_time(draft, KT_HOST_STEP_NS, entry->start_ns);
    int64_t runtime_ns = kt_max(KT_HOST_STEP_NS, entry->host_ns - facts->driver_ns);
    /* A launch's row is the beginning of a call's. */
    const kt_call_row row = {
        .site = facts->site_row,
        .timing = entry->timing,
        .host_gap_ns = start_ns - (is_launch ? draft->last.launch_end_ns : draft->last.row_end_ns),
        .host_ns = (uint64_t)kt_rounded(KT_HOST_STEP_NS, kt_max(0, entry->host_ns)),
        .runtime_ns = facts->driver_ns ? (uint64_t)kt_rounded(KT_HOST_STEP_NS, runtime_ns) : 0,
        .own_ns = (uint64_t)kt_rounded(KT_OWN_STEP_NS, entry->own_ns),
        .weight = kt_sampler_weights[entry->odds],
        .window = entry->window,
        .range = facts->range_row,
        .launches = rows.launches - draft->last.launches_merged,
    };
    kt_draft_add(draft, is_launch ? KT_BLOCK_LAUNCH : KT_BLOCK_CALL, &row);
    draft->last.row_end_ns = start_ns + (int64_t)(row.host_ns + row.own_ns);
    if (is_launch)
        draft->last.launch_end_ns = draft->last.row_end_ns;
    else
        draft->last.launches_merged = rows.launches;
    if (site->kind == KERNTAPE_GRAPH && site->listing)
        draft->last.listed += site->listing->count;
    if (facts->detail)
        add_detail(draft, rows.launches + rows.calls + 1, facts->detail, facts->count);
    return is_launch ? draft->before.launches + rows.launches : draft->before.calls + rows.calls;
}

static bool has_gpu_times(kerntape_timing timing)
{
    return timing == KERNTAPE_TIMED || timing == KERNTAPE_ROUGH;
}

static void add_graph_kernel(kt_draft *draft, const kt_bracket *bracket, kerntape_timing timing,
                             int64_t id, uint32_t node, uint64_t range_row)
{
    const kt_copy *copy = bracket->copy;
    const kt_stamped *stamped = &copy->kernels[node];
    int64_t host_start_ns = kt_draft_time(draft, KT_HOST_STEP_NS, copy->start_ns);
    kt_graph_kernel_row row = {
        .launch_step = id - draft->last.replay,
        .node_step = node - draft->last.node,
        .site = kt_draft_node_site(draft, copy->site, &copy->thread, &copy->listing->kernels[node]),
        .timing = !has_gpu_times(timing) ? timing
                  : stamped->gpu_ns < 0  ? KERNTAPE_DRIVER_ERROR
                                         : KERNTAPE_TIMED,
        .weight = copy->weight,
        .host_step_ns = host_start_ns - draft->last.replay_start_ns,
        .range = range_row,
    };
    draft->last.replay = id;
    draft->last.node = node;
    draft->last.replay_start_ns = host_start_ns;
    if (row.timing == KERNTAPE_TIMED) {
        /* On an idle stream the bracket starts early, but it ends with the last kernel. */
        int64_t start_ns =
            kt_draft_time(draft, KT_TICK_NS,
                          bracket->gpu_start_ns + kt_max(0, bracket->gpu_ns - copy->span_ns) +
                              stamped->offset_ns);
        row.gpu_gap_ns = start_ns - draft->last.node_end_ns;
        row.gpu_ns = (uint64_t)kt_rounded(KT_TICK_NS, stamped->gpu_ns);
        draft->last.node_end_ns = start_ns + (int64_t)row.gpu_ns;
    }
    kt_draft_add(draft, KT_BLOCK_GRAPH_KERNEL, &row);
}

void kt_draft_copy_kernels(kt_draft *draft, const kt_bracket *bracket, kerntape_timing timing)
{
    const kt_copy *copy = bracket->copy;
    if (!copy || bracket->row_id < draft->discarded.launches)
        return;
    int64_t id = (int64_t)(bracket->row_id - draft->discarded.launches);
    uint64_t range_row = kt_draft_range(draft, copy->range, copy->range_name_at);
    for (uint32_t node = 0; node < copy->listing->count; node++)
        if (!copy->listing->kernels[node].disabled)
            add_graph_kernel(draft, bracket, timing, id, node, range_row);
}

void kt_draft_outcome(kt_draft *draft, const kt_bracket *bracket)
{
    uint64_t discarded = bracket->of_transfer ? draft->discarded.calls : draft->discarded.launches;
    if (bracket->row_id < discarded)
        return;
    int64_t id = (int64_t)(bracket->row_id - discarded);
    kt_draft_copy_kernels(draft, bracket, bracket->timing);

    kt_timing_base *base =
        bracket->of_transfer ? &draft->last.call_timing : &draft->last.launch_timing;
    kt_timing_row row = {.launch_step = id - base->id, .timing = bracket->timing};
    base->id = id;
    if (has_gpu_times(bracket->timing)) {
        int64_t start_ns = kt_draft_time(draft, KT_TICK_NS, bracket->gpu_start_ns);
        row.gpu_gap_ns = start_ns - base->gpu_end_ns;
        row.gpu_ns = (uint64_t)kt_rounded(KT_TICK_NS, bracket->gpu_ns);
        base->gpu_end_ns = start_ns + (int64_t)row.gpu_ns;
        draft->last.clock_error_ns = kt_max(draft->last.clock_error_ns, bracket->clock_error_ns);
    }
    kt_draft_add(draft, bracket->of_transfer ? KT_BLOCK_CALL_TIMING : KT_BLOCK_TIMING, &row);
}

void kt_draft_open_call(kt_draft *draft, kt_site site, const kt_thread *thread, int64_t start_ns,
                        int64_t waited_ns, bool repeated)
{
    if (site.kind == KERNTAPE_GRAPH)
        site.listing = NULL; /* its kernels have not run */
    kt_draft_add(draft, KT_BLOCK_OPEN_CALL,
                 &(kt_open_call_row){kt_draft_site(draft, &site, thread, false),
                                     (uint64_t)kt_draft_time(draft, KT_TICK_NS, start_ns),
                                     (uint64_t)waited_ns, repeated});
}
