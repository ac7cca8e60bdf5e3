#include "profile/formats/user_text.h"

#include <unistd.h>

#define UTF16_LITTLE_MARK "\xff\xfe"
#define UTF16_BIG_MARK "\xfe\xff"

static bool starts_with(struct span file, const char *mark)
{
    return file.size >= strlen(mark) && memcmp(file.bytes, mark, strlen(mark)) == 0;
}

bool user_text_is_utf16(struct span file)
{
    return starts_with(file, UTF16_LITTLE_MARK) || starts_with(file, UTF16_BIG_MARK);
}

static bool add_utf16(struct text *text, struct span content, bool is_big_endian)
{
    size_t count = content.size / sizeof(uint16_t);
    struct text units = {0};
    bool has_zero = false;
    for (size_t i = 0; i < count; i++)
        has_zero |= span_u16(content, i * sizeof(uint16_t)) == 0;
    text_add_bytes(&units, content.bytes, content.size);
    if (!units.failed && is_big_endian && count > 0)
        swab(content.bytes, units.bytes, (ssize_t)content.size);
    if (!units.failed)
        text_add_utf16(text, units.bytes, count);
    text->failed |= units.failed;
    text_free(&units);
    return !has_zero;
}

bool user_text_add(struct text *text, struct span file)
{
    if (user_text_is_utf16(file))
        return add_utf16(text, span_from(file, sizeof(uint16_t)),
                         starts_with(file, UTF16_BIG_MARK));
    if (starts_with(file, UTF8_MARK))
        file = span_from(file, strlen(UTF8_MARK));
    text_add_bytes(text, file.bytes, file.size);
    return file.size == 0 || !memchr(file.bytes, '\0', file.size);
}

char *user_text_next_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    *end = '\0';
    return line;
}
