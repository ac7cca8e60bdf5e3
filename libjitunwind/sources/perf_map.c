/* Parses a perf map, which has a line for each method: its start and size in hexadecimal, then its
 * name. See tools/perf/Documentation/jit-interface.txt in the Linux sources. */
#include "sources/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

enum { HEXADECIMAL = 16 };

/* Parses a hexadecimal number that ends at a blank. Returns 0 for anything else. */
static uint64_t take_number(char **text)
{
    char *start = *text + strspn(*text, BLANKS);
    if (!isxdigit((unsigned char)*start))
        return 0;
    uint64_t number = strtoull(start, text, HEXADECIMAL);
    return strchr(BLANKS, **text) ? number : 0;
}

int64_t parse_perf_map(struct parser *parser, uint8_t *bytes, size_t size)
{
    char *text = (char *)bytes;
    char *end = memchr(text, '\n', size);
    if (!end)
        return 0;
    int64_t length = end + 1 - text;
    end[end > text && end[-1] == '\r' ? -1 : 0] = '\0';
    struct jitunwind_method method = {.code = (const void *)(uintptr_t)take_number(&text)};
    method.code_size = take_number(&text);
    method.name = text + strspn(text, BLANKS);
    int error = parser_register(parser, method);
    return error ? error : length;
}
