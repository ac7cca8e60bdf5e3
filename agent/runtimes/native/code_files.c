#include "agent/runtimes/native/code_files.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/unix_socket.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A file's time comes from a clock that lags by up to a tick. */
#define FILE_TIME_LAG (20 * MILLISECOND)
/* A map that is written on request is renewed this often, since addresses are reused. */
#define BETWEEN_REQUESTS SECOND
#define BETWEEN_URGENT_REQUESTS (5 * MILLISECOND)
/* Requests may take one part in REQUEST_SHARE of the time, and may run this far ahead of that. */
#define REQUEST_CREDIT (5 * SECOND)

enum { REQUEST_SHARE = 20, LONGEST_PATH = 128, REPLY_PIECE = 256 };

/* An older file was left by an earlier process that had the same id. */
static void open_if_new(const struct code_files *files, enum jitunwind_file_format format,
                        const char *path, struct jitunwind_file **file)
{
    struct stat status;
    if (!*file && stat(path, &status) == 0 &&
        status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec >=
            files->link->started_at - FILE_TIME_LAG)
        (void)jitunwind_file_open(format, path, file);
}

/* The jitdump comes first, because it may have unwind information for the same code. */
static void read_files(struct code_files *files)
{
    char path[LONGEST_PATH];
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    open_if_new(files, JITUNWIND_FILE_PERF_MAP, path, &files->perf_map);
    files->has_changed |= files->jitdump && jitunwind_file_read(files->jitdump) > 0;
    files->has_changed |= files->perf_map && jitunwind_file_read(files->perf_map) > 0;
}

static bool is_own_socket(int socket)
{
    struct ucred peer = {0};
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == getpid();
}

/* Returns whether the runtime has answered. */
static bool send_request(const struct map_request *request)
{
    const struct timeval patience = {.tv_sec = 1};
    char path[LONGEST_PATH];
    char reply[REPLY_PIECE];
    ssize_t size = -1;
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return false;
    (void)snprintf(path, sizeof path, request->socket, (int)getpid());
    (void)setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    (void)setsockopt(opened, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (unix_socket_connect(opened, path) == 0 && is_own_socket(opened) &&
        send(opened, request->bytes, request->size, MSG_NOSIGNAL) == (ssize_t)request->size) {
        while ((size = recv(opened, reply, sizeof reply, 0)) > 0)
            continue;
    }
    close(opened);
    return size == 0;
}

/* A runtime that is exiting may never answer. */
static void request_map(struct code_files *files)
{
    int64_t start = now(CLOCK_MONOTONIC);
    int64_t paid_at = files->requests_paid_at > start ? files->requests_paid_at : start;
    if (!files->link->request.socket || files->link->should_stop ||
        paid_at - start > REQUEST_CREDIT)
        return;
    if (send_request(&files->link->request)) { /* it has written the whole file anew */
        jitunwind_file_close(files->perf_map);
        files->perf_map = NULL;
        read_files(files);
    }
    files->last_request = now(CLOCK_MONOTONIC);
    files->requests_paid_at = paid_at + REQUEST_SHARE * (files->last_request - start);
}

bool code_files_read(struct code_files *files)
{
    int64_t time = now(CLOCK_MONOTONIC);
    if (time - files->last_request >= BETWEEN_REQUESTS && time >= files->requests_paid_at)
        request_map(files);
    read_files(files);
    bool has_changed = files->has_changed;
    files->has_changed = false;
    return has_changed;
}

void code_files_search(struct code_files *files)
{
    files->has_changed |= mappings_update(&files->mappings);
    open_if_new(files, JITUNWIND_FILE_JITDUMP, text_string(&files->mappings.jitdump),
                &files->jitdump);
    if (now(CLOCK_MONOTONIC) - files->last_request >= BETWEEN_URGENT_REQUESTS)
        request_map(files);
    read_files(files);
}

void code_files_close(struct code_files *files)
{
    mappings_free(&files->mappings);
    jitunwind_file_close(files->jitdump);
    jitunwind_file_close(files->perf_map);
}
