#include "output/short_name.h"

#include <ctype.h>

#include <libiberty/dyn-string.h>

#include "analyze/memory.h"
#include "output/escape.h"

enum { MAX_DEPTH = 8, MAX_OPERATIONS = 2, MIN_KERNEL_WIDTH = 12 };

/* Each list has a space on both sides of every word. */

/* Kernels that only run their first template argument. */
static const char launchers[] = " Kernel Kernel2 device_kernel enable_sm90_or_later "
                                "enable_sm80_to_sm89 ";
/* Templates that only pass on the operation in their arguments. */
static const char wrappers[] = " gpu_kernel_impl gpu_kernel_impl_nocast AUnaryFunctor "
                               "BUnaryFunctor BinaryFunctor ReduceOp func_wrapper_t ";
/* Arguments that say how data is stored or reached, and not what is done to it. */
static const char noise[] =
    " true false void bool char short int long unsigned signed float double float2 float4 half "
    "__half __nv_bfloat16 Half BFloat16 half_t bfloat16_t tfloat32_t complex array Array tuple "
    "OpaqueType OffsetCalculator TrivialOffsetCalculator LoadWithCast LoadWithoutCast "
    "StoreWithCast StoreWithoutCast TensorListMetadata TensorListScalarListMetadata "
    "FusedOptimizerTensorListMetadata ";
/* Names that mean nothing without the scope round them. */
static const char vague[] = " kernel type impl run apply ";
static const char *const idle_endings[] = {"_impl", "_cuda",  "_kernel",
                                           "Impl",  "Kernel", "Functor"};

typedef struct span {
    const char *start, *end;
} span;

/* What matters of a qualified name such as at::f<float>(int)::{lambda(long)#1}. NVIDIA's tools
 * end it with [lambda(long) (instance 1)] instead. */
typedef struct term {
    span word;              /* f */
    span arguments;         /* float */
    span lambda_parameters; /* long */
} term;

static size_t length_of(span text)
{
    return (size_t)(text.end - text.start);
}

static bool starts_with(span text, const char *prefix)
{
    return length_of(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static bool holds(span text, const char *part)
{
    return memmem(text.start, length_of(text), part, strlen(part)) != NULL;
}

static bool is_among(span word, const char *list)
{
    size_t length = length_of(word);
    for (const char *at = list + 1; *at; at = strchr(at, ' ') + 1)
        if (strcspn(at, " ") == length && memcmp(at, word.start, length) == 0)
            return true;
    return false;
}

/* The first `mark` that no bracket encloses, or the end. */
static const char *find_outside(span text, const char *mark)
{
    size_t depth = 0;
    for (const char *at = text.start; at < text.end; at++) {
        if (depth == 0 && *at == *mark && starts_with((span){at, text.end}, mark))
            return at;
        if (strchr("<([{", *at))
            depth++;
        else if (depth && strchr(">)]}", *at))
            depth--;
    }
    return text.end;
}

/* Takes the part before the next `separator` off `rest`. */
static span take(span *rest, const char *separator)
{
    span part = {rest->start, find_outside(*rest, separator)};
    rest->start = part.end == rest->end ? rest->end : part.end + strlen(separator);
    while (length_of(part) && part.end[-1] == ' ')
        part.end--;
    return part;
}

/* What the bracket at the start of `text` encloses. */
static span inside(span text, const char *closing)
{
    text.start++;
    return take(&text, closing);
}

static span without_return_type(span text)
{
    if (starts_with(text, "void "))
        return (span){text.start + strlen("void "), text.end};
    const char *space = find_outside(text, " ");
    /* The one in "operator ()" is no such space. */
    bool before_parameters =
        space + 1 < find_outside(text, "(") && memchr(text.start, '(', length_of(text));
    return before_parameters ? (span){space + 1, text.end} : text;
}

static term parse(span text)
{
    if (starts_with(text, "&("))
        text = inside((span){text.start + 1, text.end}, ")");
    else if (starts_with(text, "&"))
        text.start++;
    span none = {text.end, text.end}, scope = none;
    term found = {none, none, none};
    for (span rest = without_return_type(text); length_of(rest);) {
        span part = take(&rest, "::");
        if (starts_with(part, "{lambda(") || starts_with(part, "[lambda(")) {
            found.lambda_parameters = inside((span){part.start + strlen("{lambda"), part.end}, ")");
            continue;
        }
        if (starts_with(part, "{") || starts_with(part, "operator(") ||
            starts_with(part, "operator (") || starts_with(part, "(anonymous namespace)"))
            continue;
        if (starts_with(part, "(")) { /* a cast, as in (Mode)2 */
            const char *closing = inside(part, ")").end;
            part.start = closing < part.end ? closing + 1 : part.end;
        }
        span word = {part.start, part.start};
        while (word.end < part.end && *word.end != '<' && *word.end != '(')
            word.end++;
        span tail = {word.end, part.end};
        bool needs_scope = is_among(word, vague) && scope.end + strlen("::") == word.start;
        found = (term){{needs_scope ? scope.start : word.start, word.end},
                       starts_with(tail, "<") ? inside(tail, ">") : none,
                       none};
        scope = word;
    }
    return found;
}

/* A name that is not a C++ function's is all one word. */
static term parse_kernel(const char *name)
{
    span whole = {name, name + strlen(name)}, none = {whole.end, whole.end};
    if (!length_of(whole) || whole.end[-1] != ')')
        return (term){whole, none, none};
    term kernel = parse(whole);
    span arguments = kernel.arguments;
    for (int depth = 0; depth < MAX_DEPTH && is_among(kernel.word, launchers); depth++) {
        term launched = parse(take(&arguments, ", "));
        if (!length_of(launched.word) || isdigit((unsigned char)*launched.word.start) ||
            is_among(launched.word, noise))
            break;
        /* Its own arguments are tile sizes and iterators, by the hundred. */
        kernel = (term){launched.word, none, none};
        arguments = launched.arguments;
    }
    return length_of(kernel.word) ? kernel : (term){whole, none, none};
}

static void append(dyn_string_t text, span part)
{
    for (; part.start < part.end; part.start++)
        dyn_string_append_char(text, *part.start);
}

static void append_term(dyn_string_t text, term found, int depth);

static void append_list(dyn_string_t text, const char *brackets, span list, int depth)
{
    if (!length_of(list) || depth == MAX_DEPTH)
        return;
    for (char separator = brackets[0]; length_of(list); separator = ',') {
        dyn_string_append_char(text, separator);
        append_term(text, parse(take(&list, ", ")), depth + 1);
    }
    dyn_string_append_char(text, brackets[1]);
}

static void append_term(dyn_string_t text, term found, int depth)
{
    append(text, found.word);
    append_list(text, "<>", found.arguments, depth);
    append_list(text, "()", found.lambda_parameters, depth);
}

char *kt_plain_name(const char *name)
{
    dyn_string_t text = dyn_string_new(0);
    dyn_string_clear(text);
    append_term(text, parse_kernel(name), 0);
    return dyn_string_release(text);
}

/* The functors that a kernel applies, and the functions whose lambdas it applies. */
typedef struct operations {
    size_t count;
    span words[MAX_OPERATIONS];
} operations;

static void find_operations(operations *found, span arguments, int depth)
{
    while (length_of(arguments) && found->count < MAX_OPERATIONS && depth < MAX_DEPTH) {
        term argument = parse(take(&arguments, ", "));
        span first_word = argument.word;
        first_word = take(&first_word, " ");
        while (length_of(first_word) && first_word.end[-1] == '*')
            first_word.end--;
        if (!length_of(first_word) || strchr("-0123456789", *first_word.start) ||
            is_among(first_word, noise))
            continue;
        size_t before = found->count;
        span within = argument.arguments;
        if (is_among(argument.word, wrappers) || holds(within, "{lambda") ||
            holds(within, "[lambda"))
            find_operations(found, within, depth + 1);
        if (found->count == before)
            found->words[found->count++] = argument.word;
    }
}

static span without_idle_endings(span word)
{
    for (size_t i = 0; i < ARRAY_SIZE(idle_endings); i++) {
        size_t length = strlen(idle_endings[i]);
        if (length_of(word) > length + 2 && memcmp(word.end - length, idle_endings[i], length) == 0)
            word.end -= length;
    }
    return word;
}

static char *join(const span *words, size_t count, bool trimmed)
{
    dyn_string_t text = dyn_string_new(0);
    dyn_string_clear(text);
    for (size_t i = 0; i < count; i++) {
        if (i)
            dyn_string_append_char(text, ',');
        append(text, trimmed ? without_idle_endings(words[i]) : words[i]);
    }
    return dyn_string_release(text);
}

/* The kernel's own name gives way first, since it is the operation that tells such kernels apart.
 */
static char *fit_brief(span kernel, const operations *applied, size_t width)
{
    size_t full_width = length_of(kernel);
    for (size_t i = 0; i < applied->count; i++)
        full_width += length_of(applied->words[i]) + (i ? 1 : 2);
    char *outer = join(&kernel, 1, full_width > width);
    char *inner = join(applied->words, applied->count, full_width > width);
    char *brief;
    if (!applied->count || width < MIN_KERNEL_WIDTH + 6) {
        brief = kt_cut(outer, width);
    } else {
        size_t room = width - strlen("<>"), inner_width = kt_width(inner);
        char *cut_outer = kt_cut(outer, inner_width + MIN_KERNEL_WIDTH < room ? room - inner_width
                                                                              : MIN_KERNEL_WIDTH);
        char *cut_inner = kt_cut(inner, room - kt_width(cut_outer));
        brief = concat(cut_outer, "<", cut_inner, ">", NULL);
        free(cut_outer);
        free(cut_inner);
    }
    free(outer);
    free(inner);
    return brief;
}

char *kt_short_name(const char *name, size_t width)
{
    char *plain = kt_plain_name(name);
    term kernel = parse_kernel(name);
    operations applied = {0};
    find_operations(&applied, kernel.arguments, 0);
    /* Even where it fits, a long list of arguments hides the operation. */
    if (kt_width(plain) <= width && (!applied.count || kt_width(plain) <= 48))
        return plain;
    free(plain);
    return fit_brief(kernel.word, &applied, width);
}

char *kt_name_keyword(const char *name)
{
    term kernel = parse_kernel(name);
    operations applied = {0};
    find_operations(&applied, kernel.arguments, 0);
    return join(applied.count ? applied.words : &kernel.word, 1, false);
}

char *kt_short_name_of_raw(const char *raw, size_t width)
{
    char *escaped = kt_escape(raw), *name = kt_short_name(escaped, width);
    free(escaped);
    return name;
}
