#include "cli/dotnet/agents.h"

#include "agent/protocol/stream.h"
#include "base/files.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

/* embedded.S defines these. An agent that was not built has size 0. */
extern const uint8_t gnu_agent[], musl_agent[];
extern const uint64_t gnu_agent_size, musl_agent_size;

/* The chooser is an empty library that depends on CHOSEN_AGENT. Its search path leads glibc's
 * loader and musl's to different directories, as cli/build.mk explains. */
__asm__(".pushsection .rodata.chooser, \"a\"\n"
        "chooser: .incbin \"chooser.so\"\n"
        "chooser_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const uint8_t chooser[], chooser_end[];

#define CHOSEN_AGENT "libjitunwind-agent-chosen.so"

bool agent_is_ours(struct span library)
{
    return span_holds(library, "DllGetClassObject") && span_holds(library, "JITUNWIND_OUTPUT");
}

static bool read_given(struct platform platform, const char *path, struct text *agent)
{
    int error = file_read_regular(path, agent);
    if (error)
        return complain("cannot read the agent %s: %s", path, strerror(error));
    struct platform built_for = platform_of_elf(span_of(agent));
    if (!built_for.architecture || !agent_is_ours(span_of(agent)))
        return complain("%s is not libjitunwind-agent.so", path);
    if (!span_holds(span_of(agent), STREAM_PROTOCOL))
        return complain("%s is the agent of another version of jitunwind", path);
    return platforms_agree(built_for, platform) ||
           complain("%s is for %s-%s, and the program is for %s-%s", path,
                    architecture_name(built_for.architecture), libc_name(built_for.libc),
                    architecture_name(platform.architecture), libc_name(platform.libc));
}

static bool read_installed(struct platform platform, struct text *agent)
{
    char *command = realpath("/proc/self/exe", NULL);
    struct text path = {0};
    path_add_directory(&path, command ? command : "/");
    text_add(&path, "/../lib/libjitunwind-agent.so");
    bool fits = command && file_read_regular(text_string(&path), agent) == 0 &&
                span_holds(span_of(agent), STREAM_PROTOCOL) &&
                platforms_agree(platform_of_elf(span_of(agent)), platform);
    if (!fits)
        text_free(agent);
    text_free(&path);
    free(command);
    return fits;
}

static bool read_embedded(struct platform platform, struct text *agent)
{
    if (platform.architecture != OWN_ARCHITECTURE)
        return false;
    if (platform.libc == LIBC_MUSL)
        text_add_bytes(agent, musl_agent, musl_agent_size);
    else
        text_add_bytes(agent, gnu_agent, gnu_agent_size);
    return agent->length > 0;
}

bool agent_read(struct platform platform, const char *path, struct text *agent)
{
    if (path)
        return read_given(platform, path, agent);
    return read_installed(platform, agent) || read_embedded(platform, agent) ||
           complain("this build has no agent for %s-%s; name one with --agent",
                    architecture_name(platform.architecture), libc_name(platform.libc));
}

bool agent_write(const struct text *agent, const char *directory, struct text *path)
{
    struct span bytes = span_of(agent);
    struct text present = {0};
    text_format(path, "%s/libjitunwind-agent-%08lx%08lx.so", directory,
                crc32_z(0, bytes.bytes, bytes.size), adler32_z(1, bytes.bytes, bytes.size));
    struct stat status;
    /* An existing copy is trusted only if we or root own it, since another user could change it
     * later. */
    bool is_there = lstat(text_string(path), &status) == 0 && S_ISREG(status.st_mode) &&
                    (status.st_uid == geteuid() || status.st_uid == 0) &&
                    file_read_regular(text_string(path), &present) == 0 &&
                    present.length == bytes.size &&
                    memcmp(text_string(&present), bytes.bytes, bytes.size) == 0;
    text_free(&present);
    int error =
        is_there ? 0
                 : file_write(text_string(path), bytes, (struct write_options){true, PUBLIC_MODE});
    return !error || complain("cannot copy the agent to %s: %s", directory, strerror(error));
}

bool install_file(const char *directory, const char *name, struct span content)
{
    struct text path = {0};
    text_format(&path, "%s/%s", directory, name);
    int error = file_write(text_string(&path), content, (struct write_options){true, PUBLIC_MODE});
    if (error)
        complain("cannot write %s: %s", text_string(&path), strerror(error));
    text_free(&path);
    return !error;
}

static bool write_for_libc(struct span agent, const char *directory)
{
    struct text path = {0};
    text_format(&path, "%s/%s", directory, libc_name(platform_of_elf(agent).libc));
    (void)directory_make(text_string(&path), PUBLIC_MODE);
    bool is_written = install_file(text_string(&path), CHOSEN_AGENT, agent);
    text_free(&path);
    return is_written;
}

static bool write_with_chooser(struct span one, struct span other, const char *directory)
{
    return write_for_libc(one, directory) && write_for_libc(other, directory) &&
           install_file(directory, AGENT_FILE,
                        (struct span){chooser, (size_t)(chooser_end - chooser)});
}

bool agent_write_for_either_libc(const struct text *agent, const char *directory, struct text *path)
{
    struct platform platform = platform_of_elf(span_of(agent));
    struct text other = {0};
    platform.libc = platform.libc == LIBC_MUSL ? LIBC_GNU : LIBC_MUSL;
    if (!read_embedded(platform, &other))
        return agent_write(agent, directory, path);
    text_format(path, "%s/" AGENT_FILE, directory);
    bool is_written = write_with_chooser(span_of(agent), span_of(&other), directory);
    text_free(&other);
    return is_written;
}

bool agents_install(const char *directory)
{
    const struct span gnu = {gnu_agent, gnu_agent_size};
    const struct span musl = {musl_agent, musl_agent_size};
    if (gnu.size && musl.size)
        return write_with_chooser(gnu, musl, directory);
    complain("this build has only the agent for %s; `make BOTH_LIBCS=1` builds one that has both",
             gnu.size ? "glibc" : "musl");
    return install_file(directory, AGENT_FILE, gnu.size ? gnu : musl);
}

bool agent_add_chosen(struct span library, const char *path, enum libc libc, struct text *chosen)
{
    if (agent_is_ours(library) || !span_holds(library, CHOSEN_AGENT))
        return false;
    path_add_directory(chosen, path);
    text_format(chosen, "/%s/" CHOSEN_AGENT, libc_name(libc ? libc : LIBC_GNU));
    return true;
}

bool directory_can_hold_agent(const char *directory)
{
    struct statvfs status;
    return access(directory, W_OK | X_OK) == 0 && statvfs(directory, &status) == 0 &&
           !(status.f_flag & ST_NOEXEC);
}
