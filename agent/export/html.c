/* The page holds the profile in speedscope's format, and the script that draws it. */
#include "export/formats.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata." #name ", \"a\"\n" #name ": .incbin \"" path "\"\n"             \
            ".byte 0\n.popsection");                                                               \
    extern __attribute__((visibility("hidden"))) const char(name)[]

EMBED(page_markup, "agent/export/page/markup.html");
EMBED(page_script, "agent/export/page/flame.js");

void format_html(const struct profile *profile, struct text *file)
{
    text_add(file, page_markup);
    text_add(file, "<script id=\"profile\" type=\"application/json\">\n");
    format_speedscope(profile, file);
    text_add(file, "</script>\n<script>\n");
    text_add(file, page_script);
    text_add(file, "</script>\n");
}
