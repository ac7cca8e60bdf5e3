/* Runs when the library is loaded. It looks for an earlier copy of the same version in the process,
 * and otherwise makes this copy the active one. Copies find each other by an ELF note, which also
 * works for static copies whose symbols are hidden. */
#include "api/instance.h"

#include "api/register.h"
#include "api/setup.h"
#include "registry/lookup.h"
#include "walk/stats.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

/* The version is part of the name, so that copies of different versions do not find each other. */
#define NOTE_NAME "jitunwind " JITUNWIND_VERSION

/* The note's content is the distance from itself to active_instance. */
__asm__(".pushsection .note.jitunwind, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, 1\n"
        "1: .asciz \"" NOTE_NAME "\"\n"
        "2: .balign 4\n"
        ".long active_instance - .\n"
        ".popsection");

struct note {
    Elf64_Nhdr header;
    char name[sizeof NOTE_NAME];
    int32_t distance;
};

static const struct instance own_instance = {
    .register_method = register_method,
    .register_table = register_table,
    .unregister = register_remove,
    .set_repair_hook = register_repair_hook,
    .lookup = lookup_code,
    .find_function = lookup_function,
    .find_object = lookup_object,
    .backtrace = walk_backtrace,
    .capture = walk_capture,
    .walk = walk_frames,
    .single_step = walk_single_step,
    .quick_step = walk_quick_step,
    .get_stats = stats_get,
    .pin_library = setup_pin_library,
};

/* Notes are aligned to four bytes, so a scan finds ours without parsing the others. */
__attribute__((no_sanitize("address"))) static const struct instance *
instance_in_notes(const uint8_t *notes, size_t size)
{
    for (size_t offset = 0; offset + sizeof(struct note) <= size; offset += sizeof(uint32_t)) {
        const struct note *note = (const struct note *)(notes + offset);
        if (note->header.n_namesz == sizeof NOTE_NAME && note->header.n_type == 1 &&
            note->header.n_descsz == sizeof note->distance &&
            strncmp(note->name, NOTE_NAME, sizeof NOTE_NAME) == 0) {
            const _Atomic(const struct instance *) *serving =
                (const void *)((const uint8_t *)&note->distance + note->distance);
            return atomic_load_explicit(serving, memory_order_acquire); /* see instance_get */
        }
    }
    return NULL;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    const struct instance **found = argument;
    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum && !*found; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        if (header->p_type == PT_NOTE)
            *found =
                instance_in_notes(memory_at(object->dlpi_addr + header->p_vaddr), header->p_filesz);
    }
    return *found != NULL;
}

void instance_pin(void)
{
    /* This fails for the main program, which needs no pinning. */
    setup_keep_loaded(&own_instance);
}

static void choose_instance(void)
{
    const struct instance *instance = NULL;
    setup_copy();
    dl_iterate_phdr(search_object, &instance);
    if (!instance) {
        instance_pin(); /* later copies will keep pointers into this one */
        setup_process();
        instance = &own_instance;
    }
    atomic_store_explicit(&active_instance, instance, memory_order_release); /* see instance_get */
}

const struct instance *instance_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!instance_get())
        pthread_once(&once, choose_instance);
    return instance_get();
}
