/* A growing run of bytes, always terminated. Start from {0}. After a failed allocation it takes
 * nothing more, so a caller need only check `failed` at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed;
};

void text_add_bytes(struct text *text, const void *bytes, size_t size);
void text_add(struct text *text, const char *string);
__attribute__((format(printf, 2, 3))) void text_format(struct text *text, const char *format, ...);
/* Little-endian and unaligned, up to a terminator or a count. A lone surrogate becomes U+FFFD. */
void text_add_utf16(struct text *text, const void *units, size_t count);
/* The reverse, with a terminator. */
void text_add_as_utf16(struct text *text, const char *string);
/* At most `most` bytes of whole characters, with U+FFFD for what is not UTF-8. Returns whether that
 * is the string as it was. */
bool text_add_valid(struct text *text, const char *string, size_t most);
void text_truncate(struct text *text, size_t length);
void text_free(struct text *text);

static inline const char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

static inline bool is_control(char character)
{
    return (unsigned char)character < ' ' || character == '\x7f';
}

bool is_one_line(const char *string);

/* What follows the last slash. */
const char *path_leaf(const char *path);
