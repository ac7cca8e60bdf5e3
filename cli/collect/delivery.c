#include "cli/collect/delivery.h"

#include "base/clock.h"
#include "base/files.h"
#include "cli/report/result.h"
#include "cli/report/summary.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"
#include "profile/model/comments.h"

#include <unistd.h>

/* The pause between checkpoints is at least this many times the CPU time that one takes. */
enum { CHECKPOINT_PAUSE_FACTOR = 50 };

/* One output file. Only an HTML page can hold several types of profile. */
struct file {
    struct text path;
    unsigned kinds;
};

static size_t count_outputs(const struct delivery *delivery)
{
    return delivery->options->outputs.count ? delivery->options->outputs.count : 1;
}

static const char *output_at(const struct delivery *delivery, size_t index)
{
    return delivery->options->outputs.count ? delivery->options->outputs.items[index]
                                            : DEFAULT_OUTPUT;
}

/* One --output may stand for a file for each type of profile. This gives the next such file, and
 * removes its types from `left`. Returns false when no type is left. */
static bool next_file(const char *output, unsigned kinds, unsigned *left, struct file *file)
{
    text_free(&file->path);
    if (!*left)
        return false;
    enum profile_kind kind = (enum profile_kind)__builtin_ctz(*left);
    const char *mark = strstr(output, "%t");
    const struct format *format = format_of(output);
    file->kinds = !mark && format && format->write == format_html ? *left : KIND_BIT(kind);
    *left &= ~file->kinds;
    if (mark || file->kinds != kinds)
        result_add_path_for_type(&file->path, output, profile_types[kind].name);
    else
        text_add(&file->path, output);
    return true;
}

bool delivery_start(struct delivery *delivery, const struct options *options, unsigned kinds)
{
    struct file file = {0};
    bool is_ready = true;
    *delivery = (struct delivery){options, kinds, {0}, now(CLOCK_MONOTONIC) + SECOND};
    for (size_t i = 0; i < count_outputs(delivery); i++) {
        for (unsigned left = kinds; next_file(output_at(delivery, i), kinds, &left, &file);)
            is_ready = is_ready && result_check(text_string(&file.path));
    }
    const char *first = output_at(delivery, 0);
    if (is_ready)
        text_format(&delivery->checkpoint, "%.*s-partial-%d%s",
                    (int)(strlen(first) - strlen(format_of(first)->extension)), first,
                    (int)getpid(), formats[0].extension);
    return is_ready;
}

void delivery_free(struct delivery *delivery)
{
    text_free(&delivery->checkpoint);
}

void delivery_checkpoint(struct delivery *delivery, struct merged *merged)
{
    enum { PRIVATE = 0600 };
    int64_t start = now(CLOCK_MONOTONIC);
    int64_t cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    struct snapshot snapshot;
    struct file file = {0};
    if (start < delivery->next_checkpoint || !merged->has_started)
        return;
    merged_snapshot(merged, &snapshot);
    for (unsigned left = delivery->kinds;
         next_file(text_string(&delivery->checkpoint), delivery->kinds, &left, &file);) {
        struct text pprof = {0};
        format_pprof(&snapshot.window.profiles[__builtin_ctz(file.kinds)], &pprof);
        if (!pprof.failed)
            (void)file_write(text_string(&file.path), span_of(&pprof),
                             (struct write_options){true, PRIVATE});
        text_free(&pprof);
    }
    window_free(&snapshot.window);
    int64_t pause = CHECKPOINT_PAUSE_FACTOR * (now(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    delivery->next_checkpoint = start + (pause > SECOND ? pause : SECOND);
}

static void print_summaries(const struct delivery *delivery, const struct window *window)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        struct text comments = {0};
        if (!(delivery->kinds & KIND_BIT(kind)))
            continue;
        if (delivery->kinds & (KIND_BIT(kind) - 1))
            (void)fputc('\n', stderr);
        comments_add_limits(&comments);
        comments_add_facts(&comments, &window->profiles[kind]);
        summary_print(stderr, &window->profiles[kind], &comments, delivery->options->top, true);
        text_free(&comments);
    }
}

static void choose_free_name(struct text *path)
{
    struct text taken = *path;
    *path = (struct text){0};
    for (unsigned number = 2; !path->failed && (!path->length || access(path->bytes, F_OK) == 0);
         number++) {
        text_truncate(path, 0);
        text_add(path, text_string(&taken));
        format_insert_suffix(path, "-%u", number);
    }
    text_free(&taken);
}

static bool write_file(struct file *file, const struct window *window, bool has_failed,
                       const char *announcement)
{
    const struct profile *profiles[PROFILE_KINDS];
    size_t count = 0;
    bool has_samples = false;
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (file->kinds & KIND_BIT(kind)) {
            profiles[count++] = &window->profiles[kind];
            has_samples |= window->profiles[kind].stacks.count > 0;
        }
    }
    if ((has_failed || !has_samples) && access(text_string(&file->path), F_OK) == 0) {
        complain("%s, so %s is left as it was",
                 has_failed ? "the program failed" : "there are no samples", file->path.bytes);
        choose_free_name(&file->path);
    }
    bool is_written = result_write(text_string(&file->path), profiles, count);
    if (is_written)
        print_line(stderr, "%s %s", announcement, text_string(&file->path));
    return is_written;
}

static bool write_output(const char *output, unsigned kinds, const struct window *window,
                         bool has_failed, const char *announcement)
{
    struct file file = {0};
    bool is_written = true;
    for (unsigned left = kinds; next_file(output, kinds, &left, &file);)
        is_written &= write_file(&file, window, has_failed, announcement);
    return is_written;
}

bool delivery_finish(struct delivery *delivery, const struct window *window, bool has_failed)
{
    struct file file = {0};
    struct text kept = {0};
    bool is_written = true;
    progress_clear();
    print_summaries(delivery, window);
    for (size_t i = 0; i < count_outputs(delivery); i++)
        is_written &=
            write_output(output_at(delivery, i), delivery->kinds, window, has_failed, "Wrote");
    text_format(&kept, "%s/jitunwind-%d-%ld%s", temporary_directory(), (int)getpid(),
                (long)time(NULL), formats[0].extension);
    bool is_safe = is_written || write_output(text_string(&kept), delivery->kinds, window, false,
                                              "jitunwind: the profile is kept in");
    for (unsigned left = is_safe ? delivery->kinds : 0;
         next_file(text_string(&delivery->checkpoint), delivery->kinds, &left, &file);)
        unlink(text_string(&file.path));
    text_free(&kept);
    return is_written;
}
