#include "export/export.h"

#include "export/connection.h"
#include "export/folder.h"
#include "export/output.h"
#include "export/push.h"
#include "export/sender.h"

static const struct settings *settings;
static struct text outputs[PROFILE_KINDS]; /* paths; empty for no file */
static struct text folder;
static struct window total;

void export_start(const struct settings *given)
{
    settings = given;
    window_start(&total, settings);
    for (enum profile_kind kind = 0; settings->output.length && kind < PROFILE_KINDS; kind++) {
        if (!(settings->kinds & KIND_BIT(kind)))
            continue;
        struct text path = {0};
        settings_add_output(settings, kind, &path);
        output_add_absolute(&outputs[kind], text_string(&path));
        outputs[kind].failed |= path.failed;
        output_check(&outputs[kind]);
        text_free(&path);
    }
    if (settings->folder.length)
        output_add_absolute(&folder, settings->folder.bytes);
    if (folder.length)
        folder_prepare(folder.bytes);
    if (settings->server.url.length)
        sender_start(settings);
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
    if (settings->output.length || connection_is_open())
        window_merge(&total, window);
}

void export_flush(void)
{
    window_close(&total);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        if (outputs[kind].length)
            output_write(&outputs[kind], &total.profiles[kind]);
    }
    if (connection_is_open()) {
        struct text pprof = {0};
        format_pprof(&total.profiles[PROFILE_CPU], &pprof);
        connection_send(&pprof);
        text_free(&pprof);
    }
    sender_flush();
}

void export_stop(void)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        text_free(&outputs[kind]);
    text_free(&folder);
    window_free(&total);
}
