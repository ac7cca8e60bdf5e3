#include "export/formats.h"

#include <string.h>
#include <strings.h>

const struct format formats[] = {
    {".pb.gz", format_pprof},
    {".folded", format_folded},
    {".speedscope.json", format_speedscope},
    {".html", format_html},
    {NULL, NULL},
};

const struct format *format_of(const char *path)
{
    size_t length = strlen(path);
    for (const struct format *format = formats; format->ending; format++) {
        size_t size = strlen(format->ending);
        if (length >= size && strcasecmp(path + length - size, format->ending) == 0)
            return format;
    }
    return NULL;
}
