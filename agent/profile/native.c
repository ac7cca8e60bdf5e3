#include "profile/native.h"

#include "profile/objects.h"
#include "profile/symbols.h"

#include <demangle.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* By mapping id; the value points to that object's symbols. */
static struct intern_table symbol_tables;

static uint32_t add_mapping(struct profile *profile, const struct object *object)
{
    const struct mapping mapping = {object->start, object->end, object->file_offset,
                                    profile_string(profile, object->path),
                                    profile_string(profile, object->build_id)};
    return profile_mapping(profile, &mapping);
}

static const struct symbols *symbols_of(uint32_t mapping, const struct object *object)
{
    int32_t number = intern(&symbol_tables, &mapping, sizeof mapping);
    if (number == INTERN_FAILED)
        return NULL;
    struct interned *entry = &symbol_tables.entries[number];
    if (!entry->value)
        entry->value = (uintptr_t)symbols_load(object);
    return (const struct symbols *)(uintptr_t)entry->value;
}

bool native_locate(struct profile *profile, const struct raw_frame *frame, uint32_t *location)
{
    struct object object;
    /* pprof takes the first mapping to be the program's. */
    if (profile->mappings.count == 0 && object_find(getauxval(AT_ENTRY), &object))
        add_mapping(profile, &object);
    if (!object_find(frame->address, &object))
        return false;
    uint32_t mapping = add_mapping(profile, &object);
    const char *symbol = symbols_find(symbols_of(mapping, &object), frame->address - object.bias);
    /* Without parameters, as managed names are. */
    char *demangled = symbol ? cplus_demangle_v3(symbol, DMGL_NO_OPTS) : NULL;
    struct text name = {0};
    if (symbol)
        text_add(&name, demangled ? demangled : symbol);
    else
        text_format(&name, "%s+0x%" PRIx64, path_leaf(object.path),
                    (frame->function ? frame->function : frame->address) - object.bias);
    *location = profile_location(profile, frame->address, mapping, text_string(&name),
                                 demangled ? symbol : "");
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
