#include "profile/native.h"

#include "profile/objects.h"
#include "profile/symbols.h"

#include <demangle.h>
#include <inttypes.h>
#include <jitunwind.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* By an object's build id and path; the value points to its symbols. */
static struct intern_table symbol_tables;

static uint32_t add_mapping(struct catalog *catalog, const struct object *object)
{
    const struct mapping mapping = {object->start, object->end, object->file_offset,
                                    catalog_string(catalog, object->path),
                                    catalog_string(catalog, object->build_id)};
    return catalog_mapping(catalog, &mapping);
}

static const struct symbols *symbols_of(const struct object *object)
{
    struct text key = {0};
    text_add_bytes(&key, object->build_id, strlen(object->build_id) + 1);
    text_add(&key, object->path);
    int32_t number = key.failed ? INTERN_FAILED : intern(&symbol_tables, key.bytes, key.length);
    text_free(&key);
    if (number == INTERN_FAILED)
        return NULL;
    struct interned *entry = &symbol_tables.entries[number];
    if (!entry->value)
        entry->value = (uintptr_t)symbols_load(object);
    return (const struct symbols *)(uintptr_t)entry->value;
}

uint64_t native_function_or(uint64_t address)
{
    jitunwind_find_function((const void *)(uintptr_t)address, &address);
    return address;
}

bool native_locate(struct catalog *catalog, uint64_t address, uint32_t *location)
{
    struct object object;
    /* pprof takes the first mapping to be the program's. */
    if (catalog->mappings.count == 0 && object_find(getauxval(AT_ENTRY), &object))
        add_mapping(catalog, &object);
    if (!object_find(address, &object))
        return false;
    uint32_t mapping = add_mapping(catalog, &object);
    const char *symbol = symbols_find(symbols_of(&object), address - object.bias);
    /* Without parameters, as managed names are. */
    char *demangled = symbol ? cplus_demangle_v3(symbol, DMGL_NO_OPTS) : NULL;
    struct text name = {0};
    if (symbol)
        text_add(&name, demangled ? demangled : symbol);
    else
        text_format(&name, "%s+0x%" PRIx64, path_leaf(object.path),
                    native_function_or(address) - object.bias);
    *location =
        catalog_location(catalog, address, mapping, text_string(&name), demangled ? symbol : "");
    text_free(&name);
    free(demangled);
    return true;
}

bool native_is_agent(uint64_t address)
{
    static struct object agent;
    if (!agent.end)
        object_find((uintptr_t)native_is_agent, &agent);
    return address >= agent.start && address < agent.end;
}
