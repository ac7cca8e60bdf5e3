#pragma once

/* Connects a Unix socket to a path of any length. Returns 0 or an errno. */
int unix_socket_connect(int socket, const char *path);
