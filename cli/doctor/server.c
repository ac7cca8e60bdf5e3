/* Checks the Pyroscope server by sending it an empty upload, just as the agent would send one. */
#include "cli/doctor/target.h"

#include "profile/push/http.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { TIMEOUT_MILLISECONDS = 10000 };
enum {
    FIRST_REDIRECT = 300,
    BAD_REQUEST = 400,
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    NOT_ALLOWED = 405
};

static const char *fix_for(long status)
{
    if (status == 0)
        return "check the address in JITUNWIND_SERVER or PYROSCOPE_SERVER_ADDRESS, the proxy, and "
               "for a private CA, JITUNWIND_CA_FILE";
    if (status == UNAUTHORIZED || status == FORBIDDEN)
        return "check JITUNWIND_USER, JITUNWIND_PASSWORD, JITUNWIND_TOKEN and JITUNWIND_TENANT, or "
               "their PYROSCOPE_ forms";
    if (status == NOT_FOUND || status == NOT_ALLOWED ||
        (status >= FIRST_REDIRECT && status < BAD_REQUEST))
        return "give the server's own base address, with no path of its API or its pages";
    return "see the server's log and its limits";
}

/* From another network namespace, the same address may lead to another server. */
static bool has_other_network(const struct target *target)
{
    struct text path = {0};
    struct stat theirs;
    struct stat ours;
    text_format(&path, "/proc/%d/ns/net", target->pid);
    bool differs = target->pid && stat(text_string(&path), &theirs) == 0 &&
                   stat("/proc/self/ns/net", &ours) == 0 && theirs.st_ino != ours.st_ino;
    text_free(&path);
    return differs;
}

/* Copies the target's proxy variables into our own environment, which is where libcurl reads
 * them. */
static void adopt_proxy_variables(const struct target *target)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy",
                                        "ALL_PROXY",  "no_proxy",    "NO_PROXY"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = target_variable(target, names[i]);
        if (value)
            setenv(names[i], value, true);
        else
            unsetenv(names[i]);
    }
}

void check_server(struct target *target, struct server *server)
{
    const struct text nothing = {0};
    struct http_result result;
    if (has_other_network(target)) {
        report_note("the server is not checked; for that, run this in the process's container");
        return;
    }
    if (server->ca_file.length > 0) {
        struct text given = server->ca_file;
        server->ca_file = (struct text){0};
        target_add_path(target, given.bytes, &server->ca_file);
        text_free(&given);
    }
    adopt_proxy_variables(target);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)fflush(stdout);
    http_post(&(void *){NULL}, server, &nothing, TIMEOUT_MILLISECONDS, &result);
    if (http_succeeded(&result))
        report_ok("the server accepts uploads");
    else
        report_problem(target, fix_for(result.status), "the server %s: %s",
                       result.status ? "refuses" : "cannot be reached", result.message);
}
