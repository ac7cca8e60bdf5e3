/* Keeps one registry in each process, however many copies of the library it holds. Every copy sends
 * its calls through the function table of the first copy of its own version that was loaded. The
 * table is private, and may change between versions.
 *
 * Queries about unregistered code are not in the table. They share no state, and may be about
 * another architecture, which the agent's copy cannot decode. */
#pragma once

#include "walk/single.h"
#include "walk/walk.h"

struct instance {
    int (*register_method)(const struct jitunwind_method *method);
    int (*register_table)(const struct jitunwind_table *table);
    int (*unregister)(const void *code);
    int (*set_repair_hook)(jitunwind_repair_hook *hook, void *argument);
    int (*lookup)(const void *address, struct jitunwind_code *code, char *name, size_t name_size);
    int (*find_function)(const void *address, uint64_t *start);
    bool (*find_object)(uint64_t address, struct loaded_object *object);
    int (*backtrace)(const struct start *start, void **pcs, int max);
    int (*capture)(const struct jitunwind_walk_options *options, struct jitunwind_stack *stack,
                   struct start *caller);
    int (*walk)(const struct jitunwind_walk_options *options, struct start *caller);
    int (*single_step)(struct single_step *frame, uint64_t *vectors);
    int (*quick_step)(struct quick_step *frame);
    int (*get_stats)(struct jitunwind_stats *stats);
    int (*pin_library)(const void *address);
};

/* The table that this copy calls. It is NULL until this copy's constructor has run. Other copies
 * find it through an ELF note. */
extern _Atomic(const struct instance *) active_instance __attribute__((visibility("hidden")));

static inline const struct instance *instance_get(void)
{
    /* Acquire: the instance was set up before it was published. */
    return atomic_load_explicit(&active_instance, memory_order_acquire);
}

/* Returns the instance, and sets it up first if another constructor calls before ours has run. Not
 * signal-safe. */
const struct instance *instance_start(void);

/* Keeps the object that holds this copy from being unloaded. Not signal-safe. */
void instance_pin(void);
