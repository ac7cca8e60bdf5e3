#include "cli/dotnet/ipc.h"

#include "base/clock.h"
#include "base/unix_socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"

enum { SERVER_SET = 0xff, SERVER_OK = 0x00, CHUNK_SIZE = 4096, LARGEST_CONTINUATION = 1 << 26 };

struct header {
    char magic[sizeof MAGIC];
    uint16_t size; /* includes this header */
    uint8_t set;
    uint8_t command;
    uint16_t reserved;
};

struct connection {
    int socket;
    int64_t deadline;
};

static int connect_to(int socket, const char *path)
{
    int error = unix_socket_connect(socket, path);
    /* EAGAIN means that the socket's backlog is full, so the process is not accepting. */
    return error == EAGAIN ? ETIMEDOUT : error;
}

static int wait_until_ready(const struct connection *connection, short events)
{
    struct pollfd wanted = {connection->socket, events, 0};
    int ready;
    do {
        int64_t left = (connection->deadline - now(CLOCK_MONOTONIC)) / MILLISECOND;
        ready = left > 0 ? poll(&wanted, 1, (int)left) : 0;
    } while (ready < 0 && errno == EINTR);
    return ready > 0 ? 0 : ready == 0 ? ETIMEDOUT : errno;
}

static int send_all(const struct connection *connection, struct span message)
{
    int error = 0;
    while (message.size > 0 && !(error = wait_until_ready(connection, POLLOUT))) {
        ssize_t sent = send(connection->socket, message.bytes, message.size, MSG_NOSIGNAL);
        if (sent < 0)
            return errno;
        message = span_from(message, (size_t)sent);
    }
    return error;
}

static int receive(const struct connection *connection, size_t size, struct text *bytes)
{
    int error = 0;
    while (size > 0 && !(error = wait_until_ready(connection, POLLIN))) {
        char chunk[CHUNK_SIZE];
        ssize_t got = recv(connection->socket, chunk, size < CHUNK_SIZE ? size : CHUNK_SIZE, 0);
        if (got <= 0)
            return got == 0 ? ECONNRESET : errno;
        text_add_bytes(bytes, chunk, (size_t)got);
        size -= (size_t)got;
    }
    return bytes->failed ? ENOMEM : error;
}

static int send_command(const struct connection *connection, enum ipc_command command,
                        struct span payload)
{
    if (payload.size > UINT16_MAX - sizeof(struct header))
        return EMSGSIZE;
    const struct header header = {MAGIC, (uint16_t)(sizeof header + payload.size),
                                  (uint8_t)(command >> 8), (uint8_t)command, 0};
    struct text message = {0};
    text_add_bytes(&message, &header, sizeof header);
    text_add_bytes(&message, payload.bytes, payload.size);
    int error = message.failed ? ENOMEM : send_all(connection, span_of(&message));
    text_free(&message);
    return error;
}

static int receive_reply(const struct connection *connection, struct ipc_reply *reply)
{
    struct header header;
    int error = receive(connection, sizeof header, &reply->payload);
    if (error)
        return error;
    memcpy(&header, reply->payload.bytes, sizeof header);
    text_truncate(&reply->payload, 0);
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 || header.set != SERVER_SET ||
        header.size < sizeof header)
        return EPROTO;
    error = receive(connection, header.size - sizeof header, &reply->payload);
    if (error || header.command == SERVER_OK)
        return error;
    reply->refusal = span_u32(span_of(&reply->payload), 0);
    return EREMOTEIO;
}

static int exchange(const struct connection *connection, enum ipc_command command,
                    struct span payload, struct ipc_reply *reply)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    (void)getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    reply->peer = peer.pid;
    int error = send_command(connection, command, payload);
    if (!error)
        error = receive_reply(connection, reply);
    if (error || command != IPC_PROCESS_ENVIRONMENT)
        return error;
    uint32_t more = span_u32(span_of(&reply->payload), 0);
    return more > LARGEST_CONTINUATION ? EPROTO : receive(connection, more, &reply->continuation);
}

int ipc_request(const char *socket_path, enum ipc_command command, struct span payload,
                int timeout_milliseconds, struct ipc_reply *reply)
{
    *reply = (struct ipc_reply){0};
    const struct connection connection = {
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        now(CLOCK_MONOTONIC) + timeout_milliseconds * MILLISECOND};
    if (connection.socket < 0)
        return errno;
    int error = connect_to(connection.socket, socket_path);
    if (!error)
        error = exchange(&connection, command, payload, reply);
    close(connection.socket);
    return error;
}

void ipc_reply_free(struct ipc_reply *reply)
{
    text_free(&reply->payload);
    text_free(&reply->continuation);
}

bool ipc_take_string(struct span *payload, struct text *string)
{
    uint64_t count = span_u32(*payload, 0);
    uint64_t size = sizeof(uint32_t) + count * sizeof(uint16_t);
    if (size > payload->size)
        return false;
    text_add_utf16(string, payload->bytes + sizeof(uint32_t), count);
    *payload = span_from(*payload, size);
    return true;
}

void ipc_add_string(struct text *payload, const char *string)
{
    struct text units = {0};
    text_add_as_utf16(&units, string);
    text_add_bytes(payload, &(uint32_t){(uint32_t)(units.length / sizeof(uint16_t))},
                   sizeof(uint32_t));
    text_add_bytes(payload, units.bytes, units.length);
    payload->failed |= units.failed;
    text_free(&units);
}
