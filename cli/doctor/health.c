/* Shows the health of the agent in a running process. agent/protocol/health.h says where that is
 * kept. */
#include "cli/doctor/target.h"

#include "agent/protocol/health.h"
#include "agent/settings/values.h"
#include "base/clock.h"
#include "base/files.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define LINK_TO_FILE "/memfd:" HEALTH_FILE " "

enum { STALE_SECONDS = 30 };

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static void show_uploads(struct target *target, struct health_report *report)
{
    const uint64_t *counts = report->counts;
    report->upload_failure[sizeof report->upload_failure - 1] = '\0';
    if (counts[HEALTH_UPLOADS_ACCEPTED] || counts[HEALTH_UPLOADS_FAILED])
        report_note("uploads: %" PRIu64 " accepted, %" PRIu64 " failed attempts",
                    counts[HEALTH_UPLOADS_ACCEPTED], counts[HEALTH_UPLOADS_FAILED]);
    if (*report->upload_failure)
        report_problem(target, "check the server, its address and the credentials",
                       "the agent's latest upload failed: %s", report->upload_failure);
    if (counts[HEALTH_PROFILES_DROPPED])
        report_note("%" PRIu64 " profiles were not delivered; the process's stderr says why",
                    counts[HEALTH_PROFILES_DROPPED]);
}

static void show(struct target *target, struct health_report *report)
{
    const uint64_t *counts = report->counts;
    struct text kinds = {0};
    int64_t age = now(CLOCK_REALTIME) / SECOND - report->written_at / SECOND;
    kinds_add_names(&kinds, (unsigned)report->kinds);
    if (age > STALE_SECONDS)
        report_problem(target, "check that the process is not stopped, or waiting for a disk",
                       "the agent's thread has not run for %" PRId64 " seconds", age);
    else if (kinds.length)
        report_ok("the agent is sampling %s", text_string(&kinds));
    else
        report_note("the application has paused the agent");
    report_note("%" PRIu64 " samples: %.1f%% complete, %.1f%% rest on a guess; %" PRIu64 " dropped",
                counts[HEALTH_SAMPLES], percent(counts[HEALTH_COMPLETE], counts[HEALTH_SAMPLES]),
                percent(counts[HEALTH_GUESSED], counts[HEALTH_SAMPLES]),
                counts[HEALTH_SAMPLES_DROPPED]);
    report_note("the agent has used %.3f s of CPU time, which is %.1f%% of the process's",
                (double)counts[HEALTH_CPU_NANOSECONDS] / SECOND,
                percent(counts[HEALTH_CPU_NANOSECONDS], (uint64_t)report->process_cpu_nanoseconds));
    show_uploads(target, report);
    text_free(&kinds);
}

static bool read_report(const char *path, struct health_report *report)
{
    char link[sizeof LINK_TO_FILE] = "";
    struct text content = {0};
    bool is_read = readlink(path, link, sizeof link - 1) > 0 && strcmp(link, LINK_TO_FILE) == 0 &&
                   file_read_regular(path, &content) == 0 && content.length == sizeof *report;
    if (is_read)
        memcpy(report, content.bytes, sizeof *report);
    text_free(&content);
    return is_read;
}

void check_health(struct target *target)
{
    struct text pattern = {0};
    glob_t files = {0};
    bool is_found = false;
    text_format(&pattern, "/proc/%d/fd/*", target->pid);
    if (target->pid)
        (void)glob(text_string(&pattern), 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct health_report report;
        if (read_report(files.gl_pathv[i], &report)) {
            show(target, &report);
            is_found = true;
        }
    }
    if (target->has_unreachable_files)
        report_note(
            "the agent's health is not shown; for that, run this in the process's container");
    else if (!is_found && target_has_agent(target))
        report_note(
            "the agent reports no health: it is not profiling now, or is of another version");
    globfree(&files);
    text_free(&pattern);
}
