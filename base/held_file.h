/* A file descriptor that the agent keeps open for a long time. The application may close every
 * descriptor and reuse the numbers, so each use first checks that the number still refers to the
 * same file. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

/* A zeroed struct holds nothing. */
struct held_file {
    bool is_held;
    int descriptor;
    dev_t device;
    ino_t inode;
};

/* Takes ownership of an open descriptor. */
static inline struct held_file held_file_of(int descriptor)
{
    struct stat status = {0};
    (void)fstat(descriptor, &status);
    return (struct held_file){true, descriptor, status.st_dev, status.st_ino};
}

/* Returns the descriptor, or -1 if none is held or the application has closed it. */
static inline int held_file_descriptor(const struct held_file *file)
{
    struct stat status;
    bool is_ours = file->is_held && fstat(file->descriptor, &status) == 0 &&
                   status.st_dev == file->device && status.st_ino == file->inode;
    return is_ours ? file->descriptor : -1;
}

static inline void held_file_close(struct held_file *file)
{
    int descriptor = held_file_descriptor(file);
    if (descriptor >= 0)
        close(descriptor);
    file->is_held = false;
}
