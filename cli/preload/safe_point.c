/* Tells whether a signal handler may start a thread, in a process that has only one.
 *
 * pthread_create is not signal-safe, because it enters the C library, the loader and the allocator.
 * But wherever the program's own code runs, it could have made that call itself, unless that code
 * is a signal handler too. So the handler may make it there. */
#include "cli/preload/preload.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>

enum { LEAF_SIZE = 2048, TICKS_WITH_SIGNALS_BLOCKED = 4 };
enum part { PART_LIBC, PART_LOADER, PART_ALLOCATOR, PART_VDSO, PART_PROGRAM, PART_COUNT };

static struct {
    /* Before the search, `start` is any address in that object. */
    struct range {
        uintptr_t start;
        uintptr_t size;
    } parts[PART_COUNT];
    unsigned ticks_with_signals_blocked;
} places;

static bool holds(struct range range, uintptr_t address)
{
    return address - range.start < range.size;
}

static int note_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    (void)size;
    (void)argument;
    for (const Elf64_Phdr *header = object->dlpi_phdr;
         header < object->dlpi_phdr + object->dlpi_phnum; header++) {
        if (header->p_type == PT_LOAD) { /* they are in ascending order */
            low = high ? low : header->p_vaddr;
            high = header->p_vaddr + header->p_memsz;
        }
    }
    const struct range range = {object->dlpi_addr + low, high ? high - low : 0};
    for (struct range *part = places.parts; part < places.parts + PART_COUNT; part++) {
        if (holds(range, part->start))
            *part = range;
    }
    return 0;
}

bool safe_points_find(void)
{
    struct range *parts = places.parts;
    parts[PART_LIBC].start = (uintptr_t)dlsym(RTLD_NEXT, "__libc_start_main");
    parts[PART_LOADER].start = getauxval(AT_BASE);
    parts[PART_ALLOCATOR].start = (uintptr_t)calloc;
    parts[PART_PROGRAM].start = getauxval(AT_ENTRY);
    /* Other allocators read the clock. */
    parts[PART_VDSO].start = getauxval(AT_SYSINFO_EHDR);
    dl_iterate_phdr(note_object, NULL);
    if (parts[PART_ALLOCATOR].start == parts[PART_LIBC].start)
        parts[PART_VDSO].size = 0;
    /* An allocator that is part of the program cannot be told from the rest, and may not even be
     * thread-safe. */
    return parts[PART_LIBC].size && parts[PART_ALLOCATOR].start != parts[PART_PROGRAM].start;
}

/* A program may spend nearly all its time in these functions, which use no state of the library's
 * and have no frame. */
static bool is_in_leaf(uintptr_t pc)
{
    const uintptr_t leaves[] = {(uintptr_t)memcpy, (uintptr_t)memmove, (uintptr_t)memset,
                                (uintptr_t)memcmp, (uintptr_t)memchr,  (uintptr_t)strlen,
                                (uintptr_t)read,   (uintptr_t)write};
    for (size_t i = 0; i < sizeof leaves / sizeof *leaves; i++) {
        if (holds((struct range){leaves[i], LEAF_SIZE}, pc))
            return true;
    }
    return false;
}

static bool is_in_program(const mcontext_t *registers)
{
#ifdef __aarch64__
    uintptr_t pc = registers->pc;
    const uintptr_t *return_address = (const uintptr_t *)&registers->regs[30];
#else
    uintptr_t pc = (uintptr_t)registers->gregs[REG_RIP];
    const uintptr_t *return_address = (const uintptr_t *)registers->gregs[REG_RSP];
#endif
    for (enum part part = 0; part < PART_PROGRAM; part++) {
        if (holds(places.parts[part], pc))
            return is_in_leaf(pc) && holds(places.parts[PART_PROGRAM], *return_address);
    }
    return true;
}

/* A handler runs with its signal blocked, and is brief. Some programs block signals throughout. */
bool is_safe_point(const ucontext_t *context)
{
    uint64_t blocked; /* the kernel fills in only the start of a sigset_t */
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    places.ticks_with_signals_blocked = blocked ? places.ticks_with_signals_blocked + 1 : 0;
    return (!blocked || places.ticks_with_signals_blocked >= TICKS_WITH_SIGNALS_BLOCKED) &&
           is_in_program(&context->uc_mcontext);
}
