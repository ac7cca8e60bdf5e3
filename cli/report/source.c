#include "cli/report/source.h"

#include "base/clock.h"
#include "base/files.h"
#include "profile/formats/user_text.h"

#include <sys/stat.h>

enum { LARGEST_SOURCE = 64 << 20, LONGEST_LINE_SHOWN = 200 };

static bool read_candidate(struct source *source, const char *path, int64_t profile_start)
{
    struct stat status;
    struct text file = {0};
    bool is_read = stat(path, &status) == 0 && status.st_size <= LARGEST_SOURCE &&
                   file_read_regular(path, &file) == 0;
    if (is_read) {
        bool is_newer = profile_start > 0 && status.st_mtime > profile_start / SECOND;
        source->remark = is_newer ? " (newer than the profile, so lines may have moved)" : "";
        user_text_add(&source->content, span_of(&file));
        text_add(&source->path, path);
    }
    text_free(&file);
    return is_read;
}

void source_read(struct source *source, const char *path, int64_t profile_start)
{
    struct text portable = {0};
    *source = (struct source){.remark = *path ? " (not found here)" : ""};
    text_add(&portable, path);
    for (char *at = portable.bytes; at && (at = strchr(at, '\\'));)
        *at = '/';
    const char *end = text_string(&portable);
    while (end && !read_candidate(source, end, profile_start)) {
        end = strchr(end, '/');
        end = end ? end + 1 : NULL;
    }
    if (!end)
        text_add(&source->path, path);
    for (char *rest = source->content.bytes; rest && *rest && !source->lines.failed;)
        vector_add(&source->lines, user_text_next_line(&rest));
    text_free(&portable);
}

void source_add_line(struct text *text, const struct source *source, size_t number)
{
    struct text valid = {0};
    if (number >= 1 && number <= source->lines.count)
        text_add_valid(&valid, source->lines.items[number - 1], LONGEST_LINE_SHOWN);
    for (size_t i = 0; i < valid.length; i++) {
        if (valid.bytes[i] == '\t')
            text_add(text, "    ");
        else
            text_add_bytes(text, valid.bytes + i, 1);
    }
    text_free(&valid);
}

void source_free(struct source *source)
{
    text_free(&source->path);
    text_free(&source->content);
    vector_free(&source->lines);
}
