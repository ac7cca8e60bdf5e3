#include "cli/collect/clean_up.h"

#include "base/clock.h"
#include "cli/collect/preloading.h"
#include "cli/dotnet/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A runtime's helper processes end just after it does. */
#define WAIT_FOR_STRAGGLERS (200 * MILLISECOND)
#define BETWEEN_REAPINGS (2 * MILLISECOND)
#define BETWEEN_LOOKS (500 * MILLISECOND)

/* One search can miss a process that is forking or executing. */
enum { SEARCHES_TO_BE_SURE = 2 };
enum { DEEPEST_DIRECTORY = 8, DECIMAL = 10 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    (void)remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, DEEPEST_DIRECTORY, FTW_DEPTH | FTW_PHYS);
}

void clean_up_agent(const char *directory)
{
    DIR *entries = opendir(directory);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        struct text path = {0};
        text_format(&path, "%s/%s", directory, entry->d_name);
        if (*entry->d_name != '.' && !preloading_needs(entry->d_name) && !path.failed)
            remove_tree(path.bytes);
        text_free(&path);
    }
    if (entries)
        closedir(entries);
}

static void remove_all(const char *directory)
{
    preloading_remove_files(directory, true);
    remove_tree(directory);
}

static void sleep_for(int64_t nanoseconds)
{
    const struct timespec time = timespec_of(nanoseconds);
    nanosleep(&time, NULL);
}

/* This process adopts orphans, so it has a child for as long as it has any descendant. */
static bool has_descendants(void)
{
    int64_t deadline = now(CLOCK_MONOTONIC) + WAIT_FOR_STRAGGLERS;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (now(CLOCK_MONOTONIC) >= deadline)
            return true;
        if (!ended)
            sleep_for(BETWEEN_REAPINGS);
    }
    return false;
}

static bool file_mentions(pid_t pid, const char *name, const char *directory)
{
    struct text content = {0};
    bool is_found = proc_read(pid, name, &content) == 0 &&
                    memmem(text_string(&content), content.length, directory, strlen(directory));
    text_free(&content);
    return is_found;
}

/* A static program has only the variable, and a server may have overwritten that with its title. */
static bool uses(pid_t pid, const char *directory)
{
    return file_mentions(pid, "environ", directory) || file_mentions(pid, "maps", directory);
}

/* Returns 0 if there is none. */
static pid_t find_user(const char *directory)
{
    pid_t found = 0;
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && !found && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, DECIMAL);
        found = pid > 0 && uses(pid, directory) ? pid : 0;
    }
    if (proc)
        closedir(proc);
    return found;
}

/* It holds nothing of the caller's: no terminal, directory or pipe. */
static void detach(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    DIR *files = chdir("/") == 0 ? opendir("/proc/self/fd") : NULL;
    for (const struct dirent *entry; files && (entry = readdir(files));) {
        int file = (int)strtol(entry->d_name, NULL, DECIMAL);
        if (*entry->d_name != '.' && file != dirfd(files))
            close(file);
    }
    if (files)
        closedir(files);
}

static void wait_for_users(const char *directory)
{
    pid_t user = 0;
    for (int misses = 0; misses < SEARCHES_TO_BE_SURE && access(directory, F_OK) == 0;) {
        sleep_for(BETWEEN_LOOKS);
        user = user && uses(user, directory) ? user : find_user(directory);
        misses = user ? 0 : misses + 1;
        preloading_remove_files(directory, false);
    }
}

void clean_up_all(const char *directory)
{
    if (!*directory)
        return;
    clean_up_agent(directory);
    bool is_in_use = rmdir(directory) != 0 && errno == ENOTEMPTY && has_descendants();
    preloading_remove_files(directory, false);
    pid_t waiter = is_in_use ? fork() : -1;
    if (waiter == 0) {
        detach();
        wait_for_users(directory);
    }
    if (waiter <= 0)
        remove_all(directory);
    if (waiter == 0)
        _exit(EXIT_SUCCESS);
}
