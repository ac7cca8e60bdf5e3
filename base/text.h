/* A growable string or byte buffer, which is always followed by a zero byte. A zeroed struct is
 * empty. After an allocation has failed, further additions are ignored, so a caller need only check
 * `failed` at the end.
 *
 * Throughout the project, a function named "add" that is given a text appends to it. */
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
/* Converts little-endian UTF-16, which need not be aligned, to UTF-8. It stops at a terminator or
 * after `count` units. A lone surrogate becomes U+FFFD. */
void text_add_utf16(struct text *text, const void *units, size_t count);
/* Converts a UTF-8 string to UTF-16, and appends that with its terminator. */
void text_add_as_utf16(struct text *text, const char *string);
/* Appends as many whole characters as fit in `most` bytes, and replaces invalid UTF-8 with U+FFFD.
 * Returns true if the string was neither cut nor changed. */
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

/* Returns true if the string has no control character. */
bool is_one_line(const char *string);

/* Returns the part of a path after its last slash. */
const char *path_leaf(const char *path);
