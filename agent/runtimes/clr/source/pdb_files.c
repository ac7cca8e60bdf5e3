#include "agent/runtimes/clr/source/pdb_files.h"

#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/source/debug_directory.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"

#include <fcntl.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, MOST_EMBEDDED_MEGABYTES = 8, MOST_PATH_BYTES = 256 << 10 };

/* A module with no PDB has neither a path nor memory. */
struct module_pdb {
    clr_id id;
    struct text path;
    struct pdb pdb;
};

/* The file is not kept open, since an application can have hundreds. */
static bool open_file(struct module_pdb *module)
{
    module->pdb.file =
        open(text_string(&module->path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return module->pdb.file >= 0;
}

/* Looks for a PDB of that name in the directory of another file. */
static bool find_beside(struct module_pdb *module, const char *neighbour, const char *name)
{
    bool is_found = false;
    path_add_directory(&module->path, neighbour);
    text_format(&module->path, "/%s", name);
    if (!module->path.failed && file_check_regular(module->path.bytes) == 0 && open_file(module)) {
        is_found = pdb_open(&module->pdb);
        close(module->pdb.file);
        if (!is_found)
            log_line(LOG_WARN,
                     "%s is not used: it is damaged, or from another build than its assembly",
                     module->path.bytes);
    }
    if (!is_found)
        text_free(&module->path);
    return is_found;
}

/* An assembly in a single-file program, or one that was loaded from memory, has no path. */
static bool find_file(struct module_pdb *module, const char *assembly, const char *name)
{
    char program[PATH_MAX] = {0};
    if (*assembly == '/')
        return find_beside(module, assembly, name);
    return readlink(PROC_FILE("exe"), program, sizeof program - 1) > 0 &&
           find_beside(module, program, name);
}

static void unpack(struct pdb_files *files, struct module_pdb *module, const struct pe_image *image,
                   const struct pdb_reference *reference)
{
    size_t size = reference->embedded_size;
    if (files->embedded_bytes + size > (size_t)MOST_EMBEDDED_MEGABYTES * MEGABYTE) {
        LOG_ONCE(LOG_WARN,
                 "embedded PDBs would take over %d MB, so %s and perhaps others give no lines; "
                 "PDB files have no such limit",
                 MOST_EMBEDDED_MEGABYTES, reference->file_name);
        return;
    }
    uint8_t *bytes = malloc(size);
    module->pdb.memory = (struct span){bytes, size};
    if (bytes && debug_directory_unpack(image, reference, bytes) && pdb_open(&module->pdb)) {
        files->embedded_bytes += size;
    } else {
        module->pdb.memory = (struct span){0};
        free(bytes);
    }
}

static void search(struct clr *clr, struct pdb_files *files, struct module_pdb *module)
{
    struct module_image loaded;
    struct pe_image image;
    struct pdb_reference reference;
    if (images_describe(clr, module->id, &loaded) &&
        pe_open_memory(&image, peek_process, loaded.base, loaded.is_flat) &&
        debug_directory_read(&image, &reference)) {
        memcpy(module->pdb.id, reference.id, sizeof reference.id);
        if (reference.embedded_size > 0)
            unpack(files, module, &image, &reference);
        else
            find_file(module, text_string(&loaded.path), reference.file_name);
    }
    text_free(&loaded.path);
}

static size_t index_of(const struct pdb_files *files, clr_id id)
{
    size_t i = 0;
    while (i < files->modules.count && files->modules.items[i]->id != id)
        i++;
    return i;
}

/* Returns NULL if the module has no PDB. */
static struct module_pdb *pdb_of(struct clr *clr, struct pdb_files *files, clr_id id)
{
    size_t i = index_of(files, id);
    if (i == files->modules.count) {
        struct module_pdb *added = calloc(1, sizeof *added);
        files->modules.failed = false;
        if (!added || !vector_add(&files->modules, added)) {
            free(added);
            return NULL;
        }
        added->id = id;
        search(clr, files, added);
    }
    struct module_pdb *module = files->modules.items[i];
    return module->path.length > 0 || module->pdb.memory.size > 0 ? module : NULL;
}

bool pdb_files_cover(struct clr *clr, struct pdb_files *files, clr_id module)
{
    return pdb_of(clr, files, module) != NULL;
}

static void forget_paths(struct pdb_files *files)
{
    intern_free(&files->documents);
    intern_free(&files->paths);
}

/* Returns NULL unless the PDB is still the assembly's after everything has been read from it. */
static const char *path_of(struct pdb_files *files, const struct module_pdb *module,
                           uint32_t document)
{
    const uint64_t key[] = {module->id, document};
    struct text path = {0};
    if (files->documents.bytes + files->paths.bytes > MOST_PATH_BYTES)
        forget_paths(files);
    int32_t number = intern(&files->documents, key, sizeof key);
    if (number == INTERN_FAILED)
        return NULL;
    uint64_t *id = &files->documents.entries[number].value;
    bool is_read = !*id && pdb_add_document(&module->pdb, document, &path);
    bool is_current = pdb_is_current(&module->pdb);
    if (is_read && is_current)
        *id = intern_id(&files->paths, text_string(&path), path.length);
    text_free(&path);
    return *id && is_current ? files->paths.entries[*id - 1].key : NULL;
}

struct source_line pdb_files_find(struct clr *clr, struct pdb_files *files, clr_id module,
                                  uint32_t token, uint32_t il_offset)
{
    struct module_pdb *found = pdb_of(clr, files, module);
    struct pdb_line line;
    const char *path = NULL;
    if (!found || (found->path.length > 0 && !open_file(found)))
        return (struct source_line){0};
    if (pdb_find_line(&found->pdb, token, il_offset, &line))
        path = path_of(files, found, line.document);
    if (found->path.length > 0)
        close(found->pdb.file);
    return (struct source_line){path, path ? line.line : 0};
}

void pdb_files_remove(struct pdb_files *files, clr_id module)
{
    size_t i = index_of(files, module);
    if (i == files->modules.count)
        return;
    struct module_pdb *removed = files->modules.items[i];
    files->modules.items[i] = files->modules.items[--files->modules.count];
    files->embedded_bytes -= removed->pdb.memory.size;
    free((void *)removed->pdb.memory.bytes);
    text_free(&removed->path);
    free(removed);
    forget_paths(files);
}

void pdb_files_free(struct pdb_files *files)
{
    while (files->modules.count > 0)
        pdb_files_remove(files, files->modules.items[0]->id);
    vector_free(&files->modules);
}
