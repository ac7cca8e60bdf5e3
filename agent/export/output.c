#include "export/output.h"

#include "export/formats.h"
#include "util/clock.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_MODE = 0666 };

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

/* link refuses a name that is taken. Where there are no links, that can only be asked first. */
static int give_name(const char *temporary, const char *path, bool may_replace)
{
    struct stat status;
    if (!may_replace && link(temporary, path) == 0) {
        unlink(temporary);
        return 0;
    }
    if (!may_replace && lstat(path, &status) == 0)
        return EEXIST;
    return rename(temporary, path) == 0 ? 0 : errno;
}

static int store(const char *path, const char *temporary, const struct text *content,
                 bool may_replace)
{
    struct stat old;
    bool has_old = may_replace && stat(path, &old) == 0;
    mode_t mode = has_old ? old.st_mode & FILE_MODE : FILE_MODE;
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return errno;
    if (has_old && fchown(file, (uid_t)-1, old.st_gid) == 0)
        (void)fchmod(file, mode); /* the umask may have narrowed it */
    int error = write_all(file, content);
    if (close(file) != 0 && !error)
        error = errno;
    if (!error)
        error = give_name(temporary, path, may_replace);
    if (error)
        unlink(temporary);
    return error;
}

enum output_result output_write(const struct text *path, const struct profile *profile,
                                bool may_replace)
{
    struct text content = {0};
    struct text temporary = {0};
    const struct format *format = path->failed ? NULL : format_of(text_string(path));
    if (format)
        format->write(profile, &content);
    /* Containers that share a folder may also share a process id. */
    add_folder(&temporary, text_string(path));
    text_format(&temporary, ".jitunwind-%d-%ld", (int)getpid(),
                (long)(now(CLOCK_REALTIME) % SECOND));
    int error = !format || content.failed || temporary.failed
                    ? ENOMEM
                    : store(text_string(path), text_string(&temporary), &content, may_replace);
    if (error && error != EEXIST)
        report(path, error);
    if (!error) {
        reported = 0;
        log_line(LOG_INFO, "wrote %s", text_string(path));
    }
    text_free(&content);
    text_free(&temporary);
    return !error ? OUTPUT_WRITTEN : error == EEXIST ? OUTPUT_TAKEN : OUTPUT_FAILED;
}
