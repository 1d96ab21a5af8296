#include "diff_words.h"

#include "answer.h"
#include "output/escape.h"
#include "output/short_name.h"

enum { NAME_WIDTH = 34, PAIRED_NAME_WIDTH = 28 };
#define SLOWER_IN_TIMES 2.0 /* from here, a ratio says more than a percentage */

kt_words kt_signed_duration(int64_t ns, bool in_table)
{
    kt_words words;
    snprintf(words.text, sizeof words.text, "%s%.60s",
             ns < 0 ? "-"
             : ns   ? "+"
                    : "",
             kt_duration(llabs(ns), in_table).text);
    return words;
}

kt_words kt_mean_count(double count)
{
    kt_words words = kt_count(kt_round(count));
    if (count < 100 && fabs(count - round(count)) > 0.005 * count)
        snprintf(words.text, sizeof words.text, count < 10 ? "%.2f" : "%.1f", count);
    return words;
}

static kt_words duration(double ns)
{
    return kt_duration(kt_round(fmax(0, ns)), false);
}

static char *short_name(const kt_kernel_change *kernel)
{
    return kt_short_name_of_raw(kernel->name, NAME_WIDTH);
}

/* A pause counts as unexplained, and no steady step holds one. */
static bool may_be_a_pause(const kt_diff *diff, const kt_diff_finding *finding)
{
    return finding->part == KT_IN_REST && !diff->per_step &&
           diff->sides[finding->delta_ns > 0].scan->totals.pauses;
}

static const char *cause_words(const kt_diff *diff, const kt_diff_finding *finding)
{
    return may_be_a_pause(diff, finding) ? "time that is unrecorded or unexplained"
           : finding->part == KT_IN_HOST ? "the host"
           : finding->part == KT_IN_REST ? "unexplained waits"
                                         : kt_diff_finding_name(finding, true);
}

static char *headline_of(const kt_diff *diff)
{
    const kt_change *total = &diff->split.total;
    const char *what = diff->of_wall    ? diff->per_step ? "a step" : "the run"
                       : diff->per_step ? "a step's kernels"
                                        : "the kernels";
    const kt_side *empty = kt_diff_empty_side(diff);
    if (empty)
        return xasprintf("Cannot tell which is slower: %c has no launch.",
                         empty == diff->sides ? 'A' : 'B');
    if (!total->known)
        return xstrdup("Cannot tell which is slower: too few launches have GPU times.");
    kt_words a = duration((double)total->ns[0]), b = duration((double)total->ns[1]);
    if (!kt_is_beyond_noise(total))
        return xasprintf("No change beyond noise: %s took %s in A and %s in B, ±%s.", what, a.text,
                         b.text, duration(total->margin_ns).text);
    bool slower = kt_delta_ns(total) > 0;
    double ratio = total->ns[0] ? (double)total->ns[1] / (double)total->ns[0] : 0;
    kt_words size = {0};
    if (ratio >= SLOWER_IN_TIMES)
        snprintf(size.text, sizeof size.text, " (%.1f times)", ratio);
    else if (total->ns[0])
        snprintf(size.text, sizeof size.text, " (%c%.40s)", slower ? '+' : '-',
                 kt_percent(fabs(ratio - 1)).text);
    bool explained = diff->finding_count && diff->findings[0].rank > 0;
    return xasprintf("B is %s%s%s: %s took %s against %s%s.", slower ? "slower" : "faster",
                     explained ? ", mainly from " : "",
                     explained ? cause_words(diff, &diff->findings[0]) : "", what, b.text, a.text,
                     size.text);
}

static kt_words steps_of(const kt_side *side)
{
    return kt_mean_count((double)side->steps / (double)kt_greater(side->with_steps, 1));
}

static char *basis_of(const kt_diff *diff)
{
    const kt_side *a = &diff->sides[0], *b = &diff->sides[1];
    char *words = xstrdup(diff->per_step  ? "Compared per steady step"
                          : diff->of_wall ? "Compared as whole runs"
                                          : "Compared by the sum of all kernels");
    if (diff->per_step || diff->step.known) {
        bool equal = strcmp(steps_of(a).text, steps_of(b).text) == 0;
        words = reconcat(words, words, diff->per_step ? ", in runs of " : ", of ", steps_of(a).text,
                         equal ? "" : " and ", equal ? "" : steps_of(b).text,
                         equal && strcmp(steps_of(a).text, "1") == 0 ? " step" : " steps", NULL);
    }
    if (a->processes > 1 || b->processes > 1)
        words = reconcat(words, words, ", per process: the mean of ", kt_count(a->processes).text,
                         " in A and of ", kt_count(b->processes).text, " in B", NULL);
    return reconcat(words, words, ".", NULL);
}

static kt_words axes_of(const uint32_t *xyz)
{
    kt_words words;
    snprintf(words.text, sizeof words.text,
             xyz[2] != 1   ? "%ux%ux%u"
             : xyz[1] != 1 ? "%ux%u"
                           : "%u",
             xyz[0], xyz[1], xyz[2]);
    return words;
}

static char *shape_evidence(const char *name, const kt_kernel_change *kernel)
{
    const kt_launch_shape *a = &kernel->sides[0].shape, *b = &kernel->sides[1].shape;
    if (memcmp(a->grid, b->grid, sizeof a->grid) != 0)
        return xasprintf("%s: grid %s, then %s", name, axes_of(a->grid).text,
                         axes_of(b->grid).text);
    if (memcmp(a->block, b->block, sizeof a->block) != 0)
        return xasprintf("%s: block %s, then %s", name, axes_of(a->block).text,
                         axes_of(b->block).text);
    if (a->shared_bytes != b->shared_bytes)
        return xasprintf("%s: shared memory %s, then %s", name,
                         kt_bytes(a->shared_bytes, false).text,
                         kt_bytes(b->shared_bytes, false).text);
    return xasprintf("%s: another cluster", name);
}

static char *swap_evidence(const kt_kernel_change *kernel)
{
    bool came = kernel->sides[1].each > kernel->sides[0].each;
    const char *names[] = {kernel->name, kernel->partner->name};
    kt_labels labels = {.width = PAIRED_NAME_WIDTH};
    kt_labels_add(&labels, names[0]);
    kt_labels_add(&labels, names[1]);
    char *words = xasprintf("%s in place of %s", kt_labels_get(&labels, names[!came]),
                            kt_labels_get(&labels, names[came]));
    kt_labels_free(&labels);
    return words;
}

/* Whether a change in count is that of so many kernels that none says much of it. */
static bool is_spread(const kt_diff_finding *finding)
{
    const kt_kernel_change *chief = finding->kernel;
    return finding->part == KT_IN_KERNELS && finding->cause == KT_OF_COUNT &&
           3 * fabs((double)chief->count_ns - chief->swapped_ns) < fabs((double)finding->delta_ns);
}

static char *count_evidence(const kt_diff *diff, const kt_diff_finding *finding, const char *name)
{
    const kt_kernel_change *kernel = finding->kernel;
    const char *unit = diff->per_step ? " a step" : "";
    double all[2] = {0};
    int64_t changed = 0;
    for (size_t i = 0; i < diff->kernels.count; i++) {
        const kt_kernel_change *row = &diff->kernels.rows[i];
        all[0] += row->sides[0].each;
        all[1] += row->sides[1].each;
        changed += row->count_ns != 0;
    }
    if (is_spread(finding))
        return xasprintf("%s launches%s in all, then %s, over %s", kt_mean_count(all[0]).text, unit,
                         kt_mean_count(all[1]).text,
                         kt_count_of(changed, "kernel", "kernels").text);
    return xasprintf("%s: %s launch%s%s, then %s", name, kt_mean_count(kernel->sides[0].each).text,
                     kernel->sides[0].each == 1 ? "" : "es", unit,
                     kt_mean_count(kernel->sides[1].each).text);
}

static char *kernel_evidence(const kt_diff *diff, const kt_diff_finding *finding)
{
    const kt_kernel_change *kernel = finding->kernel;
    const kt_kernel_side *a = &kernel->sides[0], *b = &kernel->sides[1];
    kt_kernel_cause cause = finding->cause;
    if (finding->part != KT_IN_KERNELS)
        cause = llabs(kernel->count_ns) >= llabs(kernel->shape_ns + kernel->speed_ns) ? KT_OF_COUNT
                                                                                      : KT_OF_SPEED;
    char *name = short_name(kernel);
    char *words = cause == KT_OF_SHAPE   ? shape_evidence(name, kernel)
                  : cause == KT_OF_SWAP  ? swap_evidence(kernel)
                  : cause == KT_OF_COUNT ? count_evidence(diff, finding, name)
                                         : xasprintf("%s: %s a launch, then %s", name,
                                                     duration(a->time_ns / a->each).text,
                                                     duration(b->time_ns / b->each).text);
    free(name);
    return words;
}

static char *evidence_of(const kt_diff *diff, const kt_diff_finding *finding)
{
    static const char *const meanings[KT_DIFF_PART_COUNT] = {
        [KT_IN_START_UP] = "cuInit, contexts, loading code, and the time before the work begins",
        [KT_IN_ALLOCATION] = "allocating and freeing, while the GPU had nothing to do",
        [KT_IN_COPIES] = "copies and fills that no kernel hid",
        [KT_IN_KERNELS] = "many kernels",
        [KT_IN_COMMUNICATION] = "NCCL's kernels and calls that no other kernel hid",
        [KT_IN_HOST] = "the GPU was idle while the job ran its own code or launched",
        [KT_IN_REST] = "waits that the recorded GPU times do not account for",
    };
    if (may_be_a_pause(diff, finding))
        return xstrdup("pauses in the recording, and waits that GPU times do not account for");
    return finding->kernel ? kernel_evidence(diff, finding) : xstrdup(meanings[finding->part]);
}

/* Leads to the side on which there is more of it. */
static char *next_of(const kt_request *request, const kt_diff *diff, const kt_diff_finding *finding)
{
    size_t side = !finding || finding->delta_ns > 0;
    const kt_name *name = finding && finding->kernel ? finding->kernel->sides[side].name : NULL;
    kt_diff_part part = finding ? finding->part : KT_IN_HOST;
    bool is_tape = diff->sides[side].scan->origins == KT_FROM_KERNTAPE;
    bool to_stats = !is_tape || part == KT_IN_KERNELS;
    char *words = xstrdup(to_stats ? "stats" : part == KT_IN_COMMUNICATION ? "comms" : "report");
    words = kt_add_path(words, request->operands[side]);
    words = reconcat(words, words, request->filter_words, NULL);
    if (!to_stats || !name)
        return words;
    char *escaped = kt_escape(name->text), *keyword = kt_name_keyword(escaped);
    if (!request->filter.kernel_count && !is_spread(finding) && *keyword &&
        strstr(name->text, keyword)) {
        keyword[strnlen(keyword, NAME_WIDTH)] = '\0';
        if (kt_width(keyword) == strlen(keyword))
            words = kt_add_word(kt_add_word(words, "--kernel"), keyword);
    }
    free(keyword);
    free(escaped);
    bool by_site = finding->cause == KT_OF_COUNT;
    if (by_site ? !is_tape : diff->sides[side].scan->lacks & KT_LACKS_SHAPES)
        return words;
    return kt_add_word(kt_add_word(words, "--by"), by_site ? "site" : "shape");
}

static void note(kt_diff_words *words, char *text)
{
    assert(words->note_count < KT_MOST_DIFF_NOTES);
    words->notes[words->note_count++] = text;
}

static void note_kernels(kt_diff_words *words, const kt_diff *diff)
{
    for (size_t i = 0; i < diff->finding_count; i++) {
        const kt_diff_finding *finding = &diff->findings[i];
        if (finding->implied_ns)
            note(words, xasprintf("Launch shape includes %s in kernels that were replaced or kept "
                                  "their grid, since a library chooses those by the input's size.",
                                  kt_signed_duration(finding->implied_ns, false).text));
    }
    bool speed_differs = false;
    int64_t unknown = 0;
    for (size_t i = 0; i < diff->kernels.count; i++) {
        const kt_kernel_change *row = &diff->kernels.rows[i];
        speed_differs |= fabs((double)row->speed_ns) > row->margin_ns;
        unknown += !row->known;
    }
    if (!diff->kernels.has_shapes)
        note(words,
             xstrdup("One side has no launch shapes, so speed includes any change in them."));
    else if (speed_differs)
        note(words, xstrdup("Speed is compared at equal launch shapes, but the arguments may still "
                            "differ."));
    if (unknown)
        note(words, xasprintf("The change is unknown for %s that one side never timed.",
                              kt_count_of(unknown, "kernel", "kernels").text));
}

static void note_outside(kt_diff_words *words, const kt_wall_split *outside)
{
    kt_diff_part most = 0;
    int64_t sign = kt_delta_ns(&outside->total) < 0 ? -1 : 1;
    for (kt_diff_part part = 0; part < KT_DIFF_PART_COUNT; part++)
        if (sign * kt_delta_ns(&outside->parts[part]) > sign * kt_delta_ns(&outside->parts[most]))
            most = part;
    if (kt_is_beyond_noise(&outside->total))
        note(words, xasprintf("Outside the steady steps, the largest change is in %s: %s.",
                              kt_diff_part_name(most, true),
                              kt_signed_duration(kt_delta_ns(&outside->parts[most]), false).text));
}

static void note_side(kt_diff_words *words, const kt_diff *diff, size_t index)
{
    const kt_side *side = &diff->sides[index], *other = &diff->sides[!index];
    const kt_totals *totals = &side->scan->totals;
    char letter = index ? 'B' : 'A';
    if (!side->processes)
        note(words, xasprintf("%c has no launch to compare.", letter));
    if (totals->lost || totals->damaged_parts || totals->pauses)
        note(words, xasprintf("%c lacks launches that were lost or came in a pause, so its counts "
                              "are too low.",
                              letter));
    if (diff->of_wall && side->scan->origins != KT_FROM_KERNTAPE &&
        side->scan->origins != other->scan->origins)
        note(words, xasprintf("%c's host time includes what its profiler cost.", letter));
    bool by_count = false;
    for (const kt_diff_finding *each = diff->findings; each < diff->findings + diff->finding_count;
         each++)
        by_count |= each->part == KT_IN_KERNELS && each->cause == KT_OF_COUNT;
    if (by_count && side->with_steps && !other->with_steps)
        note(words, xasprintf("%c ran %s steps, and no steps are known for %c: the runs may differ "
                              "in length.",
                              letter, steps_of(side).text, index ? 'A' : 'B'));
}

void kt_diff_words_write(kt_diff_words *words, const kt_request *request, const kt_diff *diff)
{
    *words = (kt_diff_words){.diff = diff, .headline = headline_of(diff), .basis = basis_of(diff)};
    for (size_t i = 0; i < diff->finding_count; i++) {
        words->evidence[i] = evidence_of(diff, &diff->findings[i]);
        words->next[i] = next_of(request, diff, &diff->findings[i]);
    }
    if (!diff->finding_count)
        words->next[0] = next_of(request, diff, NULL);
    note_kernels(words, diff);
    if (diff->per_step)
        note_outside(words, &diff->outside);
    note_side(words, diff, 0);
    note_side(words, diff, 1);
}

static void describe_finding(const void *source, size_t index, kt_row *row)
{
    const kt_diff_words *words = source;
    const kt_diff_finding *finding = &words->diff->findings[index];
    kt_put_text(row, "kind", NULL, KT_TEXT, kt_diff_finding_name(finding, false));
    kt_put_text(row, "title", NULL, KT_TEXT, kt_diff_finding_name(finding, true));
    kt_put_text(row, "part", NULL, KT_TEXT, kt_diff_part_name(finding->part, false));
    kt_put_change(row, "delta_ns", true, finding->delta_ns);
    kt_put(row, "margin_ns", NULL, KT_DURATION, kt_round(finding->margin_ns));
    kt_put_text(row, "evidence", NULL, KT_TEXT, words->evidence[index]);
    kt_put_text(row, "kernel", NULL, KT_KERNEL, finding->kernel ? finding->kernel->name : NULL);
    kt_put_text(row, "next", NULL, KT_TEXT, words->next[index]);
}

static void describe_note(const void *source, size_t index, kt_row *row)
{
    kt_put_text(row, "text", NULL, KT_TEXT, ((const kt_diff_words *)source)->notes[index]);
}

void kt_diff_words_describe(const kt_diff_words *words, kt_row *summary)
{
    kt_put_text(summary, "headline", NULL, KT_TEXT, words->headline);
    kt_put_text(summary, "compared", NULL, KT_TEXT, words->basis);
    kt_put_list(summary, "findings", NULL,
                (kt_table){words->diff->finding_count, words, describe_finding});
    kt_put_list(summary, "notes", NULL, (kt_table){words->note_count, words, describe_note});
}

void kt_diff_words_free(kt_diff_words *words)
{
    free(words->headline);
    free(words->basis);
    for (size_t i = 0; i < ARRAY_SIZE(words->next); i++) {
        free(words->evidence[i]);
        free(words->next[i]);
    }
    for (size_t i = 0; i < words->note_count; i++)
        free(words->notes[i]);
}
