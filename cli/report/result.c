#include "cli/report/result.h"

#include "base/files.h"
#include "cli/report/processes.h"
#include "cli/support/terminal.h"
#include "profile/formats/formats.h"

#include <errno.h>

static bool refuse_extension(const char *path)
{
    struct text extensions = {0};
    for (const struct format *format = formats; format->extension; format++)
        text_format(&extensions, "%s%s", format == formats ? "" : ", ", format->extension);
    complain("%s must end in one of: %s", path, text_string(&extensions));
    text_free(&extensions);
    return false;
}

bool result_check(const char *path)
{
    if (!format_of(path))
        return refuse_extension(path);
    int error = file_check_replaceable(path);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved)
{
    struct text file = {0};
    *saved = (struct saved_profile){0};
    int error = file_read(pprof_path, &file);
    bool succeeded = !error && saved_parse(span_of(&file), value, saved);
    text_free(&file);
    return succeeded || complain("cannot read %s: %s", pprof_path,
                                 error ? strerror(error) : text_string(&saved->error));
}

static void encode(const struct format *format, const struct profile *const *profiles, size_t count,
                   struct text *content)
{
    struct profile copies[PROFILE_KINDS] = {0};
    const struct profile *shown[PROFILE_KINDS] = {0};
    for (size_t i = 0; i < count; i++) {
        bool has_roots =
            format->write != format_pprof && processes_add_roots(profiles[i], &copies[i]);
        shown[i] = has_roots ? &copies[i] : profiles[i];
    }
    if (count > 1)
        format_html_of_several(shown, count, content);
    else
        format->write(shown[0], content);
    for (size_t i = 0; i < count; i++)
        profile_clear(&copies[i]);
}

bool result_write(const char *path, const struct profile *const *profiles, size_t count)
{
    struct text content = {.failed = !format_of(path)};
    if (!content.failed)
        encode(format_of(path), profiles, count, &content);
    int error = content.failed ? ENOMEM
                               : file_write(path, span_of(&content),
                                            (struct write_options){.may_replace = true});
    text_free(&content);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}
