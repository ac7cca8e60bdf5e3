#include "agent/outputs/profile_file.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "profile/formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static _Atomic int reported; /* the last failure, until a file is written again */

static void report(const struct text *path, int error)
{
    if (atomic_exchange(&reported, error) != error)
        log_line(LOG_ERROR, "cannot write %s: %s", text_string(path), strerror(error));
}

static void add_folder(struct text *folder, const char *path)
{
    text_add_bytes(folder, path, (size_t)(path_leaf(path) - path));
}

void output_add_absolute(struct text *path, const char *given)
{
    char *current = given[0] == '/' ? NULL : getcwd(NULL, 0);
    text_format(path, "%s%s%s", current ? current : "", current && current[1] ? "/" : "", given);
    free(current);
}

void output_check(const struct text *path)
{
    struct text folder = {0};
    struct stat status;
    add_folder(&folder, text_string(path));
    text_add(&folder, ".");
    if (path->failed || folder.failed)
        report(path, ENOMEM);
    else if (access(text_string(&folder), W_OK | X_OK) != 0)
        report(path, errno);
    else if (stat(text_string(path), &status) == 0 && S_ISDIR(status.st_mode))
        report(path, EISDIR);
    text_free(&folder);
}

enum output_result output_write(const struct text *path, const struct profile *profile,
                                bool may_replace)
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
        report(path, error);
    if (!error) {
        reported = 0;
        log_line(LOG_INFO, "wrote %s", text_string(path));
    }
    text_free(&content);
    return !error ? OUTPUT_WRITTEN : error == EEXIST ? OUTPUT_TAKEN : OUTPUT_FAILED;
}
