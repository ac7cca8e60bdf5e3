#include "export/output.h"

#include "export/formats.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FILE_MODE = 0666 };

static void report(struct output *output, int error)
{
    if (error != output->reported_error)
        log_line(LOG_ERROR, "cannot write %s: %s", text_string(&output->path), strerror(error));
    output->reported_error = error;
}

static void add_folder(struct text *folder, const char *path)
{
    text_add_bytes(folder, path, (size_t)(path_leaf(path) - path));
}

void output_prepare(struct output *output, const struct settings *settings)
{
    const char *given = text_string(&settings->output);
    char *current = given[0] == '/' ? NULL : getcwd(NULL, 0);
    *output = (struct output){.format = settings->format};
    text_format(&output->path, "%s%s%s", current ? current : "", current && current[1] ? "/" : "",
                given);
    free(current);

    struct text folder = {0};
    struct stat status;
    add_folder(&folder, text_string(&output->path));
    text_add(&folder, ".");
    if (output->path.failed)
        report(output, ENOMEM);
    else if (access(text_string(&folder), W_OK | X_OK) != 0)
        report(output, errno);
    else if (stat(text_string(&output->path), &status) == 0 && S_ISDIR(status.st_mode))
        report(output, EISDIR);
    text_free(&folder);
}

/* These return 0 or an errno. */
static int write_all(int file, const struct text *content)
{
    for (size_t done = 0; done < content->length;) {
        ssize_t written = write(file, content->bytes + done, content->length - done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    return 0;
}

static int replace(const char *path, const char *temporary, const struct text *content)
{
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (file < 0)
        return errno;
    int error = write_all(file, content);
    if (close(file) != 0 && !error)
        error = errno;
    if (!error && rename(temporary, path) != 0)
        error = errno;
    if (error)
        unlink(temporary);
    return error;
}

void output_write(struct output *output, struct profile *profile)
{
    struct text content = {0};
    struct text temporary = {0};
    struct timespec now = {0};
    const char *path = text_string(&output->path);
    if (output->format == FORMAT_FOLDED)
        format_folded(profile, &content);
    else
        format_pprof(profile, &content);
    /* Containers that share a folder may also share a process id. */
    clock_gettime(CLOCK_REALTIME, &now);
    add_folder(&temporary, path);
    text_format(&temporary, ".jitunwind-%d-%ld", (int)getpid(), now.tv_nsec);
    int error = content.failed || temporary.failed || output->path.failed
                    ? ENOMEM
                    : replace(path, text_string(&temporary), &content);
    if (error)
        report(output, error);
    else
        log_line(LOG_INFO, "wrote %s", path);
    text_free(&content);
    text_free(&temporary);
}
