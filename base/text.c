#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    REPLACEMENT = 0xfffd,
    FIRST_SUPPLEMENTARY = 0x10000,
    LAST_CODE_POINT = 0x10ffff,
    CONTINUATION = 0x80,
    CONTINUATION_BITS = 6,
};

static bool reserve(struct text *text, size_t more)
{
    if (!text->failed && text->length + more >= text->capacity) {
        size_t capacity = 2 * (text->length + more) + 1;
        char *bytes = realloc(text->bytes, capacity);
        text->failed = !bytes;
        if (bytes) {
            text->bytes = bytes;
            text->capacity = capacity;
        }
    }
    return !text->failed;
}

void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    if (!reserve(text, size))
        return;
    if (size > 0)
        memcpy(text->bytes + text->length, bytes, size);
    text->length += size;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...)
{
    char *formatted;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    if (length < 0) {
        text->failed = true;
        return;
    }
    text_add_bytes(text, formatted, (size_t)length);
    free(formatted);
}

static void add_code_point(struct text *text, uint32_t point)
{
    static const uint32_t limits[] = {0x80, 0x800, FIRST_SUPPLEMENTARY};
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    uint8_t bytes[sizeof leads];
    size_t extra = 0;
    while (extra < sizeof limits / sizeof *limits && point >= limits[extra])
        extra++;
    for (size_t i = extra; i > 0; i--) {
        bytes[i] = (uint8_t)(CONTINUATION | point % (1U << CONTINUATION_BITS));
        point >>= CONTINUATION_BITS;
    }
    bytes[0] = (uint8_t)(leads[extra] | point);
    text_add_bytes(text, bytes, extra + 1);
}

static uint32_t unit_at(const void *units, size_t count, size_t index)
{
    uint16_t unit = 0;
    if (index < count)
        memcpy(&unit, (const uint8_t *)units + index * sizeof unit, sizeof unit);
    return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return (unit - first) >> SURROGATE_BITS == 0;
}

void text_add_utf16(struct text *text, const void *units, size_t count)
{
    uint32_t point;
    for (size_t i = 0; (point = unit_at(units, count, i)) != 0; i++) {
        if (point < CONTINUATION && text->length + 1 < text->capacity && !text->failed) {
            /* This fast path takes nearly every character of every method's name. It matters,
             * because the thread that called the JIT is waiting. */
            text->bytes[text->length++] = (char)point;
            text->bytes[text->length] = '\0';
            continue;
        }
        uint32_t next = unit_at(units, count, i + 1);
        if (is_surrogate(point, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            point = FIRST_SUPPLEMENTARY + ((point - HIGH_SURROGATE) << SURROGATE_BITS) +
                    (next - LOW_SURROGATE);
            i++;
        } else if (is_surrogate(point, HIGH_SURROGATE) || is_surrogate(point, LOW_SURROGATE)) {
            point = REPLACEMENT;
        }
        add_code_point(text, point);
    }
}

/* Decodes the UTF-8 character at the start of a string, and returns its size in bytes. Returns 0 if
 * it is malformed, overlong, a surrogate or beyond U+10FFFF. */
static size_t character_size(const uint8_t *bytes, uint32_t *code_point)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, FIRST_SUPPLEMENTARY};
    size_t size = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    *code_point = bytes[0];
    if (size == 0)
        return 1;
    if (size == 1 || size >= sizeof lowest / sizeof *lowest)
        return 0;
    uint32_t point = bytes[0] & (UINT8_MAX >> size);
    for (size_t i = 1; i < size; i++) {
        if (bytes[i] >> CONTINUATION_BITS != CONTINUATION >> CONTINUATION_BITS)
            return 0;
        point = point << CONTINUATION_BITS | (uint32_t)(bytes[i] - CONTINUATION);
    }
    *code_point = point;
    bool is_character = point <= LAST_CODE_POINT && !is_surrogate(point, HIGH_SURROGATE) &&
                        !is_surrogate(point, LOW_SURROGATE);
    return is_character && point >= lowest[size] ? size : 0;
}

static void add_unit(struct text *text, uint32_t unit)
{
    text_add_bytes(text, &(uint16_t){(uint16_t)unit}, sizeof(uint16_t));
}

void text_add_as_utf16(struct text *text, const char *string)
{
    while (*string) {
        uint32_t point;
        size_t size = character_size((const uint8_t *)string, &point);
        string += size ? size : 1;
        if (size && point >= FIRST_SUPPLEMENTARY) {
            add_unit(text, HIGH_SURROGATE + ((point - FIRST_SUPPLEMENTARY) >> SURROGATE_BITS));
            point = LOW_SURROGATE + point % (1U << SURROGATE_BITS);
        }
        add_unit(text, size ? point : REPLACEMENT);
    }
    add_unit(text, 0);
}

bool text_add_valid(struct text *text, const char *string, size_t most)
{
    static const char replacement[] = "\ufffd";
    for (bool is_unchanged = true;; is_unchanged = false) {
        size_t good = 0;
        uint32_t point;
        size_t size = 0;
        while (string[good] && (size = character_size((const uint8_t *)string + good, &point)) &&
               good + size <= most)
            good += size;
        text_add_bytes(text, string, good);
        if (!string[good] || size > 0 || good + strlen(replacement) > most)
            return is_unchanged && !string[good];
        text_add(text, replacement);
        most -= good + strlen(replacement);
        string += good + 1;
    }
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->bytes[length] = '\0';
    }
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

bool is_one_line(const char *string)
{
    while (*string && !is_control(*string))
        string++;
    return !*string;
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
