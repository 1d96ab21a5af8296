#include "output/labels.h"

#include <ctype.h>

#include "analyze/memory.h"
#include "output/escape.h"
#include "output/short_name.h"

enum { MAX_TAG_WORDS = 3, MAX_TAG_WORD_BYTES = 12 };

/* Differences are sought in the plain name first, since those read best. */
typedef enum { PLAIN, FULL, FORM_COUNT } form;

typedef struct kt_label {
    char *name;
    char *forms[FORM_COUNT];
    char *tag;
    char *text;
    size_t clashes; /* later labels that wanted this text */
    UT_hash_handle hh, text_handle;
} label;

static label *find_or_add(kt_labels *labels, const char *name)
{
    label *found;
    unsigned length = (unsigned)strlen(name);
    HASH_FIND(hh, labels->by_name, name, length, found);
    if (found)
        return found;
    found = XCNEW(label);
    found->name = xstrdup(name);
    found->forms[FULL] = kt_escape(name);
    found->forms[PLAIN] = kt_plain_name(found->forms[FULL]);
    found->text = kt_short_name(found->forms[FULL], labels->width);
    HASH_ADD_KEYPTR(hh, labels->by_name, found->name, length, found);
    KT_RESERVE(labels->waiting, labels->waiting_capacity, labels->waiting_count + 1);
    return labels->waiting[labels->waiting_count++] = found;
}

void kt_labels_add(kt_labels *labels, const char *name)
{
    find_or_add(labels, name);
}

static int compare_labels(const void *left, const void *right)
{
    const label *a = *(label *const *)left, *b = *(label *const *)right;
    int order = strcmp(a->text, b->text);
    for (form each = PLAIN; !order && each < FORM_COUNT; each++)
        order = strcmp(a->forms[each], b->forms[each]);
    return order;
}

static bool is_word(char character)
{
    return isalnum((unsigned char)character);
}

/* Where the word begins in which `a` and `b` first differ. */
static size_t parting_word(const char *a, const char *b)
{
    size_t parting = 0;
    while (a[parting] && a[parting] == b[parting])
        parting++;
    size_t start = parting;
    while (start && is_word(a[start - 1]))
        start--;
    /* Of tilesize128x64, the number is enough. */
    size_t digits = start;
    while (digits < parting && isalpha((unsigned char)a[digits]))
        digits++;
    bool numbers = isdigit((unsigned char)a[digits]) && isdigit((unsigned char)b[digits]);
    return numbers && digits - start > strlen("float") ? digits : start;
}

static void add_to_tag(label *to, const char *word, size_t length)
{
    char *part = xstrndup(word, length < MAX_TAG_WORD_BYTES ? length : MAX_TAG_WORD_BYTES);
    if (length)
        to->tag = reconcat(to->tag, to->tag ? to->tag : "", to->tag ? " " : "", part, NULL);
    free(part);
}

/* Tags each of some sorted labels with its word at the place where they part, and goes on among
 * those that have the same word there. */
static void tell_apart(label **alike, size_t count, int words_left)
{
    if (count < 2 || !words_left)
        return;
    form used = strcmp(alike[0]->forms[PLAIN], alike[count - 1]->forms[PLAIN]) ? PLAIN : FULL;
    size_t start = parting_word(alike[0]->forms[used], alike[count - 1]->forms[used]);
    for (size_t first = 0, next = 0; first < count; first = next) {
        const char *word = alike[first]->forms[used] + start;
        size_t length = 0;
        while (is_word(word[length]))
            length++;
        while (next < count && strncmp(alike[next]->forms[used] + start, word, length + 1) == 0)
            add_to_tag(alike[next++], word, length);
        tell_apart(alike + first, next - first, words_left - 1);
    }
}

static void retitle(label *own, size_t width, const char *ending)
{
    size_t taken = kt_width(ending);
    char *start = kt_short_name(own->forms[FULL], width > taken ? width - taken : 1);
    own->text = reconcat(own->text, start, ending, NULL);
    free(start);
}

static void settle(kt_labels *labels, label *own)
{
    if (own->tag) {
        char *tag = kt_cut(own->tag, labels->width / 3 + 2), *ending = concat(" [", tag, "]", NULL);
        retitle(own, labels->width, ending);
        free(ending);
        free(tag);
    }
    label *first = NULL, *holder;
    for (;;) {
        HASH_FIND(text_handle, labels->by_text, own->text, (unsigned)strlen(own->text), holder);
        if (!holder)
            break;
        first = first ? first : holder;
        char ending[32];
        snprintf(ending, sizeof ending, " #%zu", ++first->clashes + 1);
        retitle(own, labels->width, ending);
    }
    HASH_ADD_KEYPTR(text_handle, labels->by_text, own->text, (unsigned)strlen(own->text), own);
}

const char *kt_labels_get(kt_labels *labels, const char *name)
{
    label *wanted = find_or_add(labels, name), **waiting = labels->waiting;
    size_t count = labels->waiting_count;
    if (count > 1)
        qsort(waiting, count, sizeof(label *), compare_labels);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && strcmp(waiting[next]->text, waiting[first]->text) == 0)
            next++;
        tell_apart(waiting + first, next - first, MAX_TAG_WORDS);
    }
    for (size_t i = 0; i < count; i++)
        settle(labels, waiting[i]);
    labels->waiting_count = 0;
    return wanted->text;
}

static void free_label(label *done)
{
    free(done->name);
    free(done->forms[PLAIN]);
    free(done->forms[FULL]);
    free(done->tag);
    free(done->text);
    free(done);
}

void kt_labels_free(kt_labels *labels)
{
    HASH_CLEAR(text_handle, labels->by_text);
    KT_HASH_FREE(labels->by_name, free_label);
    free(labels->waiting);
}
