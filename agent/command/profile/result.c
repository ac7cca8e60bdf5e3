#include "command/profile/result.h"

#include "command/base/files.h"
#include "command/base/terminal.h"
#include "command/profile/summary.h"
#include "export/formats.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_MODE = 0666 };

static bool refuse_ending(const char *path)
{
    struct text endings = {0};
    for (const struct format *format = formats; format->ending; format++)
        text_format(&endings, "%s%s", format == formats ? "" : ", ", format->ending);
    complain("%s must end in one of: %s", path, text_string(&endings));
    text_free(&endings);
    return false;
}

bool result_check(const char *path)
{
    if (!format_of(path))
        return refuse_ending(path);
    int error = file_check_replaceable(path);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

bool result_check_type(const char *type)
{
    for (enum profile_kind kind = 0; type && kind < PROFILE_KINDS; kind++) {
        if (strcasecmp(type, profile_types[kind].name) == 0)
            return true;
    }
    return !type || complain("\"%s\" is not a type of profile; --help lists them", type);
}

static bool load(const char *pprof_path, const char *value, struct text *file,
                 struct saved_profile *saved)
{
    int error = file_read(pprof_path, file);
    *saved = (struct saved_profile){0};
    return (!error && saved_parse(span_of(file), value, saved)) ||
           complain("cannot read %s: %s", pprof_path,
                    error ? strerror(error) : text_string(&saved->fault));
}

bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved)
{
    struct text file = {0};
    bool succeeded = load(pprof_path, value, &file, saved);
    text_free(&file);
    return succeeded;
}

static bool write_bytes(const char *path, const struct text *content)
{
    mode_t mask = umask(0);
    umask(mask);
    int error = content->failed ? ENOMEM : file_replace(path, span_of(content), FILE_MODE & ~mask);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

bool result_write(const char *path, const struct profile *profile)
{
    struct text content = {0};
    format_of(path)->write(profile, &content);
    bool succeeded = write_bytes(path, &content);
    text_free(&content);
    return succeeded;
}

bool result_deliver(const char *pprof_path, const char *path, unsigned most_methods)
{
    struct text file = {0};
    struct saved_profile saved;
    bool succeeded = load(pprof_path, NULL, &file, &saved);
    progress_clear();
    if (succeeded) {
        succeeded = format_of(path)->write == format_pprof ? write_bytes(path, &file)
                                                           : result_write(path, &saved.profile);
        summary_print(stderr, &saved, most_methods, true);
    }
    if (succeeded)
        print_line(stderr, "Wrote %s", path);
    saved_free(&saved);
    text_free(&file);
    return succeeded;
}
