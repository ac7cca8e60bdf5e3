/* Reads text as editors and shells save it: UTF-8 with or without a byte order mark, or UTF-16 with
 * one, and with any system's line ends. */
#pragma once

#include "base/span.h"

#define UTF8_MARK "\xef\xbb\xbf"

bool user_text_is_utf16(struct span file);
/* Appends a file as UTF-8, without its mark. Returns false if it has a zero character, as no text
 * does. */
bool user_text_add(struct text *text, struct span file);
/* Returns the line that `rest` starts with, after terminating it, and moves `rest` to the next. */
char *user_text_next_line(char **rest);
