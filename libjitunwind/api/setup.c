#include "api/setup.h"

#include "analysis/decoder.h"
#include "api/register.h"
#include "host.h"
#include "libc.h"
#include "os/process.h"
#include "os/scratch.h"
#include "os/stack.h"
#include "registry/module.h"
#include "registry/readers.h"
#include "walk/cache.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

static void find_loader_debug(const Elf64_Dyn *dynamic)
{
    for (; dynamic->d_tag != DT_NULL && !process.loader_debug; dynamic++) {
        if (dynamic->d_tag == DT_DEBUG)
            process.loader_debug = memory_at(dynamic->d_un.d_ptr);
    }
}

struct scan {
    unsigned index;
    unsigned last_permanent;
    bool has_overflowed;
};

/* Finds the last object that cannot be unloaded. Objects are listed in the order of loading. The
 * loader and the vDSO were there before any dlopen, and so was everything before them. */
static int find_loader(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct scan *scan = argument;
    (void)size;
    if (!LIBC_UNLOADS_LIBRARIES || object->dlpi_addr == getauxval(AT_SYSINFO_EHDR) ||
        (object->dlpi_addr && object->dlpi_addr == getauxval(AT_BASE)))
        scan->last_permanent = scan->index;
    scan->index++;
    return 0;
}

static int add_permanent_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct scan *scan = argument;
    uint64_t headers = (uintptr_t)object->dlpi_phdr;
    struct reader memory = reader_over_process(NULL, &BUDGET_UNLIMITED);
    (void)size;
    reader_trust(&memory, headers, object->dlpi_phnum * sizeof(Elf64_Phdr));
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        uint64_t start = object->dlpi_addr + header->p_vaddr;
        struct elf_module module;
        if (header->p_type == PT_DYNAMIC && scan->index == 0)
            find_loader_debug(memory_at(start));
        if (header->p_type == PT_LOAD && (header->p_flags & PF_R) &&
            module_parse(&memory, object->dlpi_addr, headers, object->dlpi_phnum, start, &module) &&
            (scan->index <= scan->last_permanent ||
             range_holds(module.code, (uintptr_t)setup_process))) {
            module_locate_frames(&module, &BUDGET_UNLIMITED);
            scan->has_overflowed |= !module_add_permanent(&module);
        }
    }
    scan->index++;
    return 0;
}

/* Returns whether this thread runs on the process's first stack. The thread id is not enough: the
 * library may be loaded in a child that another thread forked, whose only thread has the process id
 * but another stack. pthread_getattr_np is slow for a true first thread. So it is called only if
 * this frame lies below the thread's control block, as it does on every other thread. */
static bool is_on_first_stack(void)
{
    /* There are two because glibc's is larger than musl's on ARM64, and a user may load the build
     * for musl into a process that has glibc. */
    pthread_attr_t attributes[2];
    void *low;
    size_t size;
    bool is_first = stack_thread_has_process_id();
    if (is_first && (uintptr_t)attributes < host_thread_pointer() &&
        pthread_getattr_np(pthread_self(), attributes) == 0) {
        /* Any other thread's stack reaches up to its control block, with no part of the first stack
         * in between. */
        if (pthread_attr_getstack(attributes, &low, &size) == 0)
            is_first = process.stack_top - (uintptr_t)low < host_thread_pointer() - (uintptr_t)low;
        pthread_attr_destroy(attributes);
    }
    return is_first;
}

static void before_fork(void)
{
    stack_note_thread(stack_thread_has_process_id());
    register_lock();
}

static void after_fork_in_child(void)
{
    scratch_reset();
    readers_reset();
    register_unlock();
}

void setup_copy(void)
{
    process.vector_length = host_vector_length();
    decoder_start();
}

void setup_process(void)
{
    int saved_errno = errno;
    cache_start();
    process.entry = getauxval(AT_ENTRY);
    process.stack_top = getauxval(AT_RANDOM);
    process.program_name = (uintptr_t)program_invocation_name;
    process.address_mask = host_address_mask();
    if (LIBC_HAS_FIND_OBJECT) {
        *(void **)&process.find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
        if (!process.find_object)
            (void)dlerror();
    }
    struct scan scan = {0};
    dl_iterate_phdr(find_loader, &scan);
    scan.index = 0;
    dl_iterate_phdr(add_permanent_object, &scan);
    if (process.loader_debug && !scan.has_overflowed) {
        const struct link_map *link = process.loader_debug->r_map;
        for (unsigned i = 0; link && i < scan.last_permanent; i++)
            link = link->l_next;
        process.last_permanent_link = link;
    }

    libc_start();
    scratch_start();
    stack_note_thread(is_on_first_stack());
    pthread_atfork(before_fork, register_unlock, after_fork_in_child);
    errno = saved_errno;
}

bool setup_keep_loaded(const void *address)
{
    Dl_info library;
    bool is_kept = dladdr(address, &library) && library.dli_fname &&
                   dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    if (!is_kept)
        (void)dlerror();
    return is_kept;
}

int setup_pin_library(const void *address)
{
    struct elf_module module;
    bool is_kept = setup_keep_loaded(address);
    struct reader memory = reader_over_process(NULL, &BUDGET_UNLIMITED);
    register_lock();
    bool is_found = module_find(&memory, (uintptr_t)address, &module);
    if (is_found && is_kept && !module.is_permanent) {
        module_locate_frames(&module, &BUDGET_UNLIMITED);
        module_add_permanent(&module);
    }
    register_unlock();
    return is_found && (is_kept || module.is_permanent) ? 0 : -ENOENT;
}
