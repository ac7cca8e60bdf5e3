/* Helpers that the hazards share. A hazard is a test that recreates a situation which has broken
 * other unwinders. */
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

/* Returns the path of a file in the program's directory. The result is valid until this thread's
 * next call. */
const char *beside_program(const char *name);

/* Walks with each of the library's and libunwind's calls, from a context or, if that is NULL, from
 * here. Returns whether the walks agree and are complete. */
bool walks_are_complete(void *context);

/* Runs each function repeatedly on its own thread, until enough samples have been taken. The list
 * ends with NULL. Prints the number of samples, and how many were incomplete. */
void run_sampled(void (*const *bodies)(void));

/* Forks, and requires that the function returns in the child. */
void run_in_child(void (*body)(void));

/* emit_methods returns writable, executable memory that holds `count` unregistered methods from
 * tiny_jit.h, METHOD_SPACING bytes apart. */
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
void frame_pointers(void);
void roots_and_accepted_addresses(void);
void second_stack(void);
void names_of_any_address(void);
void followed_file(void);
