#include "agent/outputs/run_file.h"

#include "agent/outputs/ancestors.h"
#include "agent/outputs/profile_file.h"
#include "base/clock.h"

#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OTHER_NAMES = 100 };

struct run_file {
    struct text path;    /* empty if this type of profile is not taken */
    int64_t replaceable; /* a file that was last written up to this time may be replaced */
    bool is_own;         /* this process has written it */
};

struct run_files {
    struct output output;
    const struct settings *settings;
    struct window total;
    struct run_file files[PROFILE_KINDS];
    int reported;
};

/* Returns 0 if there is no such file. */
static int64_t time_written(const struct text *path)
{
    struct stat status;
    return stat(text_string(path), &status) == 0
               ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec
               : 0;
}

static void choose_name(int *reported, struct run_file *file, const struct settings *settings,
                        enum profile_kind kind)
{
    struct text given = {0};
    settings_add_output(&settings->output, kind, &given);
    output_add_absolute(&file->path, text_string(&given));
    file->path.failed |= given.failed;
    text_free(&given);
    if (!settings_output_has(&settings->output, 'p') && ancestor_has_variable("JITUNWIND_OUTPUT"))
        format_insert_suffix(&file->path, "-%d", (int)getpid());
    output_check(reported, &file->path);
    /* A file from the future is an old one, on a server whose clock is ahead. */
    int64_t written = time_written(&file->path);
    file->replaceable = written > now(CLOCK_REALTIME) ? written : process_start_time();
}

static void write_file(int *reported, struct run_file *file, const struct profile *profile,
                       bool has_crashed)
{
    int64_t written = time_written(&file->path);
    if (written && profile->stacks.count == 0) {
        log_line(LOG_WARN, "there are no samples, so %s is left as it was", file->path.bytes);
        return;
    }
    bool is_replaceable = written && written <= file->replaceable;
    bool is_spared = is_replaceable && has_crashed && !file->is_own;
    bool is_written =
        output_write(reported, &file->path, profile, is_replaceable && !is_spared) != OUTPUT_TAKEN;
    for (int i = 0; !is_written && i < MOST_OTHER_NAMES; i++) {
        struct text other = {0};
        text_add(&other, text_string(&file->path));
        format_insert_suffix(&other, "-%d", (int)getpid() + i);
        is_written = output_write(reported, &other, profile, false) != OUTPUT_TAKEN;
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

static void start(struct output *output, const struct window *window)
{
    window_start(&((struct run_files *)output)->total, window->options);
}

static void choose_missing_names(struct run_files *run)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (run->settings->kinds & KIND_BIT(kind) && !run->files[kind].path.length &&
            !run->files[kind].path.failed)
            choose_name(&run->reported, &run->files[kind], run->settings, kind);
    }
}

/* The application may have switched more types on, or given a server in place of the default file.
 */
static void add_window(struct output *output, const struct window *window)
{
    struct run_files *run = (struct run_files *)output;
    if (!run->settings->output.length)
        return;
    choose_missing_names(run);
    window_merge(&run->total, window);
}

static void flush(struct output *output, bool has_crashed)
{
    struct run_files *run = (struct run_files *)output;
    window_close(&run->total);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (run->files[kind].path.length && run->settings->output.length)
            write_file(&run->reported, &run->files[kind], &run->total.profiles[kind], has_crashed);
    }
}

static void destroy(struct output *output)
{
    struct run_files *run = (struct run_files *)output;
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        text_free(&run->files[kind].path);
    window_free(&run->total);
    free(run);
}

bool run_files_add(struct session *session)
{
    struct run_files *run = session_allocate(sizeof *run);
    if (!run)
        return false;
    run->output =
        (struct output){.start = start, .write = add_window, .flush = flush, .destroy = destroy};
    run->settings = session->settings;
    choose_missing_names(run);
    session_add_output(session, &run->output);
    return true;
}
