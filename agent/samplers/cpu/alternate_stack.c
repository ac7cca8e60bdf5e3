#include "agent/samplers/cpu/alternate_stack.h"

#include "base/process.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
    GUARD_SIZE = 64 << 10,    /* the largest page */
    MAPPING_SIZE = 192 << 10, /* the application's handlers may come to use the stack too */
    ROOM_FOR_A_WALK = 2560,
};

/* This record lies at the top of its mapping, above the stack. */
struct provided_stack {
    struct provided_stack *next;
    pid_t thread;
};

static void remember(struct provided_stack *_Atomic *all, struct provided_stack *stack)
{
    stack->next = *all;
    while (!atomic_compare_exchange_weak(all, &stack->next, stack))
        continue;
}

/* Both C libraries' mmap and mprotect are plain system calls. */
void alternate_stack_provide(struct provided_stack *_Atomic *all, ucontext_t *context)
{
    if (context->uc_stack.ss_size > 0)
        return;
    char *mapping =
        mmap(NULL, MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return;
    char *low = mapping + GUARD_SIZE;
    if (mprotect(low, MAPPING_SIZE - GUARD_SIZE, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, MAPPING_SIZE);
        return;
    }
    struct provided_stack *stack = (struct provided_stack *)(void *)(mapping + MAPPING_SIZE) - 1;
    stack->thread = current_thread_id();
    remember(all, stack);
    /* Returning from the handler installs the context's stack. gVisor does that only if one is set.
     */
    context->uc_stack = (stack_t){.ss_sp = low, .ss_size = (size_t)((char *)stack - low)};
    sigaltstack(&context->uc_stack, NULL);
}

bool alternate_stack_has_room(const ucontext_t *context)
{
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;
    return left >= ROOM_FOR_A_WALK;
}

void alternate_stack_sweep(struct provided_stack *_Atomic *all)
{
    for (struct provided_stack *stack = atomic_exchange(all, NULL), *next; stack; stack = next) {
        next = stack->next;
        if (thread_exists(stack->thread))
            remember(all, stack);
        else
            munmap((char *)(stack + 1) - MAPPING_SIZE, MAPPING_SIZE);
    }
}
