/* Writes a self-contained HTML page. It holds each profile in speedscope's JSON format, and the
 * script from page/ that draws the flame graph. */
#include "profile/formats/formats.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata." #name ", \"a\"\n" #name ": .incbin \"" path "\"\n"             \
            ".byte 0\n.popsection");                                                               \
    extern __attribute__((visibility("hidden"))) const char(name)[]

EMBED(page_markup, "profile/formats/page/markup.html");
EMBED(page_script, "profile/formats/page/flame.js");

void format_html_of_several(const struct profile *const *profiles, size_t count, struct text *file)
{
    text_add(file, page_markup);
    for (size_t i = 0; i < count; i++) {
        if (count == 1)
            text_add(file, "<script id=\"profile\" type=\"application/json\">\n");
        else
            text_format(file, "<script id=\"%s\" type=\"application/json\">\n",
                        profiles[i]->type->name);
        format_speedscope(profiles[i], file);
        text_add(file, "</script>\n");
    }
    text_add(file, "<script>\n");
    text_add(file, page_script);
    text_add(file, "</script>\n");
}

void format_html(const struct profile *profile, struct text *file)
{
    format_html_of_several(&profile, 1, file);
}
