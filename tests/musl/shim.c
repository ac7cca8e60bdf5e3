/* For tests only: what Debian's libstdc++ and libgcc, and the glibc build of CoreCLR, miss on musl.
 * Alpine has no need of it. */
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names

EXPORT char __libc_single_threaded;
EXPORT unsigned __cpu_model[4];

EXPORT int __cpu_indicator_init(void)
{
    return 0;
}

EXPORT unsigned long __getauxval(unsigned long type)
{
    return getauxval(type);
}

EXPORT cpu_set_t *__sched_cpualloc(size_t count)
{
    return calloc(count / CPU_SETSIZE + 1, sizeof(cpu_set_t));
}

EXPORT void __sched_cpufree(cpu_set_t *set)
{
    free(set);
}

EXPORT size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time,
                           locale_t locale)
{
    return strftime_l(text, size, format, time, locale);
}

EXPORT uint32_t arc4random(void)
{
    return (uint32_t)random();
}

#ifdef __aarch64__
/* musl 1.2.3's vfork copies memory here, with any lock that another thread holds, so Process.Start
 * can hang beside fork. This is clone(CLONE_VM | CLONE_VFORK | SIGCHLD), and sets no errno. */
__asm__(".text; .globl vfork; .type vfork, %function; vfork: .cfi_startproc;"
        "mov x0, 0x4111; mov x1, 0; mov x8, 220; svc 0;"
        "cmp x0, 0; csinv w0, w0, wzr, ge; ret; .cfi_endproc; .size vfork, . - vfork");
#endif

struct destructor {
    struct destructor *next;
    void (*function)(void *);
    void *object;
};

static pthread_key_t destructors;

static void run_destructors(void *list)
{
    for (struct destructor *one = list, *next; one; one = next) {
        next = one->next;
        one->function(one->object);
        free(one);
    }
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&destructors, run_destructors);
}

EXPORT int __cxa_thread_atexit_impl(void (*function)(void *), void *object, void *library)
{
    struct destructor *one = malloc(sizeof *one);
    (void)library;
    if (!one)
        return -1;
    *one = (struct destructor){pthread_getspecific(destructors), function, object};
    return pthread_setspecific(destructors, one);
}

struct found_object {
    uint64_t flags;
    uintptr_t start; /* the address that is wanted, until it is found */
    uintptr_t end;
    void *link_map;
    uintptr_t eh_frame;
};

static int examine(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct found_object *found = argument;
    int holds = 0;
    (void)size;
    for (const Elf64_Phdr *header = object->dlpi_phdr;
         header < object->dlpi_phdr + object->dlpi_phnum; header++) {
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        holds |= header->p_type == PT_LOAD && found->start - start < header->p_memsz;
        if (header->p_type == PT_GNU_EH_FRAME)
            found->eh_frame = start;
    }
    return holds;
}

/* It takes the loader's lock, unlike glibc's. */
EXPORT int find_object(void *address, struct found_object *found) __asm__("_dl_find_object");
int find_object(void *address, struct found_object *found)
{
    *found = (struct found_object){.start = (uintptr_t)address};
    return dl_iterate_phdr(examine, found) ? 0 : -1;
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
