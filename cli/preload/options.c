/* Gives a runtime from the table the options that make it describe its code, before its main
 * function runs. Other programs never see them. */
#include "cli/preload/preload.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_SIZE = 4096 };

static struct {
    const struct known_runtime *runtime; /* if it is running with our options */
    bool discards_log;
} given;

/* Strings that each end with a terminator. */
struct strings {
    char *bytes;
    size_t size;
};

/* musl does not pass the arguments to a constructor. The result is empty if it cannot be read. */
static struct strings read_arguments(void)
{
    struct strings arguments = {0};
    ssize_t size = 1;
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    for (size_t capacity = FIRST_SIZE; file >= 0 && size > 0; capacity *= 2) {
        char *larger = realloc(arguments.bytes, capacity);
        arguments.bytes = larger ? larger : arguments.bytes;
        size = larger ? read(file, larger + arguments.size, capacity - arguments.size) : -1;
        arguments.size = size < 0 ? 0 : arguments.size + (size_t)size;
    }
    if (file >= 0)
        close(file);
    return arguments;
}

static size_t count_in(const char *bytes, size_t size, const char *word)
{
    size_t count = 0;
    for (const char *at = bytes;
         word && (at = memmem(at, size - (size_t)(at - bytes), word, strlen(word))); at++)
        count++;
    return count;
}

static const char *value_of(const struct known_runtime *runtime)
{
    const char *value = runtime->variable ? getenv(runtime->variable) : NULL;
    return value ? value : "";
}

/* Whether the runtime gets a word more often than our options have it. A launcher has copied the
 * variable into the arguments. */
static bool user_gave(const struct known_runtime *runtime, struct strings arguments,
                      const char *word)
{
    const char *value = runtime->launcher ? "" : value_of(runtime);
    return count_in(arguments.bytes, arguments.size, word) + count_in(value, strlen(value), word) >
           count_in(runtime->options, strlen(runtime->options), word);
}

/* Looks for the proof in the runtime's executable, which is this program or is beside it. */
static bool has_proof(const struct known_runtime *runtime, const char *launcher)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(launcher, '/') - launcher), launcher,
                   runtime->programs[0]);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return false;
    bool is_found = memmem(bytes, size, runtime->proof, strlen(runtime->proof)) != NULL;
    munmap(bytes, size);
    return is_found;
}

static bool has_options(const struct known_runtime *runtime, struct strings arguments)
{
    if (runtime->variable)
        return strstr(value_of(runtime), runtime->options) != NULL;
    size_t at = strlen(arguments.bytes) + 1;
    for (const char *wanted = runtime->options; *wanted; wanted++, at++) {
        if (at >= arguments.size || arguments.bytes[at] != (*wanted == ' ' ? '\0' : *wanted))
            return false;
    }
    return true;
}

static void add_to_variable(const struct known_runtime *runtime)
{
    char *value;
    if (asprintf(&value, "%s%s", runtime->options, value_of(runtime)) >= 0) {
        setenv(runtime->variable, value, true);
        free(value);
    }
}

/* It returns only if it fails. */
static void execute_with_options(const struct known_runtime *runtime, const char *program,
                                 struct strings arguments)
{
    char *options = strdup(runtime->options);
    char **list = calloc(arguments.size + strlen(runtime->options) + 1, sizeof *list);
    size_t count = 0;
    for (size_t at = 0; options && list && at < arguments.size;
         at += strlen(arguments.bytes + at) + 1) {
        list[count++] = arguments.bytes + at;
        for (char *rest = at == 0 ? options : NULL; rest;)
            list[count++] = strsep(&rest, " ");
    }
    if (count > 0)
        execv(program, list);
    free(list);
    free(options);
}

static void claim_files(const struct known_runtime *runtime, const char *directory)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" CLAIMS "/%d-%d", directory,
                   (int)(runtime - known_runtimes), (int)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file >= 0)
        close(file);
}

/* V8 aborts if it cannot write its perf map. The file may be another user's, from an earlier
 * process with this id. */
static bool can_write_files(const struct known_runtime *runtime)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, runtime->files[0], (int)getpid());
    if (access(path, F_OK) == 0)
        return access(path, W_OK) == 0;
    *strrchr(path, '/') = '\0';
    return access(path, W_OK | X_OK) == 0;
}

static void offer(const struct known_runtime *runtime, const char *program,
                  struct strings arguments)
{
    const char *flags = value_of(runtime);
    if (!can_write_files(runtime) || count_in(arguments.bytes, arguments.size, runtime->refusal) ||
        count_in(flags, strlen(flags), runtime->refusal) ||
        (runtime->proof && !has_proof(runtime, program)))
        return;
    if (runtime->variable)
        add_to_variable(runtime);
    else
        execute_with_options(runtime, program, arguments);
}

const struct known_runtime *options_add(const char *directory, bool is_recording)
{
    char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    program[length < 0 ? 0 : length] = '\0';
    const char *slash = strrchr(program, '/');
    const struct known_runtime *runtime = slash ? known_runtime_of(slash + 1) : NULL;
    if (!runtime)
        return NULL;
    bool is_launcher = runtime->launcher && strcmp(slash + 1, runtime->launcher) == 0;
    struct strings arguments = read_arguments();
    if (arguments.size > 0 && is_recording && (is_launcher || !runtime->launcher) &&
        !has_options(runtime, arguments))
        offer(runtime, program, arguments);
    if (arguments.size > 0 && !is_launcher && has_options(runtime, arguments)) {
        given.runtime = runtime;
        given.discards_log = runtime->log &&
                             !user_gave(runtime, arguments, runtime->log_options[0]) &&
                             !user_gave(runtime, arguments, runtime->log_options[1]);
        if (!user_gave(runtime, arguments, runtime->keep_option))
            claim_files(runtime, directory);
    }
    free(arguments.bytes);
    return given.runtime;
}

void options_remove(void)
{
    const struct known_runtime *runtime = given.runtime;
    if (!runtime || strncmp(value_of(runtime), runtime->options, strlen(runtime->options)) != 0)
        return;
    const char *theirs = value_of(runtime) + strlen(runtime->options);
    if (*theirs)
        setenv(runtime->variable, theirs, true);
    else
        unsetenv(runtime->variable);
}

bool options_discard(const char *path)
{
    return given.discards_log && path && fnmatch(given.runtime->log, path, 0) == 0;
}
