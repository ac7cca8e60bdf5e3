#include "profile/formats/formats.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

const struct format formats[] = {
    {".pb.gz", format_pprof, true},
    {".folded", format_folded, false},
    {".speedscope.json", format_speedscope, true},
    {".html", format_html, false},
    {".firefox.json.gz", format_firefox, true},
    {".csv", format_csv, true},
    {NULL, NULL, false},
};

const struct format *format_of(const char *path)
{
    size_t length = strlen(path);
    for (const struct format *format = formats; format->extension; format++) {
        size_t size = strlen(format->extension);
        if (length >= size && strcasecmp(path + length - size, format->extension) == 0)
            return format;
    }
    return NULL;
}

void format_insert_suffix(struct text *path, const char *suffix, ...)
{
    enum { LONGEST_SUFFIX = 64 };
    const struct format *format = path->failed ? NULL : format_of(text_string(path));
    char inserted[LONGEST_SUFFIX];
    struct text longer = {0};
    va_list arguments;
    if (!format)
        return;
    va_start(arguments, suffix);
    (void)vsnprintf(inserted, sizeof inserted, suffix, arguments);
    va_end(arguments);
    int stem = (int)(path->length - strlen(format->extension));
    text_format(&longer, "%.*s%s%s", stem, path->bytes, inserted, path->bytes + stem);
    text_free(path);
    *path = longer;
}
