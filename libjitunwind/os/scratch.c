#include "os/scratch.h"

#include "host.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* An area holds a guard region, the stack and then the data. It is aligned to its size, so
 * scratch_data can find it from the stack pointer. */
enum {
    AREA_SIZE = 512 * 1024,
    GUARD_SIZE = 64 * 1024, /* the largest page size */
    MAX_AREAS = 1024,
};

static struct area {
    atomic_bool is_taken;
    uint64_t start; /* 0 until it is mapped; only the area's holder uses this */
} areas[MAX_AREAS];

void call_on_stack(void *argument, void (*function)(void *), void *stack_top);

static uint64_t change_signal_mask(int how, uint64_t mask)
{
    uint64_t previous = 0;
    const uint64_t arguments[6] = {(uint64_t)how, (uintptr_t)&mask, (uintptr_t)&previous,
                                   sizeof mask};
    host_syscall(SYS_rt_sigprocmask, arguments);
    return previous;
}

/* Makes the system calls directly, which takes none of the process's locks. A page costs memory
 * only once it is used. */
static bool map_area(struct area *area)
{
    const uint64_t size = (uint64_t)2 * AREA_SIZE;
    long mapping = host_syscall(
        SYS_mmap, (const uint64_t[6]){0, size, PROT_NONE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, (uint64_t)-1});
    if (mapping < 0)
        return false;
    uint64_t start = (uint64_t)mapping + -(uint64_t)mapping % AREA_SIZE;
    if (host_syscall(SYS_mprotect, (const uint64_t[6]){start + GUARD_SIZE, AREA_SIZE - GUARD_SIZE,
                                                       PROT_READ | PROT_WRITE}) == 0)
        area->start = start;
    else
        host_syscall(SYS_munmap, (const uint64_t[6]){(uint64_t)mapping, size});
    return area->start != 0;
}

static struct area *take_area(void)
{
    for (struct area *area = areas; area < areas + MAX_AREAS; area++) {
        /* Acquire: pairs with release_area, so the area is as its last holder left it. */
        if (!atomic_load_explicit(&area->is_taken, memory_order_relaxed) &&
            !atomic_exchange_explicit(&area->is_taken, true, memory_order_acquire))
            return area;
    }
    return NULL;
}

static void release_area(struct area *area)
{
    atomic_store_explicit(&area->is_taken, false, memory_order_release);
}

void scratch_start(void)
{
    map_area(areas);
}

void scratch_reset(void)
{
    for (struct area *area = areas; area < areas + MAX_AREAS; area++) {
        /* The holder may have been part-way through changing the data, so the area gets a new
         * mapping. */
        if (atomic_load_explicit(&area->is_taken, memory_order_relaxed)) {
            area->start = 0;
            release_area(area);
        }
    }
}

bool scratch_run(void (*function)(void *), void *argument)
{
    /* The program's signal handlers must not run on our stack, nor longjmp out of it, so signals
     * are blocked. Synchronous signals stay unblocked, because the kernel kills a process that
     * raises one while it is blocked. */
    const uint64_t synchronous =
        SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP);
    uint64_t previous = change_signal_mask(SIG_BLOCK, ~synchronous);
    struct area *area = take_area();
    bool has_stack = area && (area->start || map_area(area));
    if (has_stack)
        call_on_stack(argument, function, (void *)(area->start + AREA_SIZE - SCRATCH_DATA_SIZE));
    if (area)
        release_area(area);
    change_signal_mask(SIG_SETMASK, previous);
    return has_stack;
}

void *scratch_data(void)
{
    uintptr_t area = (uintptr_t)__builtin_frame_address(0) & -(uintptr_t)AREA_SIZE;
    return (void *)(area + AREA_SIZE - SCRATCH_DATA_SIZE);
}
