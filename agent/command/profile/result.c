#include "command/profile/result.h"

#include "command/base/files.h"
#include "command/base/terminal.h"
#include "command/profile/summary.h"
#include "export/formats.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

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

static bool read_whole(const char *path, struct text *file)
{
    int error = file_read(path, file);
    return !error || complain("cannot read %s: %s", path, strerror(error));
}

static bool parse(struct span pprof, const char *name, const char *value,
                  struct saved_profile *saved)
{
    return saved_parse(pprof, value, saved) ||
           complain("cannot read %s: %s", name, text_string(&saved->fault));
}

bool result_load(const char *pprof_path, const char *value, struct saved_profile *saved)
{
    struct text file = {0};
    *saved = (struct saved_profile){0};
    bool succeeded =
        read_whole(pprof_path, &file) && parse(span_of(&file), pprof_path, value, saved);
    text_free(&file);
    return succeeded;
}

static bool write_bytes(const char *path, struct span content)
{
    int error = file_replace(path, content, file_mode_for(path));
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

bool result_write(const char *path, const struct profile *profile)
{
    struct text content = {0};
    format_of(path)->write(profile, &content);
    bool succeeded = content.failed ? complain("cannot write %s: %s", path, strerror(ENOMEM))
                                    : write_bytes(path, span_of(&content));
    text_free(&content);
    return succeeded;
}

static void add_free_name(struct text *name, const char *path)
{
    int stem = (int)(strlen(path) - strlen(format_of(path)->ending));
    for (unsigned number = 2; name->length == 0 || access(name->bytes, F_OK) == 0; number++) {
        text_truncate(name, 0);
        text_format(name, "%.*s-%u%s", stem, path, number, path + stem);
        if (name->failed)
            return;
    }
}

static bool deliver(struct span pprof, const char *name, const char *path, unsigned most_methods,
                    bool has_failed)
{
    struct saved_profile saved;
    struct text other = {0};
    bool succeeded = parse(pprof, name, NULL, &saved);
    progress_clear();
    if (succeeded && (has_failed || saved.profile.stacks.count == 0) && access(path, F_OK) == 0) {
        complain("%s, so %s is left as it was",
                 has_failed ? "the program failed" : "there are no samples", path);
        add_free_name(&other, path);
        succeeded = !other.failed;
        path = other.bytes;
    }
    if (succeeded) {
        succeeded = format_of(path)->write == format_pprof ? write_bytes(path, pprof)
                                                           : result_write(path, &saved.profile);
        summary_print(stderr, &saved, most_methods, true);
    }
    if (succeeded)
        print_line(stderr, "Wrote %s", path);
    saved_free(&saved);
    text_free(&other);
    return succeeded;
}

bool result_deliver(const char *pprof_path, const char *path, unsigned most_methods,
                    bool has_failed)
{
    struct text file = {0};
    bool succeeded = read_whole(pprof_path, &file) &&
                     deliver(span_of(&file), pprof_path, path, most_methods, has_failed);
    text_free(&file);
    return succeeded;
}

bool result_deliver_bytes(struct span pprof, const char *path, unsigned most_methods)
{
    if (deliver(pprof, "the agent's profile", path, most_methods, false))
        return true;
    struct text kept = {0};
    text_format(&kept, "%s/jitunwind-%d-%ld.pb.gz", temporary_folder(), (int)getpid(),
                (long)time(NULL));
    if (write_bytes(text_string(&kept), pprof))
        complain("the profile is kept in %s", text_string(&kept));
    text_free(&kept);
    return false;
}
