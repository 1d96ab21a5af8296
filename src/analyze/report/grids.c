/* The findings on a grid that leaves SMs without a block: throughout, in its last wave, or
 * while the others finish, as captures of its blocks show.
 *
 * Only launches that had the GPU to themselves count. A persistent kernel has about a block for
 * each SM, or a whole number of them, and so is neither. */
#include "analyze/report/occupancy.h"
#include "analyze/report/verdict.h"

/* `unused` is the share of the SMs' time. */
static void add(kt_shapes *shapes, const kt_task *task, kt_finding found, double unused)
{
    found.site = task->site;
    found.kernel = task->key.name;
    found.cost = kt_task_doubt(task, kt_round(unused * (double)task->alone_ns));
    found.count = task->alone_launches;
    found.grid.mean_ns = task->alone_ns / task->alone_launches;
    kt_shapes_add(shapes, &found);
}

void kt_find_poor_grids(kt_case *of)
{
    const kerntape_device *device = kt_device_of(of->replay->tape, of->board->device);
    int64_t sms = device ? device->sm_count : 0;
    kt_shapes small = {0}, waves = {0}, unbalanced = {0};
    for (const kt_task *task = of->replay->tasks; task && sms > 0 && sms <= INT32_MAX;
         task = task->hh.next) {
        int64_t blocks = kt_volume(task->key.grid);
        /* One that mostly has company was made narrow on purpose. */
        if (!blocks || !task->alone_launches || 2 * task->alone_launches < task->launches ||
            task->alone_ns / task->alone_launches < KT_LONG_KERNEL_NS ||
            !kt_case_has_kernel(of, task))
            continue;
        int64_t shared_bytes =
            task->static_shared_bytes < 0
                ? KERNTAPE_UNKNOWN
                : kt_plus(task->static_shared_bytes, task->key.dynamic_shared_bytes);
        int64_t at_once = sms * kt_blocks_per_sm(device, kt_volume(task->key.block),
                                                 task->registers, shared_bytes);
        kt_finding found = {.kind = KT_FOUND_SMALL_GRID,
                            .grid = {.blocks = blocks, .sms = sms, .at_once = at_once}};
        if (!kt_reaches_percent(blocks, sms, KT_SMALL_GRID_PERCENT)) {
            add(&small, task, found, 1 - (double)blocks / (double)sms);
        } else if (at_once && blocks > at_once && blocks % at_once &&
                   !kt_reaches_percent(blocks % at_once, sms, KT_LAST_WAVE_PERCENT)) {
            int64_t wave_count = blocks / at_once + 1;
            found.kind = KT_FOUND_LAST_WAVE;
            add(&waves, task, found,
                (1 - (double)(blocks % at_once) / (double)sms) / (double)wave_count);
        } else if (task->unbalanced_ns > 0) {
            found.kind = KT_FOUND_UNBALANCED;
            found.grid.captures = task->captures;
            found.grid.unused = task->unbalanced_ns / task->captured_ns;
            add(&unbalanced, task, found, found.grid.unused);
        }
    }
    kt_shapes_submit(&small, of);
    kt_shapes_submit(&waves, of);
    kt_shapes_submit(&unbalanced, of);
}
