#include "os/struct_size.h"

#include <errno.h>
#include <string.h>

/* A larger struct_size is taken to be uninitialised. */
enum { LARGEST_STRUCT = 4096 };

static void copy_padded(uint8_t *target, size_t target_size, const void *source, size_t source_size)
{
    size_t common = source_size < target_size ? source_size : target_size;
    memcpy(target, source, common);
    memset(target + common, 0, target_size - common);
}

int struct_check(const void *theirs, size_t our_size, size_t min_size)
{
    if (!theirs)
        return -EINVAL;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < min_size)
        return -EINVAL;
    if (their_size > LARGEST_STRUCT)
        return -E2BIG;
    for (size_t i = our_size; i < their_size; i++) {
        if (((const uint8_t *)theirs)[i] != 0)
            return -E2BIG;
    }
    return 0;
}

int struct_import(void *ours, size_t our_size, const void *theirs, size_t min_size)
{
    int error = struct_check(theirs, our_size, min_size);
    if (!error)
        copy_padded(ours, our_size, theirs, *(const size_t *)theirs);
    return error;
}

void struct_export(void *theirs, const void *ours, size_t our_size)
{
    size_t their_size = *(size_t *)theirs;
    copy_padded(theirs, their_size, ours, our_size);
    *(size_t *)theirs = their_size;
}
