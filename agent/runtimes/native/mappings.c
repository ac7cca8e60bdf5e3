#include "agent/runtimes/native/mappings.h"

#include "agent/session/code_history.h"
#include "base/clock.h"
#include "base/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Reading may take one part in READING_SHARE of the time. */
enum { READING_SHARE = 100, LONGEST_NAME = 32, FIELDS = 5 };

struct file_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
};

static void take_line(struct mappings *mappings, char *line, const char *jitdump_name)
{
    struct file_mapping mapping;
    char execute;
    line[strcspn(line, "\n")] = '\0';
    const char *path = strchr(line, '/');
    if (!path)
        return;
    if (!mappings->jitdump.length && strcmp(path_leaf(path), jitdump_name) == 0)
        text_add(&mappings->jitdump, path);
    // NOLINTNEXTLINE(cert-err34-c): the kernel's numbers are in range
    int fields = sscanf(line, "%" SCNx64 "-%" SCNx64 " %*2c%c%*c %" SCNx64 " %*s %" SCNu64,
                        &mapping.start, &mapping.end, &execute, &mapping.offset, &mapping.inode);
    if (fields == FIELDS && execute == 'x')
        vector_add(&mappings->executable, mapping);
}

bool mappings_update(struct mappings *mappings)
{
    char jitdump_name[LONGEST_NAME];
    char *line = NULL;
    size_t capacity = 0;
    size_t count = mappings->executable.count;
    int64_t used = now(CLOCK_THREAD_CPUTIME_ID);
    FILE *maps =
        now(CLOCK_MONOTONIC) < mappings->next_reading ? NULL : fopen(PROC_FILE("maps"), "re");
    if (!maps)
        return false;
    (void)snprintf(jitdump_name, sizeof jitdump_name, "jit-%d.dump", (int)getpid());
    vector_free(&mappings->executable);
    while (getline(&line, &capacity, maps) > 0)
        take_line(mappings, line, jitdump_name);
    free(line);
    (void)fclose(maps);
    mappings->next_reading =
        now(CLOCK_MONOTONIC) + READING_SHARE * (now(CLOCK_THREAD_CPUTIME_ID) - used);
    return mappings->executable.count != count;
}

uint64_t mappings_find_original(const struct mappings *mappings, uint64_t address)
{
    const struct file_mapping *all = mappings->executable.items;
    size_t count = mappings->executable.count;
    size_t copy = 0;
    while (copy < count && address - all[copy].start >= all[copy].end - all[copy].start)
        copy++;
    for (size_t i = 0; copy < count && i < count; i++) {
        uint64_t distance = all[copy].offset + (address - all[copy].start) - all[i].offset;
        if (all[i].inode == all[copy].inode && distance < all[i].end - all[i].start &&
            code_look_up(all[i].start + distance, NULL))
            return all[i].start + distance;
    }
    return 0;
}

void mappings_free(struct mappings *mappings)
{
    vector_free(&mappings->executable);
    text_free(&mappings->jitdump);
}
