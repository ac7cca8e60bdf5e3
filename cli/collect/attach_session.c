#include "cli/collect/attach_session.h"

#include "agent/protocol/attach.h"
#include "base/files.h"
#include "cli/dotnet/agents.h"
#include "cli/dotnet/ipc.h"
#include "cli/support/environment.h"
#include "cli/support/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_MILLISECONDS = 30000, SOCKET_MODE = 0600 };

/* The folder of the diagnostics socket is the only one that both sides are sure to see. */
struct visit {
    const struct process *process;
    struct text our_folder;
    struct text their_folder;
    struct text name; /* of our socket in it */
    int folder;
};

static bool find_folder(struct visit *visit)
{
    struct text environment = {0};
    int error = process_environment(visit->process, &environment);
    const char *theirs = error ? NULL : environment_get(&environment, "TMPDIR");
    text_add(&visit->their_folder, theirs && *theirs ? theirs : "/tmp");
    text_free(&environment);
    path_add_folder(&visit->our_folder, text_string(&visit->process->socket));
    const char *ours = text_string(&visit->our_folder);
    if (error)
        return complain("cannot read the process's environment: %s", process_error(error));
    if (!folder_can_hold_agent(ours))
        return complain("%s cannot hold the agent: it must be writable, and not mounted noexec",
                        ours);
    visit->folder = open(ours, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return visit->folder >= 0 || complain("cannot open %s: %s", ours, strerror(errno));
}

/* Only the process's user may connect. */
static bool listen_there(struct visit *visit, struct collector *collector)
{
    struct stat owner;
    int error = collector_listen(collector, visit->folder, SOCKET_MODE, &visit->name);
    if (!error && (stat(text_string(&visit->process->socket), &owner) != 0 ||
                   (owner.st_uid != geteuid() &&
                    fchownat(visit->folder, text_string(&visit->name), owner.st_uid, (gid_t)-1,
                             AT_SYMLINK_NOFOLLOW) != 0)))
        error = errno;
    return !error || complain("cannot make a socket in %s: %s", text_string(&visit->our_folder),
                              strerror(error));
}

static void add_word(struct text *payload, size_t word)
{
    text_add_bytes(payload, &(uint32_t){(uint32_t)word}, sizeof(uint32_t));
}

static void add_request(struct text *payload, const struct visit *visit, const char *agent,
                        const struct text *settings)
{
    static const struct guid class_id = ATTACH_CLSID;
    struct text text = {0};
    add_word(payload, TIMEOUT_MILLISECONDS);
    text_add_bytes(payload, &class_id, sizeof class_id);
    text_format(&text, "%s/%s", text_string(&visit->their_folder), agent);
    ipc_add_string(payload, text_string(&text));
    text_truncate(&text, 0);
    text_format(&text, "JITUNWIND_COLLECTOR=%s/%s%c", text_string(&visit->their_folder),
                text_string(&visit->name), '\0');
    text_add_bytes(&text, settings->bytes, settings->length);
    add_word(payload, text.length);
    text_add_bytes(payload, text.bytes, text.length);
    text_free(&text);
}

/* Returns 0 or an errno, which is EREMOTEIO with a refusal, or ECANCELED if it has been reported.
 */
static int request(const struct visit *visit, struct platform platform, const char *agent_path,
                   const struct text *settings, hresult *refusal)
{
    struct text agent = {0};
    struct text path = {0};
    struct text payload = {0};
    struct ipc_reply reply = {0};
    int error = ECANCELED;
    if (agent_read(platform, agent_path, &agent) &&
        agent_write(&agent, text_string(&visit->our_folder), &path)) {
        add_request(&payload, visit, path_leaf(text_string(&path)), settings);
        error = ipc_request(text_string(&visit->process->socket), IPC_ATTACH_PROFILER,
                            span_of(&payload), TIMEOUT_MILLISECONDS, &reply);
    }
    *refusal = (hresult)reply.refusal;
    ipc_reply_free(&reply);
    text_free(&agent);
    text_free(&path);
    text_free(&payload);
    return error == EREMOTEIO && *refusal == CORPROF_E_PROFILER_CANCEL_ACTIVATION ? 0 : error;
}

static bool load_agent(const struct visit *visit, const char *agent_path,
                       const struct text *settings)
{
    struct platform platform = visit->process->platform;
    hresult refusal;
    bool may_be_musl = !platform.libc && !agent_path; /* .NET 6 and 7 do not say */
    if (may_be_musl)
        platform.libc = LIBC_GNU;
    int error = request(visit, platform, agent_path, settings, &refusal);
    platform.libc = LIBC_MUSL;
    if (may_be_musl && error == EREMOTEIO && refusal != CORPROF_E_PROFILER_ALREADY_ACTIVE)
        error = request(visit, platform, NULL, settings, &refusal);
    if (error == EREMOTEIO && refusal == CORPROF_E_PROFILER_ALREADY_ACTIVE)
        return complain("another attach is profiling the process; try again when it has ended");
    if (error == EREMOTEIO)
        return complain("the process did not load the agent (0x%08x): it must see %s as %s, and "
                        "allow profilers; its stderr or "
                        "jitunwind doctor may say more",
                        (unsigned)refusal, text_string(&visit->our_folder),
                        text_string(&visit->their_folder));
    return !error || (error != ECANCELED && complain("cannot attach: %s", process_error(error)));
}

bool visit_start(const struct process *process, const char *agent_path, const struct text *settings,
                 struct collector *collector)
{
    struct visit visit = {.process = process, .folder = -1};
    /* The agent has connected by the time that the runtime answers. */
    bool is_connected = find_folder(&visit) && listen_there(&visit, collector) &&
                        load_agent(&visit, agent_path, settings) &&
                        (collector_stop_listening(collector) > 0 ||
                         complain("the agent was loaded, but did not connect"));
    if (visit.name.length > 0)
        unlinkat(visit.folder, text_string(&visit.name), 0);
    if (visit.folder >= 0)
        close(visit.folder);
    text_free(&visit.our_folder);
    text_free(&visit.their_folder);
    text_free(&visit.name);
    return is_connected;
}
