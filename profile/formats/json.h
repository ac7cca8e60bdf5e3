/* Appends JSON's strings and numbers to a text. Nothing here depends on the locale. */
#pragma once

#include "base/text.h"

/* Invalid UTF-8 is replaced. "<" is escaped, so that the result can be embedded in an HTML script
 * element. */
void json_add_string(struct text *file, const char *string);
/* Appends an integer to an array, after a comma unless it is the first item. */
void json_add_item(struct text *file, bool is_first, int64_t number);
/* Appends number / 10^decimals, without trailing zeros. `decimals` is at most 18. */
void json_add_decimal(struct text *file, int64_t number, unsigned decimals);
