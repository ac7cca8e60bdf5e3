#include "os/scratch.h"

#include "host.h"

#include <sys/syscall.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

uint8_t *scratch_areas;

void call_on_stack(void *argument, void (*function)(void *), void *stack_top);

static uint64_t change_signal_mask(int how, uint64_t mask)
{
    uint64_t previous = 0;
    const uint64_t arguments[6] = {(uint64_t)how, (uintptr_t)&mask, (uintptr_t)&previous,
                                   sizeof mask};
    host_syscall(SYS_rt_sigprocmask, arguments);
    return previous;
}

bool scratch_run(void (*function)(void *), void *argument)
{
    /* The host's handlers must not find themselves on a stack of ours, nor jump out of it.
     * Blocking a synchronous signal would turn it into a kill, so those are left. */
    const uint64_t synchronous =
        SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP);
    if (!scratch_areas)
        return false;
    uint64_t previous = change_signal_mask(SIG_BLOCK, ~synchronous);
    int slot = readers_enter();
    if (slot >= 0) {
        uint8_t *area_end = scratch_areas + (size_t)(slot + 1) * SCRATCH_AREA_SIZE;
        call_on_stack(argument, function, area_end - SCRATCH_DATA_SIZE);
        readers_leave(slot);
    }
    change_signal_mask(SIG_SETMASK, previous);
    return slot >= 0;
}

void *scratch_data(void)
{
    uintptr_t area = (uintptr_t)__builtin_frame_address(0) & -(uintptr_t)SCRATCH_AREA_SIZE;
    return (void *)(area + SCRATCH_AREA_SIZE - SCRATCH_DATA_SIZE);
}
