#include "output/block_words.h"

#include <inttypes.h>

#include "analyze/blocks/thresholds.h"
#include "analyze/memory.h"
#include "analyze/saturate.h"
#include "output/escape.h"
#include "output/short_name.h"
#include "output/units.h"

enum { NAME_WIDTH = 48, SLOWEST_NAMED = 3 };

#define TIME(ns) kt_duration(ns, false).text
#define COUNT(count) kt_count(count).text
#define BLOCKS(count) kt_count_of(count, "block", "blocks").text
#define SHARE(part, whole) kt_percent((double)(part) / (double)kt_greater(whole, 1)).text

static __attribute__((format(printf, 3, 4))) void say(kt_block_story *story, const char *label,
                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    KT_RESERVE(story->lines, story->line_capacity, story->line_count + 1);
    story->lines[story->line_count++] =
        (struct kt_story_line){label, xvasprintf(format, arguments)};
    va_end(arguments);
}

/* Goes on with the latest line. */
#define ADD(story, ...) kt_append(&(story)->lines[(story)->line_count - 1].text, __VA_ARGS__)

static char *headline_of(const char *name, const kt_balance *own)
{
    switch (own->verdict) {
    case KT_BALANCE_UNEVEN:
        return xasprintf("%s leaves the SMs unbalanced: perfect balance would save %s of %s (%s).",
                         name, TIME(own->balance_saves_ns), TIME(own->gpu_ns),
                         SHARE(own->balance_saves_ns, own->gpu_ns));
    case KT_BALANCE_BLOCKS_DIFFER:
        return xasprintf("%s has blocks that differ, but its SMs are balanced.", name);
    case KT_BALANCE_EVEN:
        return xasprintf("%s is balanced: its blocks are alike, and so are its SMs.", name);
    case KT_BALANCE_UNKNOWN:
        return xasprintf("Cannot tell whether %s is balanced: %s.", name,
                         own->reason == KT_BECAUSE_PARTIAL ? "the capture is partial"
                         : own->reason == KT_BECAUSE_TOO_SHORT
                             ? "its blocks are too short for the GPU's timer"
                             : "the tape does not give the number of SMs");
    default:
        return xasprintf("The blocks of %s were not measured.", name);
    }
}

static void tell_launch(kt_block_story *story, const kt_grid_fit *shape, const kt_balance *own)
{
    if (shape->blocks < 0)
        return;
    say(story, "launch", "%s", BLOCKS(shape->blocks));
    if (shape->grid[0] != shape->blocks)
        ADD(story, " (%" PRIu32 "×%" PRIu32 "×%" PRIu32 ")", shape->grid[0], shape->grid[1],
            shape->grid[2]);
    ADD(story, " of %s", kt_count_of(kt_volume(shape->block), "thread", "threads").text);
    if (shape->sms > 0)
        ADD(story, " for %s SMs", COUNT(shape->sms));
    if (shape->blocks < shape->sms)
        ADD(story, ", which leaves %s without one", COUNT(shape->sms - shape->blocks));
    int64_t at_once = kt_blocks_at_once(shape, own);
    if (at_once < 0)
        return;
    double waves = (double)shape->blocks / (double)at_once;
    say(story, "waves", "%.*f, as an SM holds %s at once",
        waves < 0.095  ? 3
        : waves < 9.95 ? 2
                       : 1,
        waves, BLOCKS(at_once / shape->sms));
    if (shape->warps_per_sm > 0)
        ADD(story, " (occupancy %s)", SHARE(shape->warps_per_sm, shape->most_warps_per_sm));
    if (shape->blocks > at_once && shape->blocks % at_once)
        ADD(story, "; the last is %s full", SHARE(shape->blocks % at_once, at_once));
}

static void tell_blocks(kt_block_story *story, const kt_grid_fit *shape, const kt_balance *own)
{
    say(story, "blocks", "%smin %s, p10 %s, median %s, p90 %s, max %s",
        own->differ < 0 ? ""
        : own->differ   ? "differ: "
                        : "alike: ",
        TIME(own->min_ns), TIME(own->p10_ns), TIME(own->p50_ns), TIME(own->p90_ns),
        TIME(own->max_ns));
    say(story, "slowest", "block ");
    for (size_t i = 0; i < own->slowest_count && i < SLOWEST_NAMED; i++) {
        const kt_placed_block *block = &own->slowest[i];
        if (i && block->ns <= own->p50_ns)
            break;
        kt_block_place place = kt_block_place_of(shape->grid, block->index);
        ADD(story, "%s%" PRId64, i ? "; " : "", block->index);
        if (shape->grid[0] != shape->blocks && place.x >= 0)
            ADD(story, " (%" PRId64 ",%" PRId64 ",%" PRId64 ")", place.x, place.y, place.z);
        ADD(story, " took %s", TIME(block->ns));
    }
    if (own->too_short)
        say(story, "warning",
            "%s took under %d ticks of the GPU's timer, which are %s each, so their times are "
            "rough",
            BLOCKS(own->short_blocks), KT_SHORT_BLOCK_TICKS, TIME(shape->tick_ns));
}

static void tell_sms(kt_block_story *story, const kt_balance *own)
{
    if (own->busiest_ratio >= 0)
        say(story, "SMs busy", "min %s, mean %s, max %s: SM %" PRId64 " has %.2f times the mean",
            TIME(own->sm_min_ns), TIME(own->sm_mean_ns), TIME(own->sm_max_ns), own->busiest_sm,
            own->busiest_ratio);
    if (own->tail_ns >= 0)
        say(story, "tail", "%s (%s), from the first SM that ran out of blocks to the last",
            TIME(own->tail_ns), SHARE(own->tail_ns, own->gpu_ns));
}

static void tell_remedy(kt_block_story *story, const kt_balance *own)
{
    static const char *const remedies[] = {
        [KT_BECAUSE_SMALL_GRID] = "split the work into more blocks, or run other work beside it",
        [KT_BECAUSE_UNEVEN_COUNTS] = "size the tiles so that each SM gets as many blocks",
        [KT_BECAUSE_LONG_BLOCKS] = "split the slowest blocks' work among more blocks",
    };
    const char *remedy = own->reason < ARRAY_SIZE(remedies) ? remedies[own->reason] : NULL;
    if (remedy)
        say(story, "remedy", "%s", remedy);
    if (kt_order_matters(own))
        say(story, remedy ? "" : "remedy",
            "start the longest blocks first, which should save about %s (%s)",
            TIME(own->reorder_saves_ns), SHARE(own->reorder_saves_ns, own->gpu_ns));
    else if (own->verdict == KT_BALANCE_BLOCKS_DIFFER)
        say(story, "remedy", "none is needed: perfect balance would save only %s (%s)",
            TIME(own->balance_saves_ns), SHARE(own->balance_saves_ns, own->gpu_ns));
}

static void tell_capture(kt_block_story *story, const kt_blocks_row *row)
{
    const kt_judged_capture *capture = &row->typical;
    say(story, "capture", "%s", row->captures > 1 ? "a typical one of " : "the only one");
    if (row->captures > 1)
        ADD(story, "%s (%s unbalanced)", COUNT(row->captures), COUNT(row->unbalanced_captures));
    if (capture->launch_id >= 0)
        ADD(story, ": launch %" PRId64, capture->launch_id);
    if (capture->rank >= 0)
        ADD(story, " on rank %" PRId64, capture->rank);
    if (capture->balance.partial)
        ADD(story, "; partial, with only %s", BLOCKS(capture->balance.captured));
}

static void tell_lack(kt_block_story *story, const kt_blocks_row *row)
{
    static const char *const ways[] = {
        [KT_NO_PROBE] = "put KERNTAPE_BLOCKS(); at its top, and record again",
        [KT_CAPTURES_ROTATED] =
            "if it has the probe, raise KERNTAPE_MAX_SIZE, since older captures are gone",
        [KT_CAPTURES_FILTERED] =
            "if it has the probe, choose more of the run, since few launches are captured",
        [KT_CAPTURES_REFUSED] = "if it has the probe, remove what kept the recorder from capturing",
        [KT_CAPTURES_OFF] =
            "record without KERNTAPE_BLOCKS=off, and with KERNTAPE_BLOCKS(); at its top",
        [KT_OTHER_SHAPES_CAPTURED] =
            "launch this shape earlier: others of the kernel were captured",
        [KT_ONLY_IN_GRAPHS] = "launch it outside a graph, with KERNTAPE_BLOCKS(); at its top",
    };
    say(story, "unknown", "how long its blocks took, and how busy each SM was");
    say(story, "to see it", "%s", ways[row->lack]);
}

kt_block_story kt_block_story_of(const kt_blocks_row *row)
{
    const kt_balance *own = &row->typical.balance;
    char *name = kt_short_name_of_raw(*row->name->text ? row->name->text : "A kernel", NAME_WIDTH);
    kt_block_story story = {.headline = headline_of(name, own)};
    free(name);
    tell_launch(&story, &row->shape, own);
    if (!row->captures) {
        tell_lack(&story, row);
        return story;
    }
    if (own->captured)
        tell_blocks(&story, &row->shape, own);
    tell_sms(&story, own);
    tell_remedy(&story, own);
    tell_capture(&story, row);
    return story;
}

void kt_block_story_free(kt_block_story *story)
{
    for (size_t i = 0; i < story->line_count; i++)
        free(story->lines[i].text);
    free(story->lines);
    free(story->headline);
}

/* sm__cycles_elapsed would count idle cycles too, and show no imbalance. */
char *kt_word_ncu(const kt_blocks_row *row)
{
    if (!*row->mangled)
        return NULL;
    char *quoted = kt_shell_quote(row->mangled);
    char *command = concat("ncu --metrics sm__cycles_active --launch-count 1 --kernel-name-base "
                           "mangled --kernel-name ",
                           quoted, " YOUR_COMMAND", NULL);
    free(quoted);
    return command;
}
