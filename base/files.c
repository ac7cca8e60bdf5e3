#include "base/files.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16, LARGEST_FILE = INT32_MAX, FILE_MODE = 0666 };

int file_read(const char *path, struct text *content)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    char chunk[CHUNK_SIZE];
    size_t size;
    while (content->length <= LARGEST_FILE && (size = fread(chunk, 1, sizeof chunk, file)) > 0)
        text_add_bytes(content, chunk, size);
    int error = ferror(file) ? errno : content->failed ? ENOMEM : feof(file) ? 0 : EFBIG;
    (void)fclose(file);
    return error;
}

int file_check_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
}

int file_read_regular(const char *path, struct text *content)
{
    int error = file_check_regular(path);
    return error ? error : file_read(path, content);
}

/* Creates a new file in the same directory as a path, and returns its descriptor or -1. The name
 * has the time in it, because containers that share a directory may also share a process id. */
static int create_beside(const char *path, mode_t mode, struct text *temporary)
{
    path_add_directory(temporary, path);
    text_format(temporary, "/.jitunwind-%d-%ld", (int)getpid(),
                (long)(now(CLOCK_REALTIME) % SECOND));
    errno = ENOMEM;
    return temporary->failed
               ? -1
               : open(temporary->bytes, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int write_and_close(int file, struct span content)
{
    int error = 0;
    while (!error && content.size > 0) {
        ssize_t written = write(file, content.bytes, content.size);
        if (written < 0)
            error = errno;
        content = span_from(content, (size_t)written);
    }
    return close(file) != 0 && !error ? errno : error;
}

/* Moves the temporary file to its final path. link() fails atomically if the path exists. On a file
 * system without hard links, the best we can do is to look before renaming. */
static int move_into_place(const char *temporary, const char *path, bool may_replace)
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

int file_write(const char *path, struct span content, struct write_options options)
{
    struct text temporary = {0};
    struct stat old;
    bool has_old = !options.mode && options.may_replace && stat(path, &old) == 0;
    mode_t mode = options.mode ? options.mode : has_old ? old.st_mode & FILE_MODE : FILE_MODE;
    int file = create_beside(path, mode, &temporary);
    int error = file < 0 ? errno : 0;
    if (!error) {
        /* The umask may have removed permissions, so they are set again. The old file's permissions
         * are safe to reuse only if the new file also gets its group. */
        if (options.mode || (has_old && fchown(file, (uid_t)-1, old.st_gid) == 0))
            (void)fchmod(file, mode); /* some shared volumes have no permissions to set */
        error = write_and_close(file, content);
        error = error ? error : move_into_place(temporary.bytes, path, options.may_replace);
        if (error)
            unlink(temporary.bytes);
    }
    text_free(&temporary);
    return error;
}

int file_check_replaceable(const char *path)
{
    int error = file_check_regular(path);
    if (error && error != ENOENT && error != ENOEXEC)
        return error;
    struct text temporary = {0};
    int file = create_beside(path, FILE_MODE, &temporary);
    error = file < 0 ? errno : 0;
    if (file >= 0) {
        close(file);
        unlink(text_string(&temporary));
    }
    text_free(&temporary);
    return error;
}

static int make_one(const char *directory, unsigned mode)
{
    if (mkdir(directory, mode ? mode : S_IRWXU | S_IRWXG | S_IRWXO) != 0)
        return errno == EEXIST ? 0 : errno;
    if (mode)
        (void)chmod(directory, mode); /* the umask may have removed permissions */
    return 0;
}

int directory_make(const char *directory, unsigned mode)
{
    if (access(directory, F_OK) == 0)
        return 0;
    char *path = strdup(directory);
    int error = path ? 0 : ENOMEM;
    for (char *slash = path; !error && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        error = make_one(path, mode);
        *slash = '/';
    }
    free(path);
    return error ? error : make_one(directory, mode);
}

void path_add_directory(struct text *directory, const char *path)
{
    size_t length = (size_t)(path_leaf(path) - path);
    if (length == 0)
        text_add(directory, ".");
    else
        text_add_bytes(directory, path, length > 1 ? length - 1 : length);
}
