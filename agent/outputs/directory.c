#include "agent/outputs/directory.h"

#include "agent/outputs/profile_file.h"
#include "base/clock.h"
#include "base/log.h"
#include "profile/model/limits.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0777, FIRST_YEAR = 1900, MOST_NAMES_TRIED = 1000 };

/* They sort by time. */
static void add_path(struct text *path, const char *folder, int64_t time, const char *type)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){time / SECOND}, &parts);
    text_format(path, "%s/jitunwind-%d%02d%02dT%02d%02d%02d.%03dZ-%d-%s.pb.gz", folder,
                FIRST_YEAR + parts.tm_year, 1 + parts.tm_mon, parts.tm_mday, parts.tm_hour,
                parts.tm_min, parts.tm_sec, (int)(time % SECOND / MILLISECOND), (int)getpid(),
                type);
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch("jitunwind-[0-9]???????T??????.???Z-[0-9]*-*.pb.gz", entry->d_name, 0) == 0;
}

/* With its parents, which a cleaner may have removed too. A failure shows when a file is written.
 */
static void make_folder(const char *folder)
{
    char *path = access(folder, F_OK) == 0 ? NULL : strdup(folder);
    for (char *slash = path; slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, FOLDER_MODE);
        *slash = '/';
    }
    if (path)
        mkdir(path, FOLDER_MODE);
    free(path);
}

void folder_prepare(const char *folder)
{
    struct text path = {0};
    make_folder(folder);
    add_path(&path, folder, now(CLOCK_REALTIME), profile_types[PROFILE_CPU].name);
    output_check(&path);
    text_free(&path);
}

/* Replicas in containers share a process id, and start their periods together. One that finds its
 * name taken uses that of the next millisecond. */
void folder_write(const char *folder, const struct profile *profile)
{
    enum output_result result = OUTPUT_TAKEN;
    make_folder(folder);
    for (int i = 0; i < MOST_NAMES_TRIED && result == OUTPUT_TAKEN; i++) {
        struct text path = {0};
        add_path(&path, folder, profile->start_nanoseconds + i * MILLISECOND, profile->type->name);
        if (access(text_string(&path), F_OK) != 0)
            result = output_write(&path, profile, false);
        text_free(&path);
    }
    if (result == OUTPUT_TAKEN)
        LOG_ONCE(LOG_ERROR, "cannot write in %s: other processes have taken every name", folder);
    limits_count(LIMIT_UNSENT, result != OUTPUT_WRITTEN);
}

void folder_trim(const char *folder, uint64_t most_bytes)
{
    struct dirent **entries = NULL;
    uint64_t bytes = 0;
    for (int count = scandir(folder, &entries, is_ours, alphasort); count-- > 0;) {
        struct text path = {0};
        struct stat status;
        text_format(&path, "%s/%s", folder, entries[count]->d_name);
        if (!path.failed && lstat(path.bytes, &status) == 0 && S_ISREG(status.st_mode) &&
            (bytes += (uint64_t)status.st_size) > most_bytes && unlink(path.bytes) == 0)
            log_line(LOG_INFO, "removed %s, to stay under JITUNWIND_FOLDER_MEGABYTES", path.bytes);
        text_free(&path);
        free(entries[count]);
    }
    free(entries);
}
