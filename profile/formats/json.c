#include "profile/formats/json.h"

#include <string.h>

void json_add_string(struct text *file, const char *string)
{
    struct text valid = {0};
    text_add_valid(&valid, string, SIZE_MAX);
    text_add(file, "\"");
    for (const char *at = text_string(&valid); *at; at++) {
        if (is_control(*at) || strchr("\"\\<", *at))
            text_format(file, "\\u%04x", (unsigned)*at);
        else
            text_add_bytes(file, at, 1);
    }
    text_add(file, "\"");
    file->failed |= valid.failed;
    text_free(&valid);
}

/* There can be millions of numbers, and text_format would allocate for each. */
void json_add_decimal(struct text *file, int64_t number, unsigned decimals)
{
    enum { DECIMAL = 10, LONGEST_NUMBER = 24 };
    char digits[LONGEST_NUMBER];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (; decimals > 0; decimals--, rest /= DECIMAL) {
        if (rest % DECIMAL != 0 || start < sizeof digits)
            digits[--start] = (char)('0' + rest % DECIMAL);
    }
    if (start < sizeof digits)
        digits[--start] = '.';
    do
        digits[--start] = (char)('0' + rest % DECIMAL);
    while ((rest /= DECIMAL) > 0);
    if (number < 0)
        digits[--start] = '-';
    text_add_bytes(file, digits + start, sizeof digits - start);
}

void json_add_item(struct text *file, bool is_first, int64_t number)
{
    if (!is_first)
        text_add_bytes(file, ",", 1);
    json_add_decimal(file, number, 0);
}
