#include "cli/dotnet/search.h"

#include "base/intern.h"
#include "cli/support/paths.h"
#include "cli/support/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { DECIMAL = 10 };

struct search {
    const char *name;
    struct text socket; /* of the first match */
    struct text matches;
    unsigned count;
};

static bool command_line_contains(pid_t pid, const char *text)
{
    struct text words = {0};
    bool contains = !*text;
    if (!contains)
        (void)proc_read(pid, "cmdline", &words);
    for (size_t at = 0; at < words.length; at += strlen(words.bytes + at) + 1)
        contains |= strcasestr(words.bytes + at, text) != NULL;
    text_free(&words);
    return contains;
}

void sockets_of_visible_processes(const char *text, glob_t *sockets)
{
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, DECIMAL);
        if (pid > 0 && command_line_contains(pid, text))
            sockets_of_pid(pid, sockets);
    }
    if (proc)
        closedir(proc);
}

/* Several paths can lead to one socket, so sockets are told apart by device and inode. */
static bool is_new(struct intern_table *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    int32_t number = intern(seen, identity, sizeof identity);
    return number == INTERN_FAILED || seen->entries[number].value++ == 0;
}

void processes_visit(const glob_t *sockets, process_visitor *visit, void *argument)
{
    struct intern_table seen = {0};
    for (size_t i = 0; i < sockets->gl_pathc; i++) {
        const char *path = sockets->gl_pathv[i];
        struct process process;
        if (!is_new(&seen, path))
            continue;
        int error = process_open(path, &process);
        if (!error)
            visit(argument, &process);
        else if (error != ECONNREFUSED && error != ENOENT)
            complain("%s: %s", path, process_error(error));
        process_free(&process);
    }
    intern_free(&seen);
}

static bool is_process_name(const char *operand)
{
    return operand[strspn(operand, "0123456789")] != '\0';
}

static bool has_name(const struct process *process, const char *name)
{
    const char *line = text_string(&process->command_line);
    size_t length = process->assembly.length;
    struct text program = {0};
    text_add_bytes(&program, line, strcspn(line, " "));
    bool has = strcasecmp(path_leaf(text_string(&program)), name) == 0 ||
               (length > 0 && strncasecmp(name, process->assembly.bytes, length) == 0 &&
                (!name[length] || strcasecmp(name + length, ".dll") == 0));
    text_free(&program);
    return has;
}

static void note_match(void *argument, const struct process *process)
{
    struct search *search = argument;
    if (!has_name(process, search->name))
        return;
    if (search->count++ == 0)
        text_add(&search->socket, text_string(&process->socket));
    text_format(&search->matches, "%s%" PRIu64, search->count > 1 ? ", " : "",
                process->pid ? (uint64_t)process->pid : process->own_pid);
}

static int find_named(const char *name, struct process *process)
{
    struct search search = {.name = name};
    glob_t sockets = {0};
    sockets_in_directory(temporary_directory(), &sockets);
    sockets_of_visible_processes(name, &sockets);
    processes_visit(&sockets, note_match, &search);
    globfree(&sockets);
    *process = (struct process){0};
    if (search.count == 0)
        complain("no .NET process is called \"%s\"; jitunwind ps lists them", name);
    else if (search.count > 1)
        complain("%u .NET processes are called \"%s\"; give one of their ids: %s", search.count,
                 name, text_string(&search.matches));
    int error = search.count == 1 ? process_open(text_string(&search.socket), process) : ECANCELED;
    text_free(&search.socket);
    text_free(&search.matches);
    return error;
}

int process_find_given(const struct options *options, struct process *process, pid_t *pid)
{
    const char *operand = options->operands[0];
    *pid = 0;
    if (options->socket)
        return process_open(options->socket, process);
    if (is_process_name(operand))
        return find_named(operand, process);
    *pid = options_process_id(operand);
    return process_find(*pid, process);
}
