#include "agent/outputs/directory.h"

#include "agent/outputs/profile_file.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "profile/model/limits.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_YEAR = 1900, MOST_NAMES_TRIED = 1000 };

struct directory {
    struct output output;
    struct text path;
    uint64_t most_bytes;
    int reported;
};

/* The names sort by time. */
static void add_path(struct text *path, const char *directory, int64_t time, const char *type)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){time / SECOND}, &parts);
    text_format(path, "%s/jitunwind-%d%02d%02dT%02d%02d%02d.%03dZ-%d-%s.pb.gz", directory,
                FIRST_YEAR + parts.tm_year, 1 + parts.tm_mon, parts.tm_mday, parts.tm_hour,
                parts.tm_min, parts.tm_sec, (int)(time % SECOND / MILLISECOND), (int)getpid(),
                type);
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch("jitunwind-[0-9]???????T??????.???Z-[0-9]*-*.pb.gz", entry->d_name, 0) == 0;
}

/* A profile that cannot be written counts as not delivered.
 *
 * Replicas in containers share a process id, and start their periods together. One that finds its
 * name taken uses that of the next millisecond. */
static void write_profile(const char *directory, int *reported, const struct profile *profile)
{
    enum output_result result = OUTPUT_TAKEN;
    directory_make(directory, 0); /* a cleaner may have removed it; a failure shows below */
    for (int i = 0; i < MOST_NAMES_TRIED && result == OUTPUT_TAKEN; i++) {
        struct text path = {0};
        add_path(&path, directory, profile->start_nanoseconds + i * MILLISECOND,
                 profile->type->name);
        if (access(text_string(&path), F_OK) != 0)
            result = output_write(reported, &path, profile, false);
        text_free(&path);
    }
    if (result == OUTPUT_TAKEN)
        LOG_ONCE(LOG_ERROR, "cannot write in %s: other processes have taken every name", directory);
    limits_count(LIMIT_UNSENT, result != OUTPUT_WRITTEN);
}

static void trim(const char *directory, uint64_t most_bytes)
{
    struct dirent **entries = NULL;
    uint64_t bytes = 0;
    for (int count = scandir(directory, &entries, is_ours, alphasort); count-- > 0;) {
        struct text path = {0};
        struct stat status;
        text_format(&path, "%s/%s", directory, entries[count]->d_name);
        if (!path.failed && lstat(path.bytes, &status) == 0 && S_ISREG(status.st_mode) &&
            (bytes += (uint64_t)status.st_size) > most_bytes && unlink(path.bytes) == 0)
            log_line(LOG_INFO, "removed %s, to stay under JITUNWIND_FOLDER_MEGABYTES", path.bytes);
        text_free(&path);
        free(entries[count]);
    }
    free(entries);
}

static void write_window(struct output *output, const struct window *window)
{
    struct directory *directory = (struct directory *)output;
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (window->profiles[kind].stacks.count > 0)
            write_profile(directory->path.bytes, &directory->reported, &window->profiles[kind]);
    }
    trim(directory->path.bytes, directory->most_bytes);
}

static void destroy(struct output *output)
{
    text_free(&((struct directory *)output)->path);
    free(output);
}

bool directory_add(struct session *session)
{
    struct directory *directory = session_allocate(sizeof *directory);
    struct text first = {0};
    if (!directory)
        return false;
    directory->output = (struct output){.write = write_window, .destroy = destroy};
    directory->most_bytes = (uint64_t)session->settings->directory_megabytes << 20;
    output_add_absolute(&directory->path, session->settings->directory.bytes);
    session_add_output(session, &directory->output);
    first.failed = directory->path.failed;
    directory_make(text_string(&directory->path), 0);
    add_path(&first, text_string(&directory->path), now(CLOCK_REALTIME),
             profile_types[PROFILE_CPU].name);
    output_check(&directory->reported, &first);
    text_free(&first);
    return !directory->path.failed;
}
