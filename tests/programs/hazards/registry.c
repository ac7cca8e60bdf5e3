/* Hazards in which the registry changes while walks are reading it. */
#define UNW_LOCAL_ONLY
#include "hazards.h"
#include "tiny_jit.h"

#include <libunwind.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { MANY_METHODS = 9000, NEIGHBOURS = 32, ENTRY_MAPPING = 4096 };

static char *heap;

static void spin(void *const *rest)
{
    (void)rest;
    for (volatile int i = 0; i < 1000; i++)
        continue;
}

static void call_first_method(void)
{
    ((link_function *)heap)((void *const[]){(void *)spin});
    NO_TAIL_CALL();
}

static void churn_neighbours(void)
{
    for (size_t i = 1; i < NEIGHBOURS; i++)
        register_method(heap + i * METHOD_SPACING);
    for (size_t i = 1; i < NEIGHBOURS; i++)
        REQUIRE(jitunwind_unregister(heap + i * METHOD_SPACING) == 0);
}

/* Walks must stay complete while methods are being registered and unregistered. The samples also
 * interrupt the thread that is doing that. */
void registration_storm(void)
{
    heap = emit_methods(NEIGHBOURS);
    register_method(heap);
    run_sampled((void (*const[])(void)){call_first_method, churn_neighbours, NULL});
}

static void walk_here(void *const *rest)
{
    (void)rest;
    REQUIRE(walks_are_complete(NULL));
}

static void walk_from_next_methods(void)
{
    static size_t next;
    for (int i = 0; i < MANY_METHODS / 100; i++, next++)
        ((link_function *)(heap + next % MANY_METHODS * METHOD_SPACING))(
            (void *const[]){(void *)walk_here});
}

void self_unwinding(void)
{
    heap = emit_methods(MANY_METHODS);
    for (size_t i = 0; i < MANY_METHODS; i++)
        register_method(heap + i * METHOD_SPACING);
    run_sampled((void (*const[])(void)){walk_from_next_methods, NULL});
}

static void describe(unw_dyn_info_t *entry, size_t index)
{
    uintptr_t start = (uintptr_t)heap + index * METHOD_SPACING;
    *entry = (unw_dyn_info_t){.start_ip = start,
                              .end_ip = start + TINY_CODE_SIZE,
                              .format = UNW_INFO_FORMAT_DYNAMIC,
                              .u.pi.handler = index};
    _U_dyn_register(entry);
}

static void register_cancel_and_unmap(void)
{
    unw_dyn_info_t *entry =
        mmap(NULL, ENTRY_MAPPING, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    describe(entry, 1);
    sched_yield();
    _U_dyn_cancel(entry);
    munmap(entry, ENTRY_MAPPING);
}

static void look_both_up(void)
{
    for (size_t index = 0; index < 2; index++) {
        unw_proc_info_t found = {.handler = index};
        int result = unw_get_proc_info_by_ip(
            unw_local_addr_space, (uintptr_t)heap + index * METHOD_SPACING, &found, NULL);
        REQUIRE((result == 0 || index == 1) && found.handler == index);
    }
}

void cancel_and_free(void)
{
    static unw_dyn_info_t lasting;
    heap = emit_methods(2);
    describe(&lasting, 0);
    REQUIRE(walks_are_complete(NULL));
    run_sampled(
        (void (*const[])(void)){call_first_method, register_cancel_and_unmap, look_both_up, NULL});
}
