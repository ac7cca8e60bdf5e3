#include "cli/dotnet/program.h"

#include "base/files.h"
#include "cli/dotnet/platform.h"
#include "cli/dotnet/process.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Both runtimes export a table for debuggers. A host looks up an entry point in libhostfxr. */
static enum program_kind kind_of(struct span file)
{
    if (elf_has_dynamic_name(file, "DotNetRuntimeDebugHeader"))
        return PROGRAM_NATIVE_AOT;
    bool is_host =
        elf_has_dynamic_name(file, "dlopen") && span_holds(file, "hostfxr_main_startupinfo");
    return is_host || elf_has_dynamic_name(file, "g_dacTable") ||
                   elf_has_dynamic_name(file, "libcoreclr.so")
               ? PROGRAM_CORECLR
               : PROGRAM_NATIVE;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges as it starts. */
static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static struct program examine_elf(const char *path, struct span file, struct platform platform)
{
    enum program_kind kind = kind_of(file);
    if (platform.architecture != OWN_ARCHITECTURE)
        return (struct program){kind, "is built for another architecture than this command",
                                "use the command for its architecture: aarch64 or x86_64"};
    if (elf_is_static(file))
        return (struct program){kind, "is statically linked, so it cannot load the agent",
                                "link it dynamically"};
    if (gains_privileges(path))
        return (struct program){
            kind, "is setuid or setgid, or has capabilities, so the loader ignores LD_PRELOAD",
            "run it as the user and group that own it, or run a plain copy of it"};
    if (elf_has_dynamic_name(file, "_cgo_topofstack"))
        return (struct program){kind, "is a Go program, whose runtime takes every signal",
                                "use Go's own profiler"};
    return (struct program){.kind = kind};
}

struct program program_examine(const char *path)
{
    struct text file = {0};
    (void)file_read_regular(path, &file);
    struct platform platform = platform_of_elf(span_of(&file));
    struct program program =
        platform.architecture ? examine_elf(path, span_of(&file), platform) : (struct program){0};
    text_free(&file);
    return program;
}

/* A single-file program has no libcoreclr.so, but like any runtime since .NET 7 it maps its code
 * twice, through a memfd. */
bool process_has_coreclr(pid_t pid)
{
    struct text maps = {0};
    (void)proc_read(pid, "maps", &maps);
    bool has_one = strstr(text_string(&maps), "/libcoreclr.so") ||
                   strstr(text_string(&maps), "/memfd:doublemapper");
    text_free(&maps);
    return has_one;
}

struct program program_examine_process(pid_t pid)
{
    struct text path = {0};
    text_format(&path, "/proc/%d/exe", pid);
    struct program program = process_has_coreclr(pid) ? (struct program){.kind = PROGRAM_CORECLR}
                                                      : program_examine(text_string(&path));
    text_free(&path);
    return program;
}
