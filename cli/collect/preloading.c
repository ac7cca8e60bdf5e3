#include "cli/collect/preloading.h"

#include "base/files.h"
#include "base/host.h"
#include "cli/collect/empty_library.h"
#include "cli/preload/runtimes.h"
#include "cli/support/terminal.h"
#include "profile/model/types.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARIES "preload"
#define LIBRARY "libjitunwind-preload.so"

/* A process of any user may leave a claim, but only we can list them. */
enum { LIBRARY_MODE = 0755, CLAIMS_MODE = 01733, DECIMAL = 10 };
enum { OWN_MACHINE = HOST_IS_ARM64 ? EM_AARCH64 : EM_X86_64 };

/* glibc's loader complains about a library of another architecture. It replaces $PLATFORM in a path
 * with one of these names, so a 32-bit or emulated child can be given an empty library instead. */
static const struct loader {
    const char *platform;
    unsigned machine;
} loaders[] = {
    {"", OWN_MACHINE},          /* after a script has expanded the name as a variable */
    {"$PLATFORM", OWN_MACHINE}, /* musl's loader does not replace it */
    {"aarch64", EM_AARCH64},
    {"x86_64", EM_X86_64},
    {"haswell", EM_X86_64},
    {"xeon_phi", EM_X86_64},
    {"i686", EM_386},
    {"v7l", EM_ARM},
    {"v8l", EM_ARM},
};

__asm__(".pushsection .rodata.preload, \"a\"\n"
        "preload: .incbin \"preload.so\"\n"
        "preload_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const uint8_t preload[], preload_end[];

/* The user's libraries keep their precedence. That of an outer `record` is left out, since two
 * copies would compete. */
static void add_to_variable(const char *directory)
{
    const char *given = getenv("LD_PRELOAD");
    char *copy = strdup(given ? given : "");
    struct text list = {0};
    for (char *rest = copy; rest;) {
        const char *entry = strsep(&rest, PRELOAD_SEPARATORS);
        if (*entry && strcmp(path_leaf(entry), LIBRARY) != 0)
            text_format(&list, "%s:", entry);
    }
    text_format(&list, "%s/" LIBRARIES "/$PLATFORM/" LIBRARY, directory);
    setenv("LD_PRELOAD", text_string(&list), true);
    text_free(&list);
    free(copy);
}

/* AddressSanitizer ends a program in which another library is loaded before its own. */
static void allow_for_sanitizer(void)
{
    const char *given = getenv("ASAN_OPTIONS");
    struct text options = {0};
    text_format(&options, "verify_asan_link_order=0%s%s", given ? ":" : "", given ? given : "");
    setenv("ASAN_OPTIONS", text_string(&options), true);
    text_free(&options);
}

static int write_library(const char *directory, const struct loader *loader)
{
    struct text path = {0};
    struct text empty = {0};
    text_format(&path, "%s/" LIBRARIES "/%s", directory, loader->platform);
    if (mkdir(text_string(&path), 0) == 0)
        (void)chmod(text_string(&path), LIBRARY_MODE);
    text_add(&path, "/" LIBRARY);
    empty_library_add(&empty, loader->machine);
    int error = file_write(text_string(&path),
                           loader->machine == OWN_MACHINE
                               ? (struct span){preload, (size_t)(preload_end - preload)}
                               : span_of(&empty),
                           (struct write_options){true, LIBRARY_MODE});
    text_free(&path);
    text_free(&empty);
    return error;
}

static int make_files(const char *directory, const char *agent)
{
    int opened = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return errno;
    bool is_made = mkdirat(opened, CLAIMS, 0) == 0 &&
                   fchmodat(opened, CLAIMS, CLAIMS_MODE, 0) == 0 &&
                   (strcmp(path_leaf(agent), PRELOAD_AGENT) == 0 ||
                    symlinkat(path_leaf(agent), opened, PRELOAD_AGENT) == 0);
    int error = is_made ? 0 : errno;
    close(opened);
    for (size_t i = 0; i < sizeof loaders / sizeof *loaders && !error; i++)
        error = write_library(directory, &loaders[i]);
    return error;
}

bool preloading_start(const char *directory, const char *agent, unsigned kinds)
{
    int error = make_files(directory, agent);
    if (error)
        return complain("cannot write to %s: %s", directory, strerror(error));
    add_to_variable(directory);
    allow_for_sanitizer();
    setenv(PRELOAD_VARIABLE, kinds & KIND_BIT(PROFILE_WALL) ? "wall" : "cpu", true);
    return true;
}

bool preloading_needs(const char *name)
{
    return strcmp(name, LIBRARIES) == 0 || strcmp(name, CLAIMS) == 0;
}

static const struct known_runtime *runtime_at(long row)
{
    const struct known_runtime *runtime = known_runtimes;
    while (runtime->name && runtime - known_runtimes != row)
        runtime++;
    return runtime->name ? runtime : NULL;
}

/* A claim can remove only what belongs to the user who made it. */
static void remove_claimed(const struct known_runtime *runtime, pid_t pid, uid_t user)
{
    for (size_t i = 0; i < MOST_RUNTIME_FILES && runtime->files[i]; i++) {
        char path[PATH_MAX];
        struct stat status;
        (void)snprintf(path, sizeof path, runtime->files[i], (int)pid);
        if (lstat(path, &status) == 0 && status.st_uid == user)
            unlink(path);
    }
}

void preloading_remove_files(const char *directory, bool of_all)
{
    struct text path = {0};
    text_format(&path, "%s/" CLAIMS, directory);
    DIR *claims = opendir(text_string(&path));
    text_free(&path);
    if (!claims)
        return;
    for (const struct dirent *entry; (entry = readdir(claims));) {
        char *rest;
        struct stat claim;
        const struct known_runtime *runtime = runtime_at(strtol(entry->d_name, &rest, DECIMAL));
        pid_t pid = *rest == '-' ? (pid_t)strtol(rest + 1, NULL, DECIMAL) : 0;
        if (!runtime || pid <= 0 || (!of_all && (kill(pid, 0) == 0 || errno != ESRCH)) ||
            fstatat(dirfd(claims), entry->d_name, &claim, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        remove_claimed(runtime, pid, claim.st_uid);
        unlinkat(dirfd(claims), entry->d_name, 0);
    }
    closedir(claims);
}
