/* What the hazards share. Each one misbehaves in a way that has broken other unwinders. */
#pragma once

#include <jitunwind.h>
#include <pthread.h>
#include <stdbool.h>

#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

enum { DEEPEST = 128 };

typedef void link_function(void *const *rest);

_Noreturn void fail(const char *condition, const char *file, int line);

/* A file beside the program. The result lasts until this thread's next call. */
const char *beside_program(const char *name);

/* Walks from a context, or from here, in every way. Returns whether they agree and are complete. */
bool walks_are_complete(void *context);

/* Runs each function over and over, on a thread of its own, until enough samples have been taken.
 * The list ends with NULL. Prints what became of the samples. */
void run_sampled(void (*const *bodies)(void));

/* Forks, and requires that the function returns in the child. */
void run_in_child(void (*body)(void));

/* Writable, executable memory, with `count` unregistered methods of tiny_jit.h. */
enum { METHOD_SPACING = 64 };
char *emit_methods(size_t count);
void register_method(const char *code);

void registration_storm(void);
void self_unwinding(void);
void cancel_and_free(void);
void reused_descriptors(void);
void loader_lock(void);
void allocator_and_loader(void);
void threads_libraries_and_forks(void);
void fork_in_first_walk(void);
void fork_in_registration(void);
void cancellation(void);
void guard_pages(void);
void fibers(void);
void stack_budget(void);
void bounded_walks(void);
void deep_cold_stack(void);
void unregistered_code(void);
void libraries_with_no_build_id(void);
void fork_from_new_thread(void);
void flood_of_cold_code(void);
void crowd_in_cold_code(void);
