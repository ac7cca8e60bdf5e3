#include "cli/report/result.h"

#include "base/files.h"
#include "cli/report/roots.h"
#include "cli/support/terminal.h"
#include "profile/formats/formats.h"
#include "profile/formats/html.h"
#include "profile/formats/pprof.h"

#include <ctype.h>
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

/* Returns the profile to write, which may be `copy`, or NULL if memory ran out. Two runs have
 * different ids, so a comparison leaves those out. */
static const struct profile *with_roots(const struct format *format, const struct result *result,
                                        const struct profile *profile, struct profile *copy)
{
    const char *label = result->root_label;
    if (!label && !result->base && roots_have_several_processes(profile))
        label = "process";
    if (!label || format->has_processes)
        return profile;
    return roots_add(copy, profile, label, !result->base) ? copy : NULL;
}

/* A merge with times lasts from its first start to its last end. A comparison needs to know how
 * much of that was recorded. */
static void encode_pprof(const struct result *result, struct text *content)
{
    struct pprof_part whole = PPROF_WHOLE;
    if (result->merge && result->merge->parts.count > 1 &&
        profile_has_times(&result->merge->profile))
        whole.recordings = result->merge->parts;
    pprof_write_part(result->profile, &whole, content);
}

static void encode(const struct format *format, const struct result *results, size_t count,
                   struct text *content)
{
    struct profile copies[PROFILE_KINDS] = {0};
    struct profile base_copies[PROFILE_KINDS] = {0};
    struct html_profile shown[PROFILE_KINDS] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct result *result = &results[i];
        shown[i].profile = with_roots(format, result, result->profile, &copies[i]);
        shown[i].note = result->note;
        if (result->base)
            shown[i].base = with_roots(format, result, result->base, &base_copies[i]);
        content->failed |= !shown[i].profile || (result->base && !shown[i].base);
    }
    if (!content->failed && format->write == format_html)
        html_write(shown, count, content);
    else if (format->write == format_pprof)
        encode_pprof(results, content);
    else if (!content->failed)
        format->write(shown[0].profile, content);
    for (size_t i = 0; i < count; i++) {
        profile_clear(&copies[i]);
        profile_clear(&base_copies[i]);
    }
}

static bool write_results(const char *path, const struct result *results, size_t count)
{
    struct text content = {.failed = !format_of(path)};
    if (!content.failed)
        encode(format_of(path), results, count, &content);
    int error = content.failed ? ENOMEM
                               : file_write(path, span_of(&content),
                                            (struct write_options){.may_replace = true});
    text_free(&content);
    return !error || complain("cannot write %s: %s", path, strerror(error));
}

bool result_write(const char *path, const struct profile *const *profiles, size_t count)
{
    struct result results[PROFILE_KINDS] = {0};
    for (size_t i = 0; i < count; i++)
        results[i].profile = profiles[i];
    return write_results(path, results, count);
}

/* Appends our own short name for a profile's type, or else its name as the file had it, made safe
 * for a path. */
static void add_type_name(struct text *name, const struct profile *profile)
{
    const char *shown = shown_type(profile)->name;
    for (const struct profile_type *ours = profile_types; ours < profile_types + PROFILE_KINDS;
         ours++) {
        if (strcmp(ours->values[ours->value_count - 1].name, shown) == 0)
            shown = ours->name;
    }
    for (; *shown; shown++)
        text_add_bytes(name, isalnum((unsigned char)*shown) ? shown : "_", 1);
}

void result_add_path_for_type(struct text *path, const char *output, const char *type)
{
    const char *mark = strstr(output, "%t");
    if (mark) {
        text_format(path, "%.*s%s%s", (int)(mark - output), output, type, mark + strlen("%t"));
    } else {
        text_add(path, output);
        format_insert_suffix(path, "-%s", type);
    }
}

size_t result_paths(const char *output, const struct result *results, size_t count,
                    struct text *paths)
{
    if (!strstr(output, "%t") && (count == 1 || format_of(output)->write == format_html)) {
        text_add(paths, output);
        return 1;
    }
    for (size_t i = 0; i < count; i++) {
        struct text type = {0};
        add_type_name(&type, results[i].profile);
        result_add_path_for_type(&paths[i], output, text_string(&type));
        text_free(&type);
    }
    return count;
}

bool result_write_each(const char *output, const struct result *results, size_t count)
{
    struct text paths[PROFILE_KINDS] = {0};
    size_t files = result_paths(output, results, count, paths);
    bool is_written = true;
    for (size_t i = 0; i < files; i++) {
        is_written = is_written &&
                     write_results(text_string(&paths[i]), &results[i], files == 1 ? count : 1);
        text_free(&paths[i]);
    }
    return is_written;
}
