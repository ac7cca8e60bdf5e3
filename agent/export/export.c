#include "export/export.h"

#include "export/connection.h"
#include "export/folder.h"
#include "export/output.h"
#include "export/push.h"
#include "export/run_file.h"
#include "export/sender.h"

static const struct settings *settings;
static struct run_file outputs[PROFILE_KINDS];
static struct text folder;
static struct window total;

void export_start(const struct settings *given)
{
    settings = given;
    window_start(&total, settings);
    for (enum profile_kind kind = 0; settings->output.length && kind < PROFILE_KINDS; kind++) {
        if (settings->kinds & KIND_BIT(kind))
            run_file_start(&outputs[kind], settings, kind);
    }
    if (settings->folder.length)
        output_add_absolute(&folder, settings->folder.bytes);
    if (folder.length)
        folder_prepare(folder.bytes);
    if (settings->server.url.length) {
        push_start();
        sender_start(settings);
    }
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
        if (outputs[kind].path.length)
            run_file_write(&outputs[kind], &total.profiles[kind]);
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
        text_free(&outputs[kind].path);
    text_free(&folder);
    window_free(&total);
}
