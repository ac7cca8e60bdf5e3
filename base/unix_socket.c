#include "base/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A sockaddr_un has room for a path of 107 bytes. A socket with a longer path is opened with
 * O_PATH, and reached through /proc. The calling thread may have descriptors of its own. */
int unix_socket_connect(int socket, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int file = -1;
    if (strlen(path) < sizeof address.sun_path)
        memcpy(address.sun_path, path, strlen(path) + 1);
    else if ((file = open(path, O_PATH | O_CLOEXEC)) >= 0)
        (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d", file);
    else
        return errno;
    int error = connect(socket, (const struct sockaddr *)&address, sizeof address) ? errno : 0;
    if (file >= 0)
        close(file);
    return error;
}
