#include "output/escape.h"

#include "analyze/memory.h"

static bool continues(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t kt_decode(const char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*text;
    *character = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xC0 || lead > 0xF4)
        return 0;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    uint32_t value = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!continues(text[i]))
            return 0;
        value = value << 6 | (text[i] & 0x3F);
    }
    *character = value;
    bool surrogate = value >= 0xD800 && value <= 0xDFFF;
    return value < least[length] || value > 0x10FFFF || surrogate ? 0 : length;
}

bool kt_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *kt_escape(const char *text)
{
    char *copy = xmalloc(4 * strlen(text) + 1), *end = copy;
    while (*text) {
        uint32_t character;
        size_t length = kt_decode(text, &character);
        if (length && !kt_is_control(character)) {
            while (length--)
                *end++ = *text++;
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        }
    }
    *end = '\0';
    return copy;
}

void kt_print_escaped(FILE *file, const char *text)
{
    char *escaped = kt_escape(text);
    fputs(escaped, file);
    free(escaped);
}

size_t kt_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += !continues(*text);
    return width;
}

char *kt_cut(const char *text, size_t width)
{
    if (kt_width(text) <= width)
        return xstrdup(text);
    const char *end = text;
    for (size_t kept = 1; kept < width; kept++)
        for (end++; continues(*end);)
            end++;
    return xasprintf("%.*s…", (int)(end - text), text);
}

char *kt_shell_quote(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+./,:=@%";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    char *quoted = xmalloc(4 * strlen(text) + 3), *end = stpcpy(quoted, "'");
    for (; *text; text++) {
        if (*text == '\'')
            end = stpcpy(end, "'\\'");
        *end++ = *text;
    }
    memcpy(end, "'", sizeof "'");
    return quoted;
}
