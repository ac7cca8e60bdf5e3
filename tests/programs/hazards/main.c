/* Usage: hazards NAME
 * Runs one hazard, and prints "survived" if it passes. It uses no test framework, so that it also
 * runs on musl. */
#include "hazards.h"
#include "tiny_jit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HAZARD(name)                                                                               \
    {                                                                                              \
#name, name                                                                                \
    }

static const char *program;

_Noreturn void fail(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: %s is false\n", file, line, condition);
    _Exit(EXIT_FAILURE);
}

const char *beside_program(const char *name)
{
    static _Thread_local char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(program, '/') - program), program,
                   name);
    return path;
}

char *emit_methods(size_t count)
{
    char *heap = mmap(NULL, count * METHOD_SPACING, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(heap != MAP_FAILED);
    for (size_t i = 0; i < count; i++)
        tiny_emit(heap + i * METHOD_SPACING, 2);
    __builtin___clear_cache(heap, heap + count * METHOD_SPACING);
    return heap;
}

void register_method(const char *code)
{
    struct tiny_info info;
    const struct jitunwind_method method = tiny_describe(code, 2, &info);
    REQUIRE(jitunwind_register(&method) == 0);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } hazards[] = {HAZARD(registration_storm),
                   HAZARD(self_unwinding),
                   HAZARD(frame_pointers),
                   HAZARD(roots_and_accepted_addresses),
                   HAZARD(second_stack),
                   HAZARD(names_of_any_address),
                   HAZARD(followed_file),
                   HAZARD(cancel_and_free),
                   HAZARD(reused_descriptors),
                   HAZARD(loader_lock),
                   HAZARD(allocator_and_loader),
                   HAZARD(threads_libraries_and_forks),
                   HAZARD(fork_in_first_walk),
                   HAZARD(fork_in_registration),
                   HAZARD(cancellation),
                   HAZARD(guard_pages),
                   HAZARD(fibers),
                   HAZARD(stack_budget),
                   HAZARD(bounded_walks),
                   HAZARD(deep_cold_stack),
                   HAZARD(unregistered_code),
                   HAZARD(libraries_with_no_build_id),
                   HAZARD(fork_from_new_thread),
                   HAZARD(flood_of_cold_code),
                   HAZARD(crowd_in_cold_code)};
    program = arguments[0];
    for (size_t i = 0; count == 2 && i < sizeof hazards / sizeof *hazards; i++) {
        if (strcmp(arguments[1], hazards[i].name) == 0) {
            hazards[i].run();
            puts("survived");
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
