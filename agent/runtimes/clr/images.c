#include "agent/runtimes/clr/images.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/collectible.h"
#include "agent/runtimes/clr/metadata.h"
#include "agent/runtimes/clr/ready_to_run.h"
#include "agent/session/code_history.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MODULE_COLLECTIBLE = 0x8, MODULE_FLAT_LAYOUT = 0x20, LONGEST_PATH = 1024, HEXADECIMAL = 16 };

enum { IMAGE_ALIGNMENT = 16, MAPPINGS_BEFORE_CODE = 4, MOST_VERSIONS = 64 };

bool images_describe(struct clr *clr, clr_id module, struct module_image *image)
{
    wchar path[LONGEST_PATH] = {0};
    uint64_t base = 0;
    uint32_t flags = 0;
    uint32_t length;
    clr_id assembly;
    /* A path that does not fit is an error, but the rest is still filled in. */
    COM_METHOD(clr->info, INFO_GET_MODULE_INFO2, clr_id, uint64_t *, uint32_t, uint32_t *, wchar *,
               clr_id *, uint32_t *)
    (clr->info, module, &base, LONGEST_PATH, &length, path, &assembly, &flags);
    *image = (struct module_image){.base = base,
                                   .is_flat = flags & MODULE_FLAT_LAYOUT,
                                   .is_collectible = flags & MODULE_COLLECTIBLE};
    text_add_utf16(&image->path, path, LONGEST_PATH);
    return base != 0;
}

static bool find_table(uint64_t base, struct jitunwind_table *table)
{
    *table = (struct jitunwind_table){
        .struct_size = sizeof *table, .format = CLR_FORMAT, .flags = JITUNWIND_CODE_TRUSTED};
    return ready_to_run_table(peek_process, base, table);
}

static void add_table(struct clr *clr, struct jitunwind_table *table, const char *path)
{
    table->name = path_leaf(path);
    table->cookie = code_history_new_cookie(&clr->agent->code, COOKIE_IMAGE);
    int error = clr->settings->analysis_only ? -EBADMSG : jitunwind_register_table(table);
    if (error == -EBADMSG) {
        if (!clr->settings->analysis_only)
            log_line(LOG_WARN, "cannot read the unwind table of %s; its code is analysed", path);
        table->format = JITUNWIND_ANALYZE;
        table->entry_count = 0;
        error = jitunwind_register_table(table);
    }
    if (error == 0)
        log_line(LOG_DEBUG, "%p %zu %s", table->code, table->code_size, path);
    else if (error == -ENOMEM)
        LOG_ONCE(LOG_WARN, "out of memory: some ReadyToRun code is analysed, and has no names");
    else if (error != -EEXIST) /* one image can serve several modules */
        log_line(LOG_WARN, "cannot register %s: %s", path, strerror(-error));
}

/* In a single-file program, an image starts as far into its first page as it does in the file. */
static bool find_composite_in_page(uint64_t page, uint64_t code, struct jitunwind_table *table)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *bytes = malloc(size);
    bool is_found = false;
    if (bytes && peek_process(page, bytes, size)) {
        for (size_t at = 0; at < size && !is_found; at += IMAGE_ALIGNMENT)
            is_found = memcmp(bytes + at, "MZ", 2) == 0 && find_table(page + at, table) &&
                       (uintptr_t)table->code - code < size &&
                       ready_to_run_is_composite(peek_process, page + at);
    }
    free(bytes);
    return is_found;
}

/* No callback announces a composite image. It is mapped before any of its components loads, from a
 * file of its own, from the program, or as plain memory if the program is compressed. So its header
 * is sought in the few mappings before each executable one that has no owner yet. */
static bool find_composite(struct jitunwind_table *table)
{
    FILE *maps = fopen(PROC_FILE("maps"), "re");
    uint64_t recent[MAPPINGS_BEFORE_CODE] = {0};
    char *line = NULL;
    size_t capacity = 0;
    bool is_found = false;
    for (size_t count = 0; maps && !is_found && getline(&line, &capacity, maps) > 0;) {
        uint64_t start = strtoull(line, NULL, HEXADECIMAL);
        const char *access = line + strcspn(line, " ");
        if (strncmp(access, " r--p", strlen(" r--p")) == 0)
            recent[count++ % MAPPINGS_BEFORE_CODE] = start;
        if (strncmp(access, " r-xp", strlen(" r-xp")) != 0)
            continue;
        for (size_t i = 0; i < MAPPINGS_BEFORE_CODE && !is_found; i++)
            is_found = recent[i] && find_composite_in_page(recent[i], start, table) &&
                       !code_look_up((uintptr_t)table->code, NULL);
        memset(recent, 0, sizeof recent);
    }
    free(line);
    if (maps)
        (void)fclose(maps);
    return is_found;
}

/* The runtime loads each composite image once, by its name, and never unloads it. */
static void add_composite(struct clr *clr, const char *name)
{
    struct jitunwind_table table;
    pthread_mutex_lock(&clr->composites.lock);
    if (!intern_find(&clr->composites.names, name, strlen(name))) {
        int32_t number = intern(&clr->composites.names, name, strlen(name));
        if (find_composite(&table)) {
            add_table(clr, &table, name);
            if (number != INTERN_FAILED)
                clr->composites.names.entries[number].value = table.base;
        }
    }
    pthread_mutex_unlock(&clr->composites.lock);
}

void images_add(struct clr *clr, clr_id id)
{
    struct module_image module;
    struct jitunwind_table table;
    char owner[LONGEST_OWNER_NAME];
    bool has_image = images_describe(clr, id, &module);
    clr_note_module(clr, id, text_string(&module.path));
    if (module.is_collectible)
        collectible_add_module(clr, id);
    if (has_image)
        metadata_add_module(clr, id, module.base, module.is_flat);
    if (has_image && ready_to_run_owner(peek_process, module.base, module.is_flat, owner))
        add_composite(clr, owner);
    else if (has_image && !module.is_flat && find_table(module.base, &table))
        add_table(clr, &table, text_string(&module.path));
    text_free(&module.path);
}

void images_remove(struct clr *clr, clr_id id)
{
    struct module_image module;
    struct jitunwind_table table;
    struct jitunwind_code code = {.struct_size = sizeof code};
    collectible_remove_module(clr, id);
    if (images_describe(clr, id, &module) && !module.is_flat && find_table(module.base, &table) &&
        code_look_up((uintptr_t)table.code, &code) && cookie_is(code.cookie, COOKIE_IMAGE))
        code_history_remove(&clr->agent->code, &code);
    source_remove_module(clr, id);
    metadata_remove_module(clr, id);
    text_free(&module.path);
}

static bool is_base_of(uint64_t base, const struct jitunwind_code *image)
{
    struct jitunwind_table table;
    return base && find_table(base, &table) && (uintptr_t)table.code == image->start;
}

uint64_t images_base(struct clr *clr, clr_id module, const struct jitunwind_code *image)
{
    struct module_image own;
    images_describe(clr, module, &own);
    text_free(&own.path);
    uint64_t base = is_base_of(own.base, image) ? own.base : 0;
    pthread_mutex_lock(&clr->composites.lock);
    for (uint32_t i = 0; i < clr->composites.names.count && !base; i++) {
        if (is_base_of(clr->composites.names.entries[i].value, image))
            base = clr->composites.names.entries[i].value;
    }
    pthread_mutex_unlock(&clr->composites.lock);
    return base;
}

uint64_t images_method_start(struct clr *clr, clr_id method, const struct jitunwind_code *image)
{
    uint64_t starts[MOST_VERSIONS];
    uint32_t count = 0;
    if (COM_METHOD(clr->info, INFO_GET_NATIVE_CODE_START_ADDRESSES, clr_id, clr_id, uint32_t,
                   uint32_t *,
                   uint64_t *)(clr->info, method, 0, MOST_VERSIONS, &count, starts) < S_OK)
        return 0;
    for (uint32_t i = 0; i < count && i < MOST_VERSIONS; i++) {
        if (starts[i] - image->start < image->size)
            return starts[i];
    }
    return 0;
}
