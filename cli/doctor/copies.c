/* Checks that all copies of libjitunwind in a process have the same version, since only then do
 * they share a registry. Each copy states its version in an ELF note, which linkers put in the
 * file's first page. */
#include "cli/doctor/target.h"
#include "cli/dotnet/process.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define NOTE_PREFIX "jitunwind"

enum { FIRST_PAGE = 4096, LONGEST_NAME = 32 };

/* Appends the version of the copy in a file, or nothing if the file has none. Before 0.4.0 the note
 * had no version. */
static void add_version(const char *path, struct text *version)
{
    char page[FIRST_PAGE + LONGEST_NAME] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = file < 0 ? 0 : pread(file, page, FIRST_PAGE, 0);
    if (file >= 0)
        close(file);
    Elf64_Nhdr note;
    for (ssize_t at = 0; at + (ssize_t)sizeof note < size && memcmp(page, ELFMAG, SELFMAG) == 0;
         at += (ssize_t)sizeof note.n_type) {
        const char *name = page + at + sizeof note;
        memcpy(&note, page + at, sizeof note);
        if (note.n_namesz <= LONGEST_NAME && note.n_namesz == strnlen(name, LONGEST_NAME) + 1 &&
            note.n_descsz == sizeof(int32_t) &&
            strncmp(name, NOTE_PREFIX, strlen(NOTE_PREFIX)) == 0) {
            name += strlen(NOTE_PREFIX);
            text_add(version, *name ? name + 1 : "0.3.0 or earlier");
            return;
        }
    }
}

void check_copies(struct target *target)
{
    struct text maps = {0};
    struct text first_version = {0};
    const char *first_path = NULL;
    if (!target->pid || proc_read(target->pid, "maps", &maps) != 0 || !maps.bytes) {
        text_free(&maps);
        return;
    }
    for (char *rest = maps.bytes; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *path = strchr(line, '/');
        struct text reachable = {0};
        struct text version = {0};
        if (path && strstr(line, "p 00000000 ") && strncmp(path, "/dev/", strlen("/dev/")) != 0) {
            target_add_path(target, path, &reachable);
            add_version(text_string(&reachable), &version);
        }
        if (version.length && !first_path) {
            first_path = path;
            text_add(&first_version, text_string(&version));
        } else if (version.length &&
                   strcmp(text_string(&version), text_string(&first_version)) != 0) {
            report_problem(
                target,
                "install one version of the agent, the library and the drop-in, and restart",
                "%s has jitunwind %s and %s has %s, so neither knows the other's code", first_path,
                text_string(&first_version), path, text_string(&version));
        }
        text_free(&reachable);
        text_free(&version);
    }
    text_free(&first_version);
    text_free(&maps);
}
