#include "agent/outputs/health_file.h"

#include "base/clock.h"
#include "base/held_file.h"

#include <sys/mman.h>

struct health_file {
    struct output output;
    struct agent *agent;
    struct held_file file;
    int64_t due;
};

static void rewrite(struct output *output)
{
    struct health_file *health = (struct health_file *)output;
    struct health_report report;
    int64_t time = now(CLOCK_MONOTONIC);
    if (time < health->due)
        return;
    health->due = time + SECOND;
    int file = held_file_descriptor(&health->file);
    if (file < 0 && (file = memfd_create(HEALTH_FILE, MFD_CLOEXEC)) >= 0)
        health->file = held_file_of(file);
    health_report(health->agent, &report);
    if (file < 0 || pwrite(file, &report, sizeof report, 0) < 0) {
        log_line(LOG_INFO, "jitunwind doctor cannot show the agent's health: there is no memfd");
        health->due = INT64_MAX;
    }
}

static void destroy(struct output *output)
{
    held_file_close(&((struct health_file *)output)->file);
    free(output);
}

bool health_file_add(struct session *session)
{
    struct health_file *health = session_allocate(sizeof *health);
    if (!health)
        return false;
    health->output = (struct output){.poll = rewrite, .destroy = destroy};
    health->agent = session->agent;
    session_add_output(session, &health->output);
    return true;
}
