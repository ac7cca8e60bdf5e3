#include "agent/runtimes/clr/images.h"

#include "agent/runtimes/clr/collectible.h"
#include "agent/runtimes/clr/metadata.h"
#include "agent/runtimes/clr/ready_to_run.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/session/code_history.h"
#include "agent/session/own_threads.h"
#include "base/host.h"
#include "base/intern.h"
#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MODULE_COLLECTIBLE = 0x8, MODULE_FLAT_LAYOUT = 0x20, LONGEST_PATH = 1024, HEXADECIMAL = 16 };

enum { IMAGE_ALIGNMENT = 16, MAPPINGS_BEFORE_CODE = 4 };

struct module {
    uint64_t base;
    uint32_t flags;
    wchar path[LONGEST_PATH];
};

static bool describe(clr_id id, struct module *module)
{
    uint32_t length;
    clr_id assembly;
    *module = (struct module){0};
    /* A path that does not fit is an error, but the rest is still filled in. */
    COM_METHOD(clr_info, INFO_GET_MODULE_INFO2, clr_id, uint64_t *, uint32_t, uint32_t *, wchar *,
               clr_id *, uint32_t *)
    (clr_info, id, &module->base, LONGEST_PATH, &length, module->path, &assembly, &module->flags);
    return module->base != 0;
}

static bool find_table(uint64_t base, struct jitunwind_table *table)
{
    *table = (struct jitunwind_table){.struct_size = sizeof *table, .format = CLR_FORMAT};
    return ready_to_run_table(peek_process, base, table);
}

static void add_table(struct jitunwind_table *table, const char *path, bool analysis_only)
{
    table->name = path_leaf(path);
    table->cookie = registered_new_cookie(COOKIE_IMAGE);
    int error = analysis_only ? -EBADMSG : jitunwind_register_table(table);
    if (error == -EBADMSG) {
        if (!analysis_only)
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
                       !registered_look_up((uintptr_t)table->code, NULL);
        memset(recent, 0, sizeof recent);
    }
    free(line);
    if (maps)
        (void)fclose(maps);
    return is_found;
}

/* The runtime loads each once, by its name, and never unloads it. */
static void add_composite(const char *name, bool analysis_only)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct intern_table names;
    struct jitunwind_table table;
    pthread_mutex_lock(&lock);
    uint32_t known = names.count;
    if (intern(&names, name, strlen(name)) == INTERN_FAILED || names.count > known) {
        if (find_composite(&table))
            add_table(&table, name, analysis_only);
    }
    pthread_mutex_unlock(&lock);
}

void images_add(clr_id id, bool analysis_only)
{
    struct module module;
    struct jitunwind_table table;
    char owner[LONGEST_OWNER_NAME];
    struct text path = {0};
    bool has_image = describe(id, &module);
    bool is_flat = module.flags & MODULE_FLAT_LAYOUT;
    text_add_utf16(&path, module.path, LONGEST_PATH);
    runtime_note_module(id, text_string(&path));
    if (module.flags & MODULE_COLLECTIBLE)
        collectible_add_module(id);
    if (has_image)
        metadata_add_module(id, module.base, is_flat);
    if (has_image && ready_to_run_owner(peek_process, module.base, is_flat, owner))
        add_composite(owner, analysis_only);
    else if (has_image && !is_flat && find_table(module.base, &table))
        add_table(&table, text_string(&path), analysis_only);
    text_free(&path);
}

void images_remove(clr_id id)
{
    struct module module;
    struct jitunwind_table table;
    struct jitunwind_code code = {.struct_size = sizeof code};
    collectible_remove_module(id);
    metadata_remove_module(id);
    if (describe(id, &module) && !(module.flags & MODULE_FLAT_LAYOUT) &&
        find_table(module.base, &table) && registered_look_up((uintptr_t)table.code, &code) &&
        cookie_is(code.cookie, COOKIE_IMAGE))
        registered_remove(&code);
}
