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

/* The agent and our socket go in the directory of the diagnostics socket, which is the only one
 * that both sides are sure to see. In different containers, they know it by different paths. */
struct attach_session {
    const struct process *process;
    struct text our_directory;
    struct text their_directory;
    struct text name; /* the file name of our socket in that directory */
    int directory;
};

static bool find_directory(struct attach_session *session)
{
    struct text environment = {0};
    int error = process_environment(session->process, &environment);
    const char *theirs = error ? NULL : environment_get(&environment, "TMPDIR");
    text_add(&session->their_directory, theirs && *theirs ? theirs : "/tmp");
    text_free(&environment);
    path_add_directory(&session->our_directory, text_string(&session->process->socket));
    const char *ours = text_string(&session->our_directory);
    if (error)
        return complain("cannot read the process's environment: %s", process_error(error));
    if (!directory_can_hold_agent(ours))
        return complain("%s cannot hold the agent: it must be writable, and not mounted noexec",
                        ours);
    session->directory = open(ours, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return session->directory >= 0 || complain("cannot open %s: %s", ours, strerror(errno));
}

/* Creates the collector's socket, and gives it to the process's user. No other user may connect. */
static bool listen_for_agent(struct attach_session *session, struct collector *collector)
{
    struct stat owner;
    int error = collector_listen(collector, session->directory, SOCKET_MODE, &session->name);
    if (!error && (stat(text_string(&session->process->socket), &owner) != 0 ||
                   (owner.st_uid != geteuid() &&
                    fchownat(session->directory, text_string(&session->name), owner.st_uid,
                             (gid_t)-1, AT_SYMLINK_NOFOLLOW) != 0)))
        error = errno;
    return !error || complain("cannot make a socket in %s: %s",
                              text_string(&session->our_directory), strerror(error));
}

static void add_word(struct text *payload, size_t word)
{
    text_add_bytes(payload, &(uint32_t){(uint32_t)word}, sizeof(uint32_t));
}

/* Builds the payload of AttachProfiler: a timeout, the CLSID, the agent's path and the client
 * data. */
static void add_request(struct text *payload, const struct attach_session *session,
                        const char *agent, const struct text *settings)
{
    static const struct guid class_id = ATTACH_CLSID;
    struct text text = {0};
    add_word(payload, TIMEOUT_MILLISECONDS);
    text_add_bytes(payload, &class_id, sizeof class_id);
    text_format(&text, "%s/%s", text_string(&session->their_directory), agent);
    ipc_add_string(payload, text_string(&text));
    text_truncate(&text, 0);
    text_format(&text, "JITUNWIND_COLLECTOR=%s/%s%c", text_string(&session->their_directory),
                text_string(&session->name), '\0');
    text_add_bytes(&text, settings->bytes, settings->length);
    add_word(payload, text.length);
    text_add_bytes(payload, text.bytes, text.length);
    text_free(&text);
}

/* Writes the agent and asks the runtime to load it. Returns 0 or an errno. EREMOTEIO means that the
 * runtime refused, and `refusal` says why. ECANCELED means that the error has already been
 * reported. */
static int request(const struct attach_session *session, struct platform platform,
                   const char *agent_path, const struct text *settings, hresult *refusal)
{
    struct text agent = {0};
    struct text path = {0};
    struct text payload = {0};
    struct ipc_reply reply = {0};
    int error = ECANCELED;
    if (agent_read(platform, agent_path, &agent) &&
        agent_write(&agent, text_string(&session->our_directory), &path)) {
        add_request(&payload, session, path_leaf(text_string(&path)), settings);
        error = ipc_request(text_string(&session->process->socket), IPC_ATTACH_PROFILER,
                            span_of(&payload), TIMEOUT_MILLISECONDS, &reply);
    }
    *refusal = (hresult)reply.refusal;
    ipc_reply_free(&reply);
    text_free(&agent);
    text_free(&path);
    text_free(&payload);
    return error == EREMOTEIO && *refusal == CORPROF_E_PROFILER_CANCEL_ACTIVATION ? 0 : error;
}

static bool load_agent(const struct attach_session *session, const char *agent_path,
                       const struct text *settings)
{
    struct platform platform = session->process->platform;
    hresult refusal;
    /* .NET 6 and 7 do not report their C library, so glibc is tried first and then musl. */
    bool may_be_musl = !platform.libc && !agent_path;
    if (may_be_musl)
        platform.libc = LIBC_GNU;
    int error = request(session, platform, agent_path, settings, &refusal);
    platform.libc = LIBC_MUSL;
    if (may_be_musl && error == EREMOTEIO && refusal != CORPROF_E_PROFILER_ALREADY_ACTIVE)
        error = request(session, platform, NULL, settings, &refusal);
    if (error == EREMOTEIO && refusal == CORPROF_E_PROFILER_ALREADY_ACTIVE)
        return complain("another attach is profiling the process; try again when it has ended");
    if (error == EREMOTEIO)
        return complain("the process did not load the agent (0x%08x): it must see %s as %s, and "
                        "allow profilers; its stderr or jitunwind doctor may say more",
                        (unsigned)refusal, text_string(&session->our_directory),
                        text_string(&session->their_directory));
    return !error || (error != ECANCELED && complain("cannot attach: %s", process_error(error)));
}

bool attach_session_start(const struct process *process, const char *agent_path,
                          const struct text *settings, struct collector *collector)
{
    struct attach_session session = {.process = process, .directory = -1};
    /* The agent connects before the runtime replies, so there is no need to wait. */
    bool is_connected = find_directory(&session) && listen_for_agent(&session, collector) &&
                        load_agent(&session, agent_path, settings) &&
                        (collector_stop_listening(collector) > 0 ||
                         complain("the agent was loaded, but did not connect"));
    if (session.name.length > 0)
        unlinkat(session.directory, text_string(&session.name), 0);
    if (session.directory >= 0)
        close(session.directory);
    text_free(&session.our_directory);
    text_free(&session.their_directory);
    text_free(&session.name);
    return is_connected;
}
