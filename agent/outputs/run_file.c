#include "agent/outputs/run_file.h"

#include "agent/outputs/ancestors.h"
#include "agent/outputs/profile_file.h"
#include "base/clock.h"

#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OTHER_NAMES = 100 };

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
    settings_add_output(&settings->output, kind, &given);
    output_add_absolute(&file->path, text_string(&given));
    file->path.failed |= given.failed;
    text_free(&given);
    if (!settings_output_has(&settings->output, 'p') && lineage_inherited("JITUNWIND_OUTPUT"))
        format_insert_suffix(&file->path, "-%d", (int)getpid());
    output_check(&file->path);
    /* A file from the future is an old one, on a server whose clock is ahead. */
    int64_t written = time_written(&file->path);
    file->replaceable = written > now(CLOCK_REALTIME) ? written : lineage_start_time();
}

void run_file_write(struct run_file *file, const struct profile *profile, bool has_crashed)
{
    int64_t written = time_written(&file->path);
    if (written && profile->stacks.count == 0) {
        log_line(LOG_WARN, "there are no samples, so %s is left as it was", file->path.bytes);
        return;
    }
    bool is_replaceable = written && written <= file->replaceable;
    bool is_spared = is_replaceable && has_crashed && !file->is_own;
    bool is_written =
        output_write(&file->path, profile, is_replaceable && !is_spared) != OUTPUT_TAKEN;
    for (int i = 0; !is_written && i < MOST_OTHER_NAMES; i++) {
        struct text other = {0};
        text_add(&other, text_string(&file->path));
        format_insert_suffix(&other, "-%d", (int)getpid() + i);
        is_written = output_write(&other, profile, false) != OUTPUT_TAKEN;
        if (is_written) {
            log_line(LOG_WARN, "%s %s, so this profile is %s",
                     is_spared ? "a crash does not replace" : "another process has written",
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
    file->is_own = is_written;
}
