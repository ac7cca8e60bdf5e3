/* The library already parses perf maps. It only records their ranges and names, and never reads the
 * code, so it can be given those of a process that has ended. */
#include "cli/report/perf_map.h"

#include "cli/support/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <jitunwind.h>
#include <string.h>

enum { LONGEST_NAME = 1024 };

/* Returns how many maps the directory has, and appends the path of the first. */
static size_t find_maps(const char *directory, struct text *path)
{
    DIR *entries = opendir(directory);
    size_t count = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch("perf-*.map", entry->d_name, 0) == 0 && count++ == 0)
            text_format(path, "%s/%s", directory, entry->d_name);
    }
    if (entries)
        closedir(entries);
    return count;
}

/* Returns the id that takes a location's place, which may be its own, or 0 if memory ran out. */
static uint32_t rename_location(struct catalog *catalog, uint32_t id)
{
    uint64_t address = catalog_describe(catalog, id).address;
    char name[LONGEST_NAME];
    if (jitunwind_lookup((const void *)(uintptr_t)address, NULL, name, sizeof name) != 0 || !*name)
        return id;
    return catalog_location(catalog, address, 0, name, "");
}

static void replace_locations(void *new_ids, struct stack *stack, struct text *storage)
{
    for (size_t i = 0; i < stack->depth; i++)
        text_add_bytes(storage, (const uint32_t *)new_ids + stack->locations[i], sizeof(uint32_t));
    stack->locations = (const void *)storage->bytes;
}

static bool rename_frames(struct profile *profile, size_t *named)
{
    uint32_t count = profile->catalog->locations.count;
    uint32_t *new_ids = calloc((size_t)count + 1, sizeof *new_ids);
    struct profile copy = {0};
    bool has_memory = new_ids != NULL;
    for (uint32_t id = 1; has_memory && id <= count; id++) {
        new_ids[id] = rename_location(profile->catalog, id);
        has_memory = new_ids[id] != 0;
        *named += new_ids[id] != id;
    }
    has_memory = has_memory && profile_copy(&copy, profile, replace_locations, new_ids);
    profile_clear(has_memory ? profile : &copy);
    if (has_memory)
        *profile = copy;
    free(new_ids);
    return has_memory || complain("out of memory");
}

static bool use_map(struct profile *profile, const char *path, size_t *named)
{
    struct jitunwind_file *file = NULL;
    int result = jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &file);
    if (result == 0)
        result = jitunwind_file_read(file);
    if (result < 0)
        complain("cannot read %s: %s", path,
                 result == -EPERM ? "it must be a regular file of yours or of root's"
                                  : strerror(-result));
    bool succeeded = result >= 0 && rename_frames(profile, named);
    jitunwind_file_close(file);
    return succeeded;
}

bool perf_map_name_frames(struct profile *profile, const char *directory, size_t *named)
{
    struct text path = {0};
    size_t count = find_maps(directory, &path);
    if (count > 1)
        complain("%s has %zu perf maps; keep only the profiled process's there", directory, count);
    bool succeeded = count == 0 || (count == 1 && use_map(profile, text_string(&path), named));
    text_free(&path);
    return succeeded;
}
