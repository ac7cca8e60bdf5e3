#include "command/base/files.h"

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

static int check_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
}

int file_read_regular(const char *path, struct text *content)
{
    int error = check_regular(path);
    return error ? error : file_read(path, content);
}

static int write_and_close(int file, struct span content, unsigned mode)
{
    int error = 0;
    (void)fchmod(file, mode); /* some shared volumes have no modes */
    while (!error && content.size > 0) {
        ssize_t written = write(file, content.bytes, content.size);
        if (written < 0)
            error = errno;
        content = span_from(content, (size_t)written);
    }
    return close(file) != 0 && !error ? errno : error;
}

unsigned file_mode_for(const char *path)
{
    struct stat status;
    mode_t mask = umask(0);
    umask(mask);
    return stat(path, &status) == 0 ? status.st_mode & FILE_MODE : FILE_MODE & ~mask;
}

static int create_beside(const char *path, struct text *temporary)
{
    path_add_folder(temporary, path);
    text_add(temporary, "/.jitunwind-XXXXXX");
    return temporary->failed ? -1 : mkostemp(temporary->bytes, O_CLOEXEC);
}

int file_check_replaceable(const char *path)
{
    int error = check_regular(path);
    if (error && error != ENOENT && error != ENOEXEC)
        return error;
    struct text temporary = {0};
    int file = create_beside(path, &temporary);
    error = file < 0 ? errno : 0;
    if (file >= 0) {
        close(file);
        unlink(text_string(&temporary));
    }
    text_free(&temporary);
    return error;
}

int file_replace(const char *path, struct span content, unsigned mode)
{
    struct text temporary = {0};
    int file = create_beside(path, &temporary);
    int error = file < 0 ? errno : write_and_close(file, content, mode);
    if (!error && rename(text_string(&temporary), path) != 0)
        error = errno;
    if (error && file >= 0)
        unlink(text_string(&temporary));
    text_free(&temporary);
    return error;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

void path_add_folder(struct text *folder, const char *path)
{
    size_t length = (size_t)(path_leaf(path) - path);
    if (length == 0)
        text_add(folder, ".");
    else
        text_add_bytes(folder, path, length > 1 ? length - 1 : length);
}

static int check_program(const char *path)
{
    int error = check_regular(path);
    return error ? error : access(path, X_OK) == 0 ? 0 : errno;
}

int path_add_program(struct text *path, const char *name)
{
    if (strchr(name, '/')) {
        text_add(path, name);
        return check_program(name);
    }
    const char *folders = getenv("PATH");
    size_t start = path->length;
    for (folders = folders ? folders : "/usr/local/bin:/usr/bin:/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        text_format(path, "%.*s%s%s", length, folders, length ? "/" : "./", name);
        if (check_program(text_string(path) + start) == 0)
            return 0;
        text_truncate(path, start);
        folders += length;
        if (!*folders)
            return ENOENT;
    }
}
