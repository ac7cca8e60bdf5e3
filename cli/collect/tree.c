#include "cli/collect/tree.h"

#include "base/clock.h"
#include "base/process.h"
#include "cli/dotnet/process.h"
#include "cli/dotnet/program.h"
#include "cli/support/terminal.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A runtime that has been loaded for this long without the agent is not going to load it. */
#define LONGEST_START (500 * MILLISECOND)

enum { DECIMAL = 10, MOST_ANCESTORS = 256, LONGEST_NUMBER = 16 };
/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { FIELD_AFTER_NAME = 3, FIELD_PARENT = 4, FIELD_REAPED_USER = 16, FIELD_REAPED_SYSTEM = 17 };

struct member {
    struct merged_process process;
    int64_t cpu;
    int64_t runtime_seen_at; /* when it was first seen with CoreCLR and no agent, or 0 */
    bool is_unprofiled;
    bool is_alive;
};

struct stat_line {
    char name[LONGEST_THREAD_NAME];
    pid_t parent;
    int64_t cpu_of_reaped;
};

/* Parses /proc/PID/stat. The name is in parentheses, and may itself contain any character. */
static bool read_stat(pid_t pid, struct stat_line *line)
{
    struct text content = {0};
    (void)proc_read(pid, "stat", &content);
    const char *open = strchr(text_string(&content), '(');
    const char *close = strrchr(text_string(&content), ')');
    bool is_read = open && close > open;
    *line = (struct stat_line){0};
    if (is_read)
        (void)snprintf(line->name, sizeof line->name, "%.*s", (int)(close - open - 1), open + 1);
    const char *at = is_read ? strchr(close, ' ') : NULL;
    for (int field = FIELD_AFTER_NAME; at && field <= FIELD_REAPED_SYSTEM; field++) {
        long number = strtol(at, NULL, DECIMAL);
        if (field == FIELD_PARENT)
            line->parent = (pid_t)number;
        if (field >= FIELD_REAPED_USER)
            line->cpu_of_reaped += number * (SECOND / sysconf(_SC_CLK_TCK));
        at = strchr(at + 1, ' ');
    }
    text_free(&content);
    return is_read;
}

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static bool is_among(const struct pids *ids, pid_t pid)
{
    return vector_search(ids, &pid, compare_ids) != NULL;
}

static bool is_descendant(const struct tree *tree, pid_t pid)
{
    struct stat_line line;
    for (int i = 0; i < MOST_ANCESTORS && !is_among(&tree->unrelated, pid) && read_stat(pid, &line);
         i++) {
        if (line.parent == getpid())
            return true;
        pid = line.parent;
    }
    return false;
}

/* Checks whether a process that has no agent is running .NET. */
static void look_for_runtime(struct member *member)
{
    int64_t time = now(CLOCK_MONOTONIC);
    if (!member->runtime_seen_at && process_has_coreclr(member->process.pid))
        member->runtime_seen_at = time;
    member->is_unprofiled =
        member->runtime_seen_at && time - member->runtime_seen_at >= LONGEST_START;
}

static void update(struct tree *tree, struct member *member, const struct merged *merged)
{
    struct stat_line line;
    clockid_t clock;
    pid_t pid = member->process.pid;
    member->is_alive = read_stat(pid, &line);
    if (!member->is_alive)
        return;
    merged_note_running(&member->process);
    int64_t cpu = clock_getcpuclockid(pid, &clock) == 0 ? now(clock) : 0;
    if ((cpu > member->cpu || member->runtime_seen_at) && !merged_find(merged, pid))
        look_for_runtime(member);
    member->cpu = cpu > member->cpu ? cpu : member->cpu;
    memcpy(member->process.name, line.name, sizeof line.name);
    tree->cpu_of_reaped += line.cpu_of_reaped;
}

/* In a PID namespace that has not mounted its own /proc, the ids in /proc belong to another
 * namespace. */
static bool is_proc_ours(void)
{
    char self[LONGEST_NUMBER] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, NULL, DECIMAL) == getpid();
}

void tree_scan(struct tree *tree, const struct merged *merged)
{
    struct pids alive = {0};
    struct pids unrelated = {0};
    DIR *proc = is_proc_ours() ? opendir("/proc") : NULL;
    if (!proc)
        return;
    tree->cpu_of_reaped = 0;
    for (size_t i = 0; i < tree->members.count; i++) {
        struct member *member = &tree->members.items[i];
        if (member->is_alive)
            update(tree, member, merged);
        if (member->is_alive)
            vector_add(&alive, member->process.pid);
    }
    vector_sort(&alive, compare_ids);
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct member member = {.process.pid = (pid_t)strtol(entry->d_name, NULL, DECIMAL)};
        if (member.process.pid <= 0 || is_among(&alive, member.process.pid))
            continue;
        if (is_descendant(tree, member.process.pid)) {
            update(tree, &member, merged);
            vector_add(&tree->members, member);
        } else if (member.process.pid != getpid()) {
            vector_add(&unrelated, member.process.pid);
        }
    }
    closedir(proc);
    vector_sort(&unrelated, compare_ids);
    vector_free(&tree->unrelated);
    tree->unrelated = unrelated;
    vector_free(&alive);
}

/* Returns the CPU time of the whole tree. The kernel's sums omit a process that nobody waited for,
 * so the sum of our last readings is a lower bound. */
static int64_t cpu_used(const struct tree *tree)
{
    struct rusage reaped = {0};
    int64_t last_readings = 0;
    getrusage(RUSAGE_CHILDREN, &reaped);
    int64_t sum = nanoseconds_of_timeval(reaped.ru_utime) +
                  nanoseconds_of_timeval(reaped.ru_stime) + tree->cpu_of_reaped;
    for (size_t i = 0; i < tree->members.count; i++) {
        sum += tree->members.items[i].is_alive ? tree->members.items[i].cpu : 0;
        last_readings += tree->members.items[i].cpu;
    }
    return sum > last_readings ? sum : last_readings;
}

void tree_add_unsampled(const struct tree *tree, const struct merged *merged,
                        struct snapshot *snapshot)
{
    struct profile *profile = &snapshot->window.profiles[PROFILE_CPU];
    for (size_t i = 0; i < tree->members.count; i++) {
        const struct member *member = &tree->members.items[i];
        const struct merged_process *profiled = merged_find(merged, member->process.pid);
        snapshot_add_unsampled(snapshot, profiled ? profiled : &member->process,
                               profiled ? UNSAMPLED_END : UNSAMPLED_NO_AGENT,
                               (double)member->cpu - (profiled ? profiled->cpu_covered : 0));
    }
    int64_t used = cpu_used(tree) - profile->facts.cpu_paused;
    if (used > profile->facts.cpu_used)
        profile->facts.cpu_used = used;
    snapshot_add_unsampled(snapshot, NULL, UNSAMPLED_SHORT_PROCESS,
                           (double)profile->facts.cpu_used - profile_total(profile));
}

bool tree_has_unprofiled(const struct tree *tree)
{
    bool has_one = false;
    for (size_t i = 0; i < tree->members.count; i++)
        has_one |= tree->members.items[i].runtime_seen_at != 0;
    return has_one;
}

void tree_report_unprofiled(const struct tree *tree, const struct merged *merged)
{
    for (size_t i = 0; i < tree->members.count; i++) {
        const struct merged_process *process = &tree->members.items[i].process;
        if (!tree->members.items[i].is_unprofiled || merged_find(merged, process->pid))
            continue;
        complain("process %d (%s) ran .NET code, but did not load the agent: it must keep the "
                 "environment, be able to read the agent's directory, and have the agent's "
                 "architecture and C library",
                 process->pid, process->name);
    }
}

void tree_start(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void tree_free(struct tree *tree)
{
    vector_free(&tree->members);
    vector_free(&tree->unrelated);
}
