/* Implements the jitunwind_file functions, which follow a file that a JIT is still writing. */
#include "sources/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_BUFFER = 64 << 10 };

int parser_count(struct parser *parser, int error)
{
    parser->registered += error == 0 && parser->registered < INT_MAX;
    return error == -ENOMEM ? error : 0;
}

int jitunwind_file_open(enum jitunwind_file_format format, const char *path,
                        struct jitunwind_file **file)
{
    if ((format != JITUNWIND_FILE_JITDUMP && format != JITUNWIND_FILE_PERF_MAP) || !path ||
        !*path || !file)
        return -EINVAL;
    struct jitunwind_file *opened = calloc(1, sizeof *opened + strlen(path) + 1);
    if (!opened)
        return -ENOMEM;
    opened->parse = format == JITUNWIND_FILE_JITDUMP ? parse_jitdump : parse_perf_map;
    memcpy(opened->path, path, strlen(path) + 1);
    *file = opened;
    return 0;
}

static void forget(struct jitunwind_file *file)
{
    ranges_remove(&file->parser.ranges, 0, UINT64_MAX);
    free(file->parser.unwinding);
    file->parser = (struct parser){0};
    file->offset = 0;
}

/* A fork may have copied the handle while its thread was half-way through a change. */
static bool is_from_parent(const struct jitunwind_file *file)
{
    return file->follower.process && file->follower.process != getpid();
}

void jitunwind_file_close(struct jitunwind_file *file)
{
    if (!file || is_from_parent(file))
        return;
    if (file->follower.process) {
        sem_post(&file->follower.stop);
        pthread_join(file->follower.thread, NULL);
    }
    forget(file);
    free(file);
}

static bool read_mark(int descriptor, off_t offset, uint8_t mark[MARK_SIZE])
{
    off_t size = offset < MARK_SIZE ? offset : MARK_SIZE;
    memset(mark, 0, MARK_SIZE);
    return pread(descriptor, mark, (size_t)size, offset - size) == size;
}

/* Parses records until it needs more bytes. Returns 0, or a negative errno value. */
static int parse_records(struct jitunwind_file *file, uint8_t *bytes, size_t size, off_t end)
{
    for (size_t used = 0; used < size;) {
        int64_t taken = file->parse(&file->parser, bytes + used, size - used);
        if (taken <= 0 || taken > end - file->offset)
            return taken < 0 ? (int)taken : 0;
        used += (size_t)taken;
        file->offset += taken;
    }
    return 0;
}

static int read_records(struct jitunwind_file *file, int descriptor, off_t end)
{
    int error = 0;
    for (size_t capacity = FIRST_BUFFER; !error && file->offset < end;) {
        off_t before = file->offset;
        size_t wanted = end - before < (off_t)capacity ? (size_t)(end - before) : capacity;
        uint8_t *bytes = malloc(wanted);
        if (!bytes)
            return -ENOMEM;
        ssize_t size = pread(descriptor, bytes, wanted, before);
        error = size < 0 ? -errno : parse_records(file, bytes, (size_t)size, end);
        free(bytes);
        if (file->offset != before)
            continue;
        if (size < (ssize_t)capacity) /* the last record is still incomplete */
            break;
        if (capacity >= LARGEST_RECORD)
            return -EBADMSG;
        capacity *= 2;
    }
    return error;
}

static int read_open_file(struct jitunwind_file *file, int descriptor)
{
    struct stat status;
    uint8_t mark[MARK_SIZE];
    if (fstat(descriptor, &status) != 0)
        return -errno;
    /* These files are usually in /tmp, where anyone can create one. */
    if (!S_ISREG(status.st_mode) || (status.st_uid != geteuid() && status.st_uid != 0))
        return -EPERM;
    if (file->offset > 0 &&
        (!read_mark(descriptor, file->offset, mark) || memcmp(mark, file->mark, sizeof mark) != 0))
        forget(file);
    off_t before = file->offset;
    file->parser.registered = 0;
    int error = read_records(file, descriptor, status.st_size);
    if (file->offset != before)
        read_mark(descriptor, file->offset, file->mark);
    return error ? error : file->parser.registered;
}

int jitunwind_file_read(struct jitunwind_file *file)
{
    if (!file)
        return -EINVAL;
    if (is_from_parent(file))
        return -ECHILD;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return -errno;
    if (file->follower.process)
        pthread_mutex_lock(&file->follower.lock);
    int result = read_open_file(file, descriptor);
    if (file->follower.process)
        pthread_mutex_unlock(&file->follower.lock);
    close(descriptor);
    return result;
}
