#include "analyze/match.h"

#include <obstack.h>

#include "analyze/memory.h"
#include "analyze/mix.h"
#include "analyze/spelling.h"

#define obstack_chunk_alloc xmalloc
#define obstack_chunk_free free

/* Names that differ only in namespaces and parameters are compared each with each. */
enum { MOST_COMPARISONS = 1 << 26, MOST_QUALIFIERS = 32 };

/* From the surest to the least sure. Each takes what those before it have left. */
typedef enum { EQUAL, RESPELLED, ABRIDGED, BARE, ROUND_COUNT } round_kind;

typedef struct entry {
    const char *name;
    const kt_term *tree;
    size_t index;
    bool in_b;
    uint64_t hash; /* of what partners have in common in this round */
    size_t candidates;
    struct entry *candidate;
    bool paired;
} entry;

typedef struct {
    round_kind round;
    unsigned origins[2];
} rules;

static bool terms_agree(const rules *by, const kt_term *a, const kt_term *b);

static bool is_within(const kt_piece *part, const kt_piece *whole)
{
    for (; part && whole; whole = whole->next)
        if (strcmp(part->text, whole->text) == 0)
            part = part->next;
    return !part;
}

/* ncu drops namespaces, inner ones too. */
static bool scopes_agree(const rules *by, const kt_piece *a, const kt_piece *b)
{
    bool loose = by->round == ABRIDGED;
    return (is_within(a, b) || (loose && by->origins[1] & KT_FROM_NCU && is_within(b, a))) &&
           (is_within(b, a) || (loose && by->origins[0] & KT_FROM_NCU && is_within(a, b)));
}

static bool lists_agree(const rules *by, const kt_term *a, const kt_term *b)
{
    for (; a && b; a = a->next, b = b->next)
        if (!terms_agree(by, a, b))
            return false;
    return !a && !b;
}

/* Turns "const T1 *" into the type that it stands for. False for what takes a compiler, such as
 * "T1::Params". */
static bool resolve(const kt_term *parameter, const kt_piece *arguments, kt_term *type,
                    char *qualifiers)
{
    const kt_piece *only = parameter->pieces;
    const kt_term *base = parameter;
    if (parameter->dependent) {
        size_t number = only->next || only->scope ? 0 : kt_spelling_placeholder(only->text);
        base = number && arguments ? arguments->terms : NULL;
        while (base && --number)
            base = base->next;
    }
    if (!base || strlen(base->qualifiers) + strlen(parameter->qualifiers) >= MOST_QUALIFIERS)
        return false;
    char all[MOST_QUALIFIERS];
    stpcpy(stpcpy(all, base == parameter ? "" : base->qualifiers), parameter->qualifiers);
    size_t length = 0;
    for (const char *each = all; *each; each++) /* const and references collapse */
        if (*each == '*' || !length || qualifiers[length - 1] != *each)
            qualifiers[length++] = *each;
    qualifiers[length - (length && qualifiers[length - 1] == 'c')] = '\0';
    *type = (kt_term){.pieces = base->pieces, .qualifiers = qualifiers};
    return true;
}

/* The arguments are those of the function's template, or NULL. */
static bool parameters_agree(const rules *by, const kt_term *a, const kt_piece *a_arguments,
                             const kt_term *b, const kt_piece *b_arguments)
{
    for (; a && b && !a->pack && !b->pack; a = a->next, b = b->next) {
        if (a->dependent && b->dependent && terms_agree(by, a, b))
            continue;
        kt_term a_type, b_type;
        char a_qualifiers[MOST_QUALIFIERS], b_qualifiers[MOST_QUALIFIERS];
        if (resolve(a, a_arguments, &a_type, a_qualifiers) &&
                    resolve(b, b_arguments, &b_type, b_qualifiers)
                ? !terms_agree(by, &a_type, &b_type)
                : a->dependent == b->dependent)
            return false;
    }
    return (!a && !b) || (a && a->pack) || (b && b->pack);
}

/* Only the kernel's own parameters are looked into. Demanglers disagree on what T1 means in those
 * of a function that a lambda is in, where it may be any template's. */
static bool pieces_agree(const rules *by, const kt_piece *a, const kt_piece *b, bool outermost)
{
    const kt_piece *a_arguments = NULL, *b_arguments = NULL;
    for (; a && b; a = a->next, b = b->next) {
        if (a->kind != b->kind || strcmp(a->text, b->text) != 0 ||
            !scopes_agree(by, a->scope, b->scope))
            return false;
        if (a->kind == KT_PARAMETERS
                ? !parameters_agree(by, a->terms, a_arguments, b->terms, b_arguments)
                : !lists_agree(by, a->terms, b->terms))
            return false;
        a_arguments = outermost && a->kind == KT_ARGUMENTS ? a : NULL;
        b_arguments = a_arguments ? b : NULL;
    }
    return !a && !b;
}

static bool terms_agree(const rules *by, const kt_term *a, const kt_term *b)
{
    return strcmp(a->qualifiers, b->qualifiers) == 0 &&
           (!a->cast || !b->cast || terms_agree(by, a->cast, b->cast)) &&
           pieces_agree(by, a->pieces, b->pieces, false);
}

/* nsys and ncu can be told to give only a function's own name. */
static bool is_bare(const rules *by, const entry *of)
{
    const kt_piece *first = of->tree->pieces;
    return !first->next && !first->scope && by->origins[of->in_b] & (KT_FROM_NSYS | KT_FROM_NCU);
}

static bool is_function(const entry *of)
{
    const kt_piece *next = of->tree->pieces->next;
    return next && (next->kind == KT_ARGUMENTS || next->kind == KT_PARAMETERS);
}

static bool may_pair(const rules *by, const entry *a, const entry *b)
{
    if (by->round == EQUAL)
        return strcmp(a->name, b->name) == 0;
    if (by->round == BARE)
        return ((is_bare(by, a) && is_function(b)) || (is_bare(by, b) && is_function(a))) &&
               strcmp(a->tree->pieces->text, b->tree->pieces->text) == 0;
    return strcmp(a->tree->qualifiers, b->tree->qualifiers) == 0 &&
           pieces_agree(by, a->tree->pieces, b->tree->pieces, true);
}

static uint64_t hash_term(uint64_t hash, const kt_term *term)
{
    for (const kt_piece *piece = term->pieces; piece; piece = piece->next) {
        hash = kt_hash_on(hash, piece->text);
        for (const kt_term *inner = piece->terms; inner && piece->kind != KT_PARAMETERS;
             inner = inner->next)
            hash = hash_term(hash, inner);
    }
    return kt_hash_on(hash, term->qualifiers);
}

static int by_hash_and_side(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return a->hash != b->hash ? (a->hash < b->hash ? -1 : 1) : a->in_b - b->in_b;
}

/* Those of `a` come first. */
static void pair_alike(const rules *by, entry *first, entry *end, size_t *partners)
{
    entry *middle = first;
    while (middle < end && !middle->in_b)
        middle++;
    if ((middle - first) * (end - middle) > MOST_COMPARISONS)
        return;
    for (entry *a = first; a < middle; a++) {
        for (entry *b = middle; b < end; b++) {
            if (may_pair(by, a, b)) {
                a->candidates++;
                b->candidates++;
                a->candidate = b;
            }
        }
    }
    for (entry *a = first; a < middle; a++) {
        if (a->candidates == 1 && a->candidate->candidates == 1) {
            partners[a->index] = a->candidate->index;
            a->paired = a->candidate->paired = true;
        }
    }
}

static void play_round(const rules *by, entry *entries, size_t count, size_t *partners)
{
    for (entry *each = entries; each < entries + count; each++) {
        each->hash = by->round == EQUAL  ? kt_hash_on(0, each->name)
                     : by->round == BARE ? kt_hash_on(0, each->tree->pieces->text)
                                         : hash_term(0, each->tree);
        each->candidates = 0;
    }
    qsort(entries, count, sizeof *entries, by_hash_and_side);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].hash == entries[first].hash)
            end++;
        pair_alike(by, entries + first, entries + end, partners);
    }
}

/* Returns how many are left for the next round. */
static size_t keep_unpaired(entry *entries, size_t count, struct obstack *trees)
{
    size_t kept = 0;
    for (entry *each = entries; each < entries + count; each++) {
        if (!each->paired && !each->tree)
            each->tree = kt_spelling_parse(trees, each->name);
        if (!each->paired && each->tree)
            entries[kept++] = *each;
    }
    return kept;
}

size_t *kt_match_names(kt_name_list a, kt_name_list b)
{
    size_t count = a.count + b.count, *partners = XNEWVEC(size_t, a.count + 1);
    entry *entries = XNEWVEC(entry, count + 1);
    for (size_t i = 0; i < a.count; i++) {
        entries[i] = (entry){.name = a.names[i], .index = i};
        partners[i] = KT_UNMATCHED;
    }
    for (size_t i = 0; i < b.count; i++)
        entries[a.count + i] = (entry){.name = b.names[i], .index = i, .in_b = true};

    struct obstack trees;
    obstack_init(&trees);
    bool imported = (a.origins | b.origins) & ~(unsigned)KT_FROM_KERNTAPE;
    rules by = {EQUAL, {a.origins, b.origins}};
    play_round(&by, entries, count, partners);
    for (by.round = RESPELLED; imported && by.round < ROUND_COUNT; by.round++) {
        count = keep_unpaired(entries, count, &trees);
        play_round(&by, entries, count, partners);
    }
    obstack_free(&trees, NULL);
    free(entries);
    return partners;
}
