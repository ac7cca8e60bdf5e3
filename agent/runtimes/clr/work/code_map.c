#include "agent/runtimes/clr/work/code_map.h"

#include "agent/runtimes/clr/work/functions.h"
#include "agent/runtimes/clr/work/machine_code.h"
#include "agent/runtimes/clr/work/stub_blocks.h"
#include "agent/runtimes/clr/work/work_names.h"
#include "base/host.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define HOST_ARCH (HOST_IS_ARM64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64)

/* For note_library. */
struct search {
    struct code_map *map;
    uint64_t in_runtime;
};

static struct library_layout layout_of(const struct dl_phdr_info *object)
{
    struct library_layout layout = {0};
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &object->dlpi_phdr[i];
        uint64_t start = object->dlpi_addr + header->p_vaddr;
        const struct address_range range = {start, start + header->p_memsz};
        if (header->p_type == PT_GNU_RELRO)
            layout.tables = range;
        if (header->p_type != PT_LOAD)
            continue;
        layout.whole =
            (struct address_range){layout.whole.end ? layout.whole.start : start, range.end};
        if (header->p_flags & PF_X)
            layout.code = range;
    }
    return layout;
}

static int note_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    const struct search *search = argument;
    const struct library_layout layout = layout_of(object);
    const char *leaf = path_leaf(object->dlpi_name ? object->dlpi_name : "");
    bool is_runtime = range_holds(layout.whole, search->in_runtime);
    (void)size;
    if (is_runtime)
        search->map->runtime = layout;
    bool is_single_file = is_runtime && strcmp(leaf, "libcoreclr.so") != 0;
    if (is_single_file || strcmp(leaf, "libclrjit.so") == 0)
        search->map->jit = layout;
    return 0;
}

/* A single-file program exports it too. */
static uint64_t find_dac_table(const struct code_map *map)
{
    Dl_info runtime;
    void *library = dladdr((const void *)(uintptr_t)map->runtime.code.start, &runtime)
                        ? dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    uint64_t table = (uintptr_t)dlsym(library ? library : RTLD_DEFAULT, "g_dacTable");
    (void)dlerror();
    return range_holds(map->runtime.whole, table) ? table : 0;
}

void code_map_update(struct code_map *map, const void *in_runtime)
{
    if (map->jit.whole.end)
        return;
    bool knew_runtime = map->runtime.whole.end != 0;
    dl_iterate_phdr(note_library, &(struct search){map, (uintptr_t)in_runtime});
    if (!knew_runtime)
        map->dac_table = find_dac_table(map);
    if (!map->jit.whole.end)
        return;
    /* Precompiled code runs before the JIT is loaded, and only the JIT has the helpers' names. */
    map->has_entry_points = false;
    vector_free(&map->entry_points);
    intern_free(&map->functions);
}

/* Adds nothing if the names cannot be read. */
static void add_frame(struct text *frame, const struct entry_point *point)
{
    char type[LONGEST_ENTRY_NAME] = "";
    char method[LONGEST_ENTRY_NAME];
    struct text name = {0};
    if (!entry_points_read_name(peek_process, point->name, method) ||
        (point->type && !entry_points_read_name(peek_process, point->type, type)))
        return;
    text_format(&name, "%s%s%s", type, *type ? "." : "", method);
    if (!name.failed)
        work_names_add(frame, name.bytes);
    text_free(&name);
}

static struct function_code read_function(uint64_t start)
{
    struct function_code function = {.start = start};
    uint64_t size = function_around(start).end - start;
    function.size = size < sizeof function.bytes ? size : sizeof function.bytes;
    if (!peek_process(start, function.bytes, function.size))
        function.size = 0;
    return function;
}

/* An allocator jumps to another function when its thread needs more memory, which leaves no frame.
 */
static void add_slow_paths(struct code_map *map, struct entry_point allocator)
{
    const struct function_code function = read_function(allocator.address);
    for (size_t offset = 0; offset < function.size; offset++) {
        uint64_t target = machine_code_jump_target(HOST_ARCH, &function, offset);
        if (range_holds(map->runtime.code, target) && native_function_or(target + 1) == target)
            vector_add(&map->entry_points, (struct entry_point){target, allocator.name, 0});
    }
}

static void read_entry_points(struct code_map *map)
{
    if (map->has_entry_points)
        return;
    map->has_entry_points = true;
    entry_points_add_helpers(&map->entry_points, peek_process, &map->runtime, &map->jit,
                             map->dac_table);
    entry_points_add_string_allocator(&map->entry_points, peek_process, &map->runtime,
                                      map->dac_table);
    for (size_t i = 0, count = map->entry_points.count; i < count; i++) {
        const struct entry_point helper = map->entry_points.items[i];
        bool is_in_library = range_holds(map->runtime.code, helper.address);
        struct text frame = {0};
        add_frame(&frame, &helper);
        if (is_in_library && strcmp(text_string(&frame), ALLOCATION_FRAME) == 0)
            add_slow_paths(map, helper);
        if (!is_in_library && !map->write_barrier &&
            strcmp(text_string(&frame), WRITE_BARRIER_FRAME) == 0)
            map->write_barrier = helper.address;
        text_free(&frame);
    }
    entry_points_add_calls(&map->entry_points, peek_process, &map->runtime);
}

static uint32_t id_of_frame(struct code_map *map, const char *frame)
{
    return *frame ? intern_id(&map->frames, frame, strlen(frame)) : 0;
}

/* The linker merges functions that have the same code. If their work differs, there is no frame. */
static uint32_t find_frame(struct code_map *map, uint64_t function)
{
    uint32_t found = 0;
    for (size_t i = 0; i < map->entry_points.count; i++) {
        struct text frame = {0};
        if (map->entry_points.items[i].address != function)
            continue;
        add_frame(&frame, &map->entry_points.items[i]);
        uint32_t id = id_of_frame(map, text_string(&frame));
        text_free(&frame);
        if (!id || (found && id != found))
            return 0;
        found = id;
    }
    if (found)
        return found;
    /* The runtime's other entries take the place of something that it has yet to find. */
    const struct function_code code = read_function(function);
    return machine_code_saves_arguments(HOST_ARCH, &code) ? id_of_frame(map, BINDING_FRAME) : 0;
}

const char *code_map_frame_of(struct code_map *map, uint64_t function)
{
    read_entry_points(map);
    uint32_t known = map->functions.count;
    int32_t number = intern(&map->functions, &function, sizeof function);
    if (number == INTERN_FAILED)
        return NULL;
    if (map->functions.count > known)
        map->functions.entries[number].value = find_frame(map, function);
    uint64_t id = map->functions.entries[number].value;
    return id ? map->frames.entries[id - 1].key : NULL;
}

/* The runtime puts nothing else in the pages of its copy of the write barrier. */
bool code_map_is_write_barrier(struct code_map *map, uint64_t address)
{
    read_entry_points(map);
    return map->write_barrier && address / SMALLEST_PAGE == map->write_barrier / SMALLEST_PAGE;
}

const char *code_map_stub_kind(const struct code_map *map, unsigned major_version, uint64_t address)
{
    uint64_t range_map = 0;
    const char *kind = map->dac_table && peek_process(map->dac_table, &range_map, sizeof range_map)
                           ? stub_blocks_kind(peek_process, major_version, range_map, address)
                           : NULL;
    return kind ? kind : machine_code_stub_kind(peek_process, HOST_ARCH, address);
}
