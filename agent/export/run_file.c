#include "export/run_file.h"

#include "export/output.h"
#include "util/clock.h"
#include "util/lineage.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OTHER_NAMES = 100 };

/* Puts a number before the ending. */
static void add_number(struct text *path, int number)
{
    const struct format *format = path->failed ? NULL : format_of(text_string(path));
    if (!format)
        return;
    struct text longer = {0};
    int stem = (int)(path->length - strlen(format->ending));
    text_format(&longer, "%.*s-%d%s", stem, path->bytes, number, path->bytes + stem);
    text_free(path);
    *path = longer;
}

/* 0 if there is no such file. */
static int64_t time_written(const struct text *path)
{
    struct stat status;
    return stat(text_string(path), &status) == 0
               ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec
               : 0;
}

void run_file_start(struct run_file *file, const struct settings *settings, enum profile_kind kind)
{
    struct text given = {0};
    settings_add_output(settings, kind, &given);
    output_add_absolute(&file->path, text_string(&given));
    file->path.failed |= given.failed;
    text_free(&given);
    if (!settings_output_has(settings, 'p') && lineage_inherited("JITUNWIND_OUTPUT"))
        add_number(&file->path, (int)getpid());
    output_check(&file->path);
    /* A file from the future is an old one, on a server whose clock is ahead. */
    int64_t written = time_written(&file->path);
    file->replaceable = written > now(CLOCK_REALTIME) ? written : lineage_start_time();
}

void run_file_write(struct run_file *file, const struct profile *profile)
{
    int64_t written = time_written(&file->path);
    if (written && profile->stacks.count == 0) {
        log_line(LOG_WARN, "there are no samples, so %s is left as it was", file->path.bytes);
        return;
    }
    bool is_written = output_write(&file->path, profile, written && written <= file->replaceable);
    for (int i = 0; !is_written && i < MOST_OTHER_NAMES; i++) {
        struct text other = {0};
        text_add(&other, text_string(&file->path));
        add_number(&other, (int)getpid() + i);
        is_written = output_write(&other, profile, false);
        if (is_written) {
            log_line(LOG_WARN, "another process has written %s, so this profile is %s",
                     file->path.bytes, text_string(&other));
            text_free(&file->path);
            file->path = other;
        } else {
            text_free(&other);
        }
    }
    if (!is_written)
        log_line(LOG_ERROR, "cannot write %s: other processes have taken its names",
                 file->path.bytes);
    else
        file->replaceable = time_written(&file->path);
}
