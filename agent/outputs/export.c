#include "agent/outputs/export.h"

#include "agent/outputs/connection.h"
#include "agent/outputs/directory.h"
#include "agent/outputs/profile_file.h"
#include "agent/outputs/run_file.h"
#include "agent/outputs/sender.h"
#include "base/clock.h"
#include "profile/model/limits.h"
#include "profile/push/push.h"

#include <inttypes.h>

#define BETWEEN_LOSS_REPORTS (60 * SECOND)
#define LONGEST_FLUSH (2 * SECOND)

static const struct settings *settings;
static struct run_file outputs[PROFILE_KINDS];
static struct text folder;
static struct window total;

void export_start(const struct settings *given)
{
    settings = given;
    window_start(&total, settings_window_options(settings));
    total.settings = settings;
    for (enum profile_kind kind = 0; settings->output.length && kind < PROFILE_KINDS; kind++) {
        if (settings->kinds & KIND_BIT(kind))
            run_file_start(&outputs[kind], settings, kind);
    }
    if (settings->folder.length)
        output_add_absolute(&folder, settings->folder.bytes);
    if (folder.length)
        folder_prepare(folder.bytes);
    if (settings->collector.length)
        connection_send_status(&total);
    if (settings->server.url.length) {
        push_start();
        sender_start(settings);
    }
}

/* Says how many profiles have been lost, whenever that has grown, but at most once a minute until
 * the end. */
static void report_losses(bool is_last)
{
    static uint64_t reported;
    static int64_t quiet_until;
    uint64_t lost = limits_total(LIMIT_UNSENT);
    int64_t time = now(CLOCK_MONOTONIC);
    if (lost == reported || (time < quiet_until && !is_last))
        return;
    log_line(LOG_ERROR, "profiles that were not delivered so far: %" PRIu64, lost);
    reported = lost;
    quiet_until = time + BETWEEN_LOSS_REPORTS;
}

void export_window(const struct window *window)
{
    for (const struct profile *profile = window->profiles;
         profile < window->profiles + PROFILE_KINDS; profile++) {
        if (profile->stacks.count > 0 && settings->server.url.length)
            push_profile(settings, profile);
        if (profile->stacks.count > 0 && folder.length)
            folder_write(folder.bytes, profile);
    }
    if (folder.length)
        folder_trim(folder.bytes, (uint64_t)settings->folder_megabytes << 20);
    if (settings->output.length)
        window_merge(&total, window);
    if (settings->collector.length)
        connection_send_window(window);
    report_losses(false);
}

void export_flush(bool has_crashed)
{
    window_close(&total);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (outputs[kind].path.length)
            run_file_write(&outputs[kind], &total.profiles[kind], has_crashed);
    }
    if (!connection_flush(LONGEST_FLUSH))
        log_line(LOG_ERROR, "the command has not taken the last samples; not waiting any longer");
    sender_flush();
    report_losses(true);
}

void export_stop(void)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        text_free(&outputs[kind].path);
    text_free(&folder);
    window_free(&total);
}
