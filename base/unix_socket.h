/* Connects to Unix sockets, whatever the length of their paths. */
#pragma once

/* Returns 0 or an errno. */
int unix_socket_connect(int socket, const char *path);
