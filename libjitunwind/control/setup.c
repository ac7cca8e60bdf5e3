#include "control/setup.h"

#include "analysis/decoder.h"
#include "control/register.h"
#include "host.h"
#include "libc.h"
#include "modules/module.h"
#include "os/process.h"
#include "os/scratch.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Address space only: a page costs memory once a cache miss has used it. */
static void map_scratch_areas(void)
{
    const size_t size = (size_t)(READER_SLOTS + 1) * SCRATCH_AREA_SIZE;
    uint8_t *mapping =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return;
    uint8_t *areas = mapping + -(uintptr_t)mapping % SCRATCH_AREA_SIZE;
    for (size_t slot = 0; slot < READER_SLOTS; slot++) {
        if (mprotect(areas + slot * SCRATCH_AREA_SIZE + SCRATCH_GUARD_SIZE,
                     SCRATCH_AREA_SIZE - SCRATCH_GUARD_SIZE, PROT_READ | PROT_WRITE) != 0) {
            munmap(mapping, size);
            return;
        }
    }
    scratch_areas = areas;
}

static void find_loader_debug(const Elf64_Dyn *dynamic)
{
    for (; dynamic->d_tag != DT_NULL && !process.loader_debug; dynamic++) {
        if (dynamic->d_tag == DT_DEBUG)
            process.loader_debug = memory_at(dynamic->d_un.d_ptr);
    }
}

struct survey {
    unsigned index;
    unsigned last_permanent;
};

/* Objects are listed as they were loaded. The loader itself was there before any dlopen, and so
 * was everything before it. */
static int find_loader(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct survey *survey = argument;
    (void)size;
    if (!LIBC_UNLOADS_LIBRARIES || object->dlpi_addr == getauxval(AT_SYSINFO_EHDR) ||
        (object->dlpi_addr && object->dlpi_addr == getauxval(AT_BASE)))
        survey->last_permanent = survey->index;
    survey->index++;
    return 0;
}

static int keep_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct survey *survey = argument;
    uint64_t headers = (uintptr_t)object->dlpi_phdr;
    struct reader memory;
    (void)size;
    reader_over_process(&memory, headers, object->dlpi_phnum * sizeof(Elf64_Phdr));
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        uint64_t start = object->dlpi_addr + header->p_vaddr;
        struct module module;
        if (header->p_type == PT_DYNAMIC && survey->index == 0)
            find_loader_debug(memory_at(start));
        if (header->p_type == PT_LOAD && (header->p_flags & PF_R) &&
            module_parse(&memory, object->dlpi_addr, headers, object->dlpi_phnum, start, &module) &&
            (survey->index <= survey->last_permanent ||
             range_holds(module.code, (uintptr_t)setup_process)))
            module_keep(&module);
    }
    survey->index++;
    return 0;
}

static void after_fork_in_child(void)
{
    readers_reset();
    register_unlock();
}

void setup_process(void)
{
    int saved_errno = errno;
    process.entry = getauxval(AT_ENTRY);
    process.stack_top = getauxval(AT_RANDOM);
    process.program_name = (uintptr_t)program_invocation_name;
    process.vector_length = host_vector_length();
    if (LIBC_HAS_FIND_OBJECT) {
        *(void **)&process.find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
        if (!process.find_object)
            (void)dlerror();
    }
    struct survey survey = {0};
    dl_iterate_phdr(find_loader, &survey);
    survey.index = 0;
    dl_iterate_phdr(keep_object, &survey);

    libc_start();
    decoder_start();
    map_scratch_areas();
    pthread_atfork(register_lock, register_unlock, after_fork_in_child);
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
    struct module module;
    bool is_kept = setup_keep_loaded(address);
    register_lock();
    bool is_found = module_find((uintptr_t)address, &module);
    if (is_found && is_kept && !module.is_permanent)
        module_keep(&module);
    register_unlock();
    return is_found && (is_kept || module.is_permanent) ? 0 : -ENOENT;
}
