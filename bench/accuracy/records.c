/* Writes the files from which the harness reads a run's results. records.h describes them. */
#include "records.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEEN_BITS = 16, MOST_MISSES = 2000, SHOWN_BEYOND_MISS = 6, PAGE = 4096 };

static char log_path[PATH_MAX];
static char text[64 << 10];
static size_t length;

const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        (void)fprintf(stderr, "%s is not set\n", name);
        exit(EXIT_FAILURE);
    }
    return value;
}

struct record *records_open(size_t most_steps)
{
    char path[PATH_MAX];
    size_t size = (most_steps + 1) * sizeof(struct record);
    (void)snprintf(log_path, sizeof log_path, "%s/log", setting("BENCH_FOLDER"));
    (void)snprintf(path, sizeof path, "%s/steps", setting("BENCH_FOLDER"));
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    void *records = ftruncate(file, (off_t)size) == 0
                        ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                        : MAP_FAILED;
    if (records == MAP_FAILED) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    close(file);
    return records;
}

static __attribute__((format(printf, 1, 2))) void add(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    length += (size_t)vsnprintf(text + length, sizeof text - length, format, arguments);
    va_end(arguments);
}

static void flush(void)
{
    int file = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (write(file, text, length) < 0)
        perror(log_path);
    close(file);
    length = 0;
}

void records_log_unwinder(const char *name)
{
    add("unwinder %.200s\n", name);
    flush();
}

void records_log_maps(void)
{
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t size; (size = read(maps, text, sizeof text)) > 0; flush())
        length = (size_t)size;
    close(maps);
}

static bool is_new(uint64_t key)
{
    static uint64_t seen[1 << SEEN_BITS];
    uint64_t *place = &seen[key * 0x9e3779b97f4a7c15 >> (64 - SEEN_BITS)];
    bool was_seen = *place == key;
    *place = key;
    return !was_seen;
}

void records_log_miss(size_t step, int contestant, enum verdict verdict, uintptr_t pc,
                      const struct answer *answer)
{
    static int counts[MOST_CONTESTANTS];
    int frame = 0;
    verdict_of(answer, &frame, pc, 0);
    uintptr_t last_right = shadow_pc(pc, frame > 0 ? frame - 1 : 0);
    if (counts[contestant] == MOST_MISSES ||
        !is_new(last_right << 16 | (uint64_t)contestant << 8 | verdict))
        return;
    counts[contestant]++;
    add("miss %zu %d %d %d ", step, contestant, frame, answer->is_complete);
    for (uintptr_t at = pc; at < pc + LONGEST_INSTRUCTION && at / PAGE == pc / PAGE; at++)
        add("%02x", *(const uint8_t *)at);
    for (int i = 0; i <= shadow.depth && i < frame + SHOWN_BEYOND_MISS; i++)
        add(" %lx", shadow_pc(pc, i));
    add(" /");
    for (int i = 0; i < answer->depth && i < frame + SHOWN_BEYOND_MISS; i++)
        add(" %lx", (uintptr_t)answer->pcs[i]);
    add("\n");
    flush();
}
