#include "export/connection.h"

#include "util/log.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static atomic_int connection = -1;

bool connection_open(const char *path)
{
    const struct timeval patience = {.tv_sec = 2}; /* the command may have been suspended */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened < 0 ||
        setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(opened, (struct sockaddr *)&address, sizeof address) != 0) {
        log_line(LOG_ERROR, "not profiling: cannot connect to %s: %s", path, strerror(errno));
        if (opened >= 0)
            close(opened);
        return false;
    }
    connection = opened;
    return true;
}

bool connection_is_open(void)
{
    return connection >= 0;
}

bool connection_has_ended(void)
{
    char byte;
    return connection >= 0 && (recv(connection, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN);
}

static bool send_all(const char *bytes, size_t size)
{
    for (ssize_t sent; size > 0; bytes += sent, size -= (size_t)sent) {
        sent = send(connection, bytes, size, MSG_NOSIGNAL);
        if (sent < 0)
            return false;
    }
    return true;
}

void connection_send(const struct text *message)
{
    uint64_t size = message->length;
    if (message->failed)
        log_line(LOG_ERROR, "out of memory: the profile is not sent");
    else if (!send_all((const char *)&size, sizeof size) ||
             !send_all(message->bytes, message->length))
        shutdown(connection, SHUT_RDWR);
}

void connection_close(void)
{
    int closing = atomic_exchange(&connection, -1);
    if (closing >= 0) {
        shutdown(closing, SHUT_RDWR); /* a forked child may hold it too */
        close(closing);
    }
}
