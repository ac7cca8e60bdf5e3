/* Hazards that involve the dynamic loader, the allocator, threads and file descriptors. */
#include "hazards.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <execinfo.h>
#endif

enum { DESCRIPTORS = 16, LIBRARY_COPIES = 40 };

static void walk_here(void *const *rest)
{
    (void)rest;
    errno = EDOM;
    REQUIRE(walks_are_complete(NULL) && errno == EDOM);
}

/* Walks must leave the program's file descriptors alone. The test uses unregistered code, because
 * every walk reads that through the kernel. */
void reused_descriptors(void)
{
    link_function *method = (link_function *)emit_methods(1);
    method((void *const[]){(void *)walk_here});
    for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++) {
        close(descriptor);
        REQUIRE(memfd_create("data", 0) == descriptor && pwrite(descriptor, "data", 4, 0) == 4);
    }
    method((void *const[]){(void *)walk_here});
    for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++) {
        char text[8] = "";
        REQUIRE(read(descriptor, text, sizeof text) == 4 && text[0] == 'd' && text[3] == 'a');
    }
    REQUIRE(dup(0) == DESCRIPTORS);
}

static int linger(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object;
    (void)unused;
    for (volatile size_t i = 0; i < size; i++)
        continue;
    return 0;
}

static void list_objects(void)
{
    dl_iterate_phdr(linger, NULL);
    NO_TAIL_CALL();
}

/* glibc's own backtrace and a C++ throw go through libgcc. Debian has neither for musl. */
static void use_libgcc(void)
{
#ifdef __GLIBC__
    static void (*throw_and_catch)(void);
    static int (*libc_backtrace)(void **, int);
    void *pcs[DEEPEST];
    if (!throw_and_catch) {
        *(void **)&throw_and_catch =
            dlsym(dlopen(beside_program("../bench/throws.so"), RTLD_NOW), "shapes");
        *(void **)&libc_backtrace = dlsym(dlopen("libc.so.6", RTLD_NOW), "backtrace");
    }
    REQUIRE(throw_and_catch && libc_backtrace(pcs, DEEPEST) > 2 && backtrace(pcs, DEEPEST) > 2);
    throw_and_catch();
#endif
}

void loader_lock(void)
{
    run_sampled((void (*const[])(void)){list_objects, use_libgcc, NULL});
}

static void allocate(void)
{
    void *volatile blocks[32];
    for (size_t i = 0; i < 32; i++)
        blocks[i] = malloc((size_t)16 << i % 15);
    for (size_t i = 0; i < 32; i++)
        free(blocks[i]);
}

static void nothing(void *const *rest)
{
    (void)rest;
}

/* musl never unloads a library, so only a new copy of the file makes it load anything again. */
static void *open_new_copy(const char *path)
{
    static char bytes[1 << 17];
    char copy[] = "/tmp/hazards.XXXXXX";
    int from = open(path, O_RDONLY);
    int to = mkstemp(copy);
    ssize_t size = read(from, bytes, sizeof bytes);
    REQUIRE(size > 0 && write(to, bytes, (size_t)size) == size);
    close(from);
    close(to);
    void *library = dlopen(copy, RTLD_NOW);
    unlink(copy);
    return library;
}

static void load_and_unload(void)
{
    static int turn;
    const char *path = beside_program(turn % 2 ? "plugin-200.so" : "plugin-400.so");
    void *library = turn++ < LIBRARY_COPIES ? open_new_copy(path) : dlopen(path, RTLD_NOW);
    REQUIRE(library);
    ((void (*)(link_function *))dlsym(library, "plugin"))(turn % 8 ? nothing : walk_here);
    dlclose(library);
}

void allocator_and_loader(void)
{
    run_sampled((void (*const[])(void)){allocate, load_and_unload, NULL});
}

static void *short_life(void *unused)
{
    allocate();
    return unused;
}

static void start_and_join(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, short_life, NULL) == 0 &&
            pthread_join(thread, NULL) == 0);
}

static void register_and_walk(void)
{
    register_method(emit_methods(1));
    REQUIRE(walks_are_complete(NULL));
}

static void fork_and_wait(void)
{
    run_in_child(register_and_walk);
}

void threads_libraries_and_forks(void)
{
    run_sampled((void (*const[])(void)){start_and_join, load_and_unload, fork_and_wait, NULL});
}

static void clean_up(void *has_run)
{
    *(bool *)has_run = true;
}

static void *wait_for_cancel(void *has_run)
{
    pthread_cleanup_push(clean_up, has_run);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return NULL;
}

/* On glibc, thread cancellation and backtrace both use libgcc's _Unwind_ functions. They break if
 * some of those functions come from another library. */
void cancellation(void)
{
    pthread_t thread;
    bool has_run = false;
    void *result;
    REQUIRE(dlopen(beside_program("../lib/libjitunwind-agent.so"), RTLD_NOW | RTLD_GLOBAL));
    REQUIRE(
        dlopen(beside_program("../lib/jitunwind/libunwind-generic.so"), RTLD_NOW | RTLD_GLOBAL));
    use_libgcc();
    REQUIRE(pthread_create(&thread, NULL, wait_for_cancel, &has_run) == 0);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    REQUIRE(result == PTHREAD_CANCELED && has_run);
}
