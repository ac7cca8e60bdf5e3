#include "cli/collect/collector.h"

#include "base/clock.h"
#include "cli/support/terminal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16, CHUNKS_AT_ONCE = 256, ALL_MODES = 0777 };

/* Closes a connection, and moves the last one in the vector into its place. */
static void drop(struct collector *collector, struct agent_connection *connection)
{
    close(connection->socket);
    text_free(&connection->unread);
    *connection = collector->connections.items[--collector->connections.count];
}

void collector_start(struct collector *collector, const struct settings *settings)
{
    *collector = (struct collector){.listener = -1};
    merged_start(&collector->merged, settings);
}

void collector_free(struct collector *collector)
{
    for (size_t count = collector_stop_listening(collector); count > 0; count--)
        drop(collector, collector->connections.items);
    vector_free(&collector->connections);
    merged_free(&collector->merged);
}

/* Any user can read the name that a socket was bound to, in /proc/net/unix. So the socket is bound
 * under one random name, and then renamed to another. */
int collector_listen(struct collector *collector, int directory, unsigned mode, struct text *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return errno;
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/jitunwind-%" PRIx64,
                   directory, random[0]);
    const char *first_name = path_leaf(address.sun_path);
    text_format(name, "jitunwind-%016" PRIx64, random[1]);
    collector->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(~mode & ALL_MODES);
    bool is_bound = collector->listener >= 0 &&
                    bind(collector->listener, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    int error = is_bound && renameat(directory, first_name, directory, text_string(name)) == 0 &&
                        listen(collector->listener, SOMAXCONN) == 0
                    ? 0
                    : errno;
    unlinkat(directory, first_name, 0);
    return error;
}

static void accept_all(struct collector *collector)
{
    for (int socket;
         (socket = accept4(collector->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred peer = {0};
        (void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        int process = merged_add_process(&collector->merged, peer.pid);
        if (process < 0 || !vector_add(&collector->connections,
                                       (struct agent_connection){socket, (size_t)process, {0}})) {
            complain("process %d is left out: out of memory", peer.pid);
            close(socket);
        }
    }
}

size_t collector_stop_listening(struct collector *collector)
{
    if (collector->listener >= 0) {
        accept_all(collector);
        close(collector->listener);
    }
    collector->listener = -1;
    return collector->connections.count;
}

static pid_t pid_of(const struct collector *collector, const struct agent_connection *connection)
{
    return collector->merged.processes.items[connection->process].pid;
}

/* Reads what has arrived, and merges its whole messages. Returns false if the connection should be
 * closed. */
static bool receive(struct collector *collector, struct agent_connection *connection)
{
    struct text *unread = &connection->unread;
    char chunk[CHUNK_SIZE];
    ssize_t size = 1;
    for (int i = 0;
         i < CHUNKS_AT_ONCE && (size = read(connection->socket, chunk, sizeof chunk)) > 0; i++)
        text_add_bytes(unread, chunk, (size_t)size);
    bool is_open = size > 0 || (size < 0 && errno == EAGAIN);
    struct span rest = span_of(unread);
    if (unread->failed || !merged_take(&collector->merged, connection->process, &rest))
        return complain("the rest of process %d's profile is left out: %s",
                        pid_of(collector, connection),
                        unread->failed ? "out of memory" : "its agent's message cannot be read");
    if (rest.size > 0)
        memmove(unread->bytes, rest.bytes, rest.size);
    text_truncate(unread, rest.size);
    return is_open;
}

bool collector_wait(struct collector *collector, int64_t nanoseconds, int other)
{
    size_t count = collector->connections.count;
    struct pollfd *waits = calloc(count + 2, sizeof *waits);
    if (!waits)
        return false;
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){collector->connections.items[i].socket, POLLIN, 0};
    waits[count] = (struct pollfd){collector->listener, POLLIN, 0};
    waits[count + 1] = (struct pollfd){other, POLLIN, 0};
    poll(waits, count + 2, (int)(nanoseconds / MILLISECOND));
    for (size_t i = count; i-- > 0;) {
        if (waits[i].revents && collector->asked_at)
            collector->asked_at = now(CLOCK_MONOTONIC);
        if (waits[i].revents && !receive(collector, &collector->connections.items[i]))
            drop(collector, &collector->connections.items[i]);
    }
    if (waits[count].revents)
        accept_all(collector);
    if (!collector->started_at && collector->merged.has_started)
        collector->started_at = now(CLOCK_MONOTONIC);
    bool is_other_readable = waits[count + 1].revents != 0;
    free(waits);
    return is_other_readable;
}

void collector_ask_to_end(struct collector *collector)
{
    if (collector->asked_at)
        return;
    collector->asked_at = now(CLOCK_MONOTONIC);
    for (size_t i = collector_stop_listening(collector); i-- > 0;)
        shutdown(collector->connections.items[i].socket, SHUT_WR);
}

bool collector_is_done(struct collector *collector, int64_t timeout_nanoseconds)
{
    while (collector->connections.count > 0 && collector->asked_at &&
           now(CLOCK_MONOTONIC) - collector->asked_at >= timeout_nanoseconds) {
        complain("the last samples of process %d are missing: it has not answered, and may be "
                 "stopped",
                 pid_of(collector, collector->connections.items));
        drop(collector, collector->connections.items);
    }
    return collector->listener < 0 && collector->connections.count == 0;
}
