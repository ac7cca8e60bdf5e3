/* Implements jitunwind_find_name. A native address is named from the symbol table in its object's
 * file, since the loader knows only the exported symbols. */
#include "os/fingerprint.h"
#include "os/memory.h"
#include "sources/symbol_table.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jitunwind.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

struct object {
    uint64_t address;
    uint64_t bias;
    int file;
    /* The start of its first segment. That holds the ELF headers, and any build id. */
    uint8_t head[MEMORY_PAGE];
    size_t head_size;
};

/* The symbols of each file that has been read. Entries never change and are never freed, so readers
 * need no lock. */
static struct known_file {
    struct known_file *next;
    uint64_t identity;
    struct symbol_table table;
} * _Atomic known_files;

/* This runs under the loader's lock, so the object cannot be unloaded meanwhile. */
static int open_if_holder(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct object *object = argument;
    const Elf64_Phdr *first = NULL;
    bool is_holder = false;
    (void)size;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        if (header->p_type != PT_LOAD)
            continue;
        first = header->p_offset == 0 ? header : first;
        is_holder |= object->address - info->dlpi_addr - header->p_vaddr < header->p_memsz;
    }
    if (!is_holder || !first)
        return is_holder;
    object->bias = info->dlpi_addr;
    object->head_size = first->p_filesz < MEMORY_PAGE ? first->p_filesz : MEMORY_PAGE;
    bool is_program = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR);
    if (memory_read_checked(object->bias + first->p_vaddr, object->head, object->head_size))
        object->file = open(is_program ? "/proc/self/exe" : info->dlpi_name,
                            O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return true;
}

/* Returns NULL if the file is not the one that was loaded, or cannot be read. */
static const struct symbol_table *table_of(const struct object *object)
{
    uint8_t head[MEMORY_PAGE];
    struct stat status;
    if (fstat(object->file, &status) != 0 ||
        pread(object->file, head, object->head_size, 0) != (ssize_t)object->head_size ||
        memcmp(head, object->head, object->head_size) != 0)
        return NULL;
    uint64_t identity = fingerprint_hash(0, head, object->head_size) ^
                        status.st_ino * GOLDEN_RATIO ^ (uint64_t)status.st_mtim.tv_nsec;
    for (const struct known_file *known = known_files; known; known = known->next) {
        if (known->identity == identity)
            return &known->table;
    }
    struct known_file *known = malloc(sizeof *known);
    if (!known || !symbol_table_read(object->file, (uint64_t)status.st_size, &known->table)) {
        free(known);
        return NULL;
    }
    known->identity = identity;
    known->next = known_files;
    while (!atomic_compare_exchange_weak(&known_files, &known->next, known))
        continue;
    return &known->table;
}

static const char *find_native(const void *address, uint64_t *start)
{
    struct object object = {.address = (uintptr_t)address, .file = -1};
    const char *name = NULL;
    dl_iterate_phdr(open_if_holder, &object);
    if (object.file >= 0) {
        const struct symbol_table *table = table_of(&object);
        close(object.file);
        name = table ? symbol_table_find(table, object.address - object.bias, start) : NULL;
        *start += object.bias;
    }
    /* The vDSO has no file, and a library's may have been replaced. */
    Dl_info exported;
    if (name || !dladdr(address, &exported))
        return name;
    *start = (uintptr_t)exported.dli_saddr;
    return exported.dli_sname;
}

int jitunwind_find_name(const void *address, char *name, size_t name_size, uint64_t *start)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    if (!name && name_size > 0)
        return -EINVAL;
    int error = jitunwind_lookup(address, &code, name, name_size);
    if (error && error != -ENOENT)
        return error;
    if (error || code.name_length == 0) {
        const char *native = find_native(address, &code.start);
        if (!native)
            return -ENOENT;
        code.name_length = (size_t)snprintf(name, name_size, "%s", native);
    }
    if (start)
        *start = code.start;
    return code.name_length < INT_MAX ? (int)code.name_length : INT_MAX;
}
