#include "analyze/blocks/blocks.h"

#include "analyze/memory.h"
#include "analyze/mix.h"
#include "analyze/saturate.h"
#include "analyze/settings.h"

enum { MOST_ROWS = 1 << 16, MOST_CAPTURED_ROWS = 1 << 12, MOST_KEPT = 31 };

typedef struct {
    size_t name_index;
    kt_grid_fit shape;
} group_key;

typedef struct kt_blocks_group {
    group_key key;
    kt_blocks_row row;
    /* A fair sample of its captures of the best standing, which are `offered` in all. */
    kt_judged_capture *kept;
    size_t kept_count, kept_capacity;
    uint64_t offered;
    UT_hash_handle hh;
} group;

static kt_judged_capture no_capture(void)
{
    return (kt_judged_capture){.pid = KERNTAPE_UNKNOWN,
                               .rank = KERNTAPE_UNKNOWN,
                               .device = KERNTAPE_UNKNOWN,
                               .launch_id = KERNTAPE_UNKNOWN,
                               .host_start_ns = KERNTAPE_UNKNOWN,
                               .balance = kt_no_balance};
}

/* Returns NULL if it is new and there is no room. */
static group *group_of(kt_blocks *own, const kerntape_tape *tape, const kerntape_record *record,
                       const kt_name *name, bool has_room)
{
    kt_grid_fit shape = kt_grid_fit_of(tape, record);
    char key[sizeof(group_key)];
    memcpy(key, &(group_key){name->index, shape}, sizeof key);
    group *found;
    HASH_FIND(hh, own->groups, key, sizeof key, found);
    if (found || !has_room)
        return found;
    found = XCNEW(group);
    memcpy(&found->key, key, sizeof key);
    found->row = (kt_blocks_row){
        .name = name,
        .mangled = kt_keep_text(&own->texts, record->kernel ? record->kernel->name : ""),
        .shape = shape,
        .typical = no_capture(),
    };
    HASH_ADD(hh, own->groups, key, sizeof key, found);
    return found;
}

static kt_sum *find_sum(void *state, const kt_source *source, const kerntape_record *launch,
                        const kt_name *name)
{
    kt_blocks *own = state;
    if (launch->kind != KERNTAPE_KERNEL || launch->result != 0)
        return NULL;
    group *found = group_of(own, source->tape, launch, name, HASH_COUNT(own->groups) < MOST_ROWS);
    own->overflowed |= !found;
    if (!found)
        return NULL;
    found->row.outside_graphs |= launch->node < 0;
    return &found->row.sum;
}

static int standing_of(const kt_judged_capture *capture)
{
    const kt_balance *balance = &capture->balance;
    return balance->verdict != KT_BALANCE_UNKNOWN ? 3
           : !balance->partial                    ? 2
                                                  : balance->captured > 0;
}

/* The same tapes must give the same answer, so a hash stands in for chance. */
static uint64_t scrambled(uint64_t number)
{
    return kt_stir(number * KT_GOLDEN_RATIO) >> 16;
}

static void offer(group *to, const kt_judged_capture *capture)
{
    int better = to->kept_count ? standing_of(capture) - standing_of(to->kept) : 0;
    if (better < 0)
        return;
    if (better > 0)
        to->offered = to->kept_count = 0;
    to->offered++;
    size_t place =
        to->kept_count < MOST_KEPT ? to->kept_count++ : scrambled(to->offered) % to->offered;
    KT_RESERVE(to->kept, to->kept_capacity, to->kept_count);
    if (place < MOST_KEPT)
        to->kept[place] = *capture;
}

static void count_capture(kt_blocks *own, const kerntape_tape *tape, const kt_capture_view *view)
{
    const kt_balance *balance = &view->capture->balance;
    own->captures++;
    own->too_short_captures += balance->too_short;
    bool has_room = own->captured_rows < MOST_CAPTURED_ROWS;
    group *found = group_of(own, tape, view->record, view->name, has_room);
    if (!found || (!found->row.captures && !has_room)) {
        own->overflowed = true;
        return;
    }
    own->captured_rows += !found->row.captures++;
    found->row.unbalanced_captures += balance->verdict == KT_BALANCE_UNEVEN;
    offer(found, view->capture);
}

static bool take_record(void *state, const kt_source *source, const kerntape_record *record,
                        const kt_name *name)
{
    kt_blocks *own = state;
    const kt_blocks_options *options = &own->options;
    if (record->kind == KERNTAPE_NOTE && !own->refusal && strstr(record->text, "blocks") &&
        strstr(record->text, "captured"))
        own->refusal = xstrdup(record->text);
    if (!record->blocks ||
        (options->launches && !kt_ranges_hold(options->launches, record->launch_id)))
        return true;
    const kerntape_tape *tape = source->tape;
    kt_grid_fit shape = kt_grid_fit_of(tape, record);
    kt_placement placement = kt_placement_of(record);
    kt_judged_capture capture = {.path = source->path,
                                 .host = kt_keep_text(&own->texts, tape->host),
                                 .pid = tape->pid,
                                 .rank = tape->rank,
                                 .device = record->device,
                                 .launch_id = record->launch_id,
                                 .host_start_ns = record->host_start_ns,
                                 .balance = kt_balance_of(record, &shape, &placement)};
    kt_capture_view view = {record, name, &shape, &placement, &capture};
    count_capture(own, tape, &view);
    bool going = !options->each || options->each(options->state, &view);
    kt_placement_free(&placement);
    return going;
}

static void end_tape(void *state, const kt_source *source)
{
    kt_blocks *own = state;
    bool is_off = strcmp(kt_tape_setting(source->tape, "KERNTAPE_BLOCKS"), "off") == 0;
    kt_capture_lack lack = is_off                      ? KT_CAPTURES_OFF
                           : own->refusal              ? KT_CAPTURES_REFUSED
                           : own->options.part_of_time ? KT_CAPTURES_FILTERED
                           : source->tape->summarised  ? KT_CAPTURES_ROTATED
                                                       : KT_NO_PROBE;
    own->lack = lack > own->lack ? lack : own->lack;
}

kt_analysis kt_blocks_analysis(kt_blocks *own)
{
    return (kt_analysis){.state = own,
                         .record = take_record,
                         .tape_end = end_tape,
                         .group = find_sum,
                         .wants_notes = true,
                         .reads_summaries = true};
}

static int by_length(const void *left, const void *right)
{
    const kt_judged_capture *a = left, *b = right;
    int order = kt_rising(a->balance.captured_ns, b->balance.captured_ns);
    order = order ? order : kt_rising(a->host_start_ns, b->host_start_ns);
    return order ? order : strcmp(a->path, b->path);
}

/* Whether there is something to do about it; then whether it was judged, or captured at all. */
static int urgency_of(const kt_blocks_row *row)
{
    const kt_balance *balance = &row->typical.balance;
    return balance->verdict == KT_BALANCE_UNEVEN || kt_order_matters(balance) ? 3
           : balance->verdict > KT_BALANCE_UNKNOWN                            ? 2
                                                                              : row->captures > 0;
}

/* The time that could be saved over all of its launches, or else the time that they took. */
static int64_t stake_ns(const kt_blocks_row *row)
{
    const kt_balance *balance = &row->typical.balance;
    if (!row->captures)
        return kt_estimate_of(&row->sum).total_ns;
    int64_t each_ns = urgency_of(row) == 3
                          ? kt_greater(balance->balance_saves_ns, balance->reorder_saves_ns)
                          : kt_greater(balance->captured_ns, 0);
    return kt_round((double)each_ns * (double)kt_greater(row->sum.launches, row->captures));
}

static int by_importance(const group *left, const group *right)
{
    const kt_blocks_row *a = &left->row, *b = &right->row;
    int order = urgency_of(b) - urgency_of(a);
    order = order ? order : kt_rising(stake_ns(b), stake_ns(a));
    return order ? order : kt_rising(b->sum.launches, a->sum.launches);
}

static void choose_typical(group *own)
{
    qsort(own->kept, own->kept_count, sizeof *own->kept, by_length);
    /* Of two, the quicker: a kernel's first launch meets cold caches. */
    own->row.typical = own->kept[(own->kept_count - 1) / 2];
}

void kt_blocks_finish(kt_blocks *own)
{
    size_t names = 0;
    for (const group *each = own->groups; each; each = each->hh.next)
        names = each->key.name_index < names ? names : each->key.name_index + 1;
    bool *probed = XCNEWVEC(bool, names);
    for (group *each = own->groups; each; each = each->hh.next) {
        probed[each->key.name_index] |= each->row.captures > 0;
        if (each->row.captures)
            choose_typical(each);
    }
    HASH_SORT(own->groups, by_importance);
    bool only_captured = own->options.launches && own->options.launches->count;
    own->rows = XNEWVEC(const kt_blocks_row *, HASH_COUNT(own->groups));
    for (group *each = own->groups; each; each = each->hh.next) {
        each->row.lack = !each->row.outside_graphs ? KT_ONLY_IN_GRAPHS
                         : probed[each->key.name_index] && own->lack == KT_NO_PROBE
                             ? KT_OTHER_SHAPES_CAPTURED
                             : own->lack;
        if (each->row.captures || !only_captured)
            own->rows[own->row_count++] = &each->row;
    }
    free(probed);
}

static void free_group(group *own)
{
    free(own->kept);
    free(own);
}

void kt_blocks_free(kt_blocks *own)
{
    KT_HASH_FREE(own->groups, free_group);
    KT_HASH_FREE(own->texts, free);
    free(own->rows);
    free(own->refusal);
}
