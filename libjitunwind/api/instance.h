/* One registry for each process. Every copy of the library sends its calls through the table of
 * the copy that was loaded first, so this struct and those that it takes can only grow. */
#pragma once

#include "walk/single.h"
#include "walk/walk.h"

struct instance {
    size_t struct_size;
    const char *version;
    int (*register_method)(const struct jitunwind_method *method);
    int (*register_table)(const struct jitunwind_table *table);
    int (*unregister)(const void *code);
    int (*set_repair_hook)(jitunwind_repair_hook *hook, void *argument);
    int (*lookup)(const void *address, struct jitunwind_code *code, char *name, size_t name_size);
    int (*backtrace)(const struct start *start, int skip, void **pcs, int max);
    int (*walk)(const struct jitunwind_walk_options *options, const struct start *caller);
    int (*single_step)(struct single_step *frame);
    int (*rule_at)(const struct jitunwind_rule_query *query, struct jitunwind_rule *rule);
    int (*get_stats)(struct jitunwind_stats *stats);
    /* An older copy may lack those below. */
    int (*quick_step)(struct quick_step *frame);
    int (*step_with_vectors)(struct single_step *frame, uint64_t *vectors);
    bool (*find_object)(uint64_t address, struct loaded_object *object);
    int (*pin_library)(const void *address);
};

#define INSTANCE_HAS(instance, call)                                                               \
    ((instance) && (instance)->struct_size > offsetof(struct instance, call))

/* NULL until this copy's constructor has run. Other copies find it through an ELF note. */
extern _Atomic(const struct instance *) serving_instance __attribute__((visibility("hidden")));

static inline const struct instance *instance_get(void)
{
    /* Acquire: the instance was set up before it was published. */
    return atomic_load_explicit(&serving_instance, memory_order_acquire);
}

/* For calls that another constructor may make before ours. Not signal-safe. */
const struct instance *instance_start(void);

/* Keeps the object that holds this copy from being unloaded. Not signal-safe. */
void instance_pin(void);
