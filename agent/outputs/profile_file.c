#include "agent/outputs/profile_file.h"

#include "base/files.h"
#include "base/log.h"
#include "profile/formats/formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void report(int *reported, const struct text *path, int error)
{
    if (*reported != error)
        log_line(LOG_ERROR, "cannot write %s: %s", text_string(path), strerror(error));
    *reported = error;
}

void output_add_absolute(struct text *path, const char *given)
{
    char *current = given[0] == '/' ? NULL : getcwd(NULL, 0);
    text_format(path, "%s%s%s", current ? current : "", current && current[1] ? "/" : "", given);
    free(current);
}

void output_check(int *reported, const struct text *path)
{
    struct text directory = {0};
    struct stat status;
    path_add_directory(&directory, text_string(path));
    text_add(&directory, "/.");
    if (path->failed || directory.failed)
        report(reported, path, ENOMEM);
    else if (access(text_string(&directory), W_OK | X_OK) != 0)
        report(reported, path, errno);
    else if (stat(text_string(path), &status) == 0 && S_ISDIR(status.st_mode))
        report(reported, path, EISDIR);
    text_free(&directory);
}

enum output_result output_write(int *reported, const struct text *path,
                                const struct profile *profile, bool may_replace)
{
    struct text content = {0};
    const struct format *format = path->failed ? NULL : format_of(text_string(path));
    if (format)
        format->write(profile, &content);
    int error = !format || content.failed
                    ? ENOMEM
                    : file_write(path->bytes, span_of(&content),
                                 (struct write_options){.may_replace = may_replace});
    if (error && error != EEXIST)
        report(reported, path, error);
    if (!error) {
        *reported = 0;
        log_line(LOG_INFO, "wrote %s", text_string(path));
    }
    text_free(&content);
    return !error ? OUTPUT_WRITTEN : error == EEXIST ? OUTPUT_TAKEN : OUTPUT_FAILED;
}
