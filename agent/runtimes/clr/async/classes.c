/* A class is recognised by the names of its fields, which the runtime's debugger also relies on. */
#include "agent/runtimes/clr/async/classes.h"

#include "agent/runtimes/clr/async/method_table.h"
#include "agent/runtimes/clr/async/reader.h"
#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/types.h"

#include <stdlib.h>
#include <string.h>

enum { INFO_GET_CLASS_LAYOUT = 40, DEEPEST_CLASS = 32, LONGEST_NAME = 64 };
enum { FIRST_TO_GIVE_SHARED_CLASSES = 10 };

/* A ManualResetValueTaskSourceCore has its continuation, and then the argument for it, which is the
 * awaiting box. The API cannot give the class of a field, so this offset is only checked by what is
 * found there. */
enum { CONTINUATION_STATE = 1 };

/* The fields of the core library's classes that lead on. A Task has the first and the third. */
static const struct {
    const wchar *name;
    uint8_t further;
} next_fields[] = {
    {u"m_continuationObject", 0},
    {u"_valueTaskSource", CONTINUATION_STATE}, /* a pooled box */
    {u"m_action", 0},      /* an await with a SynchronizationContext or a TaskScheduler */
    {u"m_task", 0},        /* ContinueWith */
    {u"_target", 0},       /* a delegate */
    {u"_continuation", 0}, /* the wrapper for a delegate, while task events are on */
    {u"_items", 0},        /* a list of several continuations */
};

/* COR_FIELD_OFFSET */
struct field_offset {
    uint32_t token;
    uint32_t offset;
};

/* FindMethod and FindField would first build a hash table of every member in the module. */
uint32_t classes_find_member(struct com_object *metadata, unsigned slot, uint32_t type,
                             const wchar *name)
{
    void *enumeration = NULL;
    uint32_t token = 0;
    uint32_t count = 0;
    COM_METHOD(metadata, slot, void **, uint32_t, const wchar *, uint32_t *, uint32_t, uint32_t *)
    (metadata, &enumeration, type, name, &token, 1, &count);
    if (enumeration)
        COM_METHOD(metadata, METADATA_CLOSE_ENUM, void *)(metadata, enumeration);
    return count > 0 ? token : 0;
}

static uint32_t find_member(struct clr *clr, const struct type *type, unsigned slot,
                            const wchar *name)
{
    struct com_object *metadata = metadata_open(clr, type->module);
    uint32_t token = metadata ? classes_find_member(metadata, slot, type->token, name) : 0;
    if (metadata)
        com_release(metadata);
    return token;
}

static bool get_layout(struct clr *clr, clr_id id, struct field_offset *fields, uint32_t *count,
                       uint32_t *size)
{
    return COM_METHOD(clr->info, INFO_GET_CLASS_LAYOUT, clr_id, struct field_offset *, uint32_t,
                      uint32_t *, uint32_t *)(clr->info, id, fields, *count, count, size) == S_OK;
}

/* Returns the offset in words of a field that this very class declares, or 0. */
static uint8_t find_field(struct clr *clr, clr_id id, const wchar *name, uint8_t further)
{
    struct type type;
    uint32_t count = 0;
    uint32_t size;
    uint32_t offset = 0;
    uint32_t token = types_describe(clr->info, id, &type)
                         ? find_member(clr, &type, METADATA_FIELDS_WITH_NAME, name)
                         : 0;
    struct field_offset *fields = token && get_layout(clr, id, NULL, &count, &size)
                                      ? calloc(count + 1, sizeof *fields)
                                      : NULL;
    if (fields && get_layout(clr, id, fields, &count, &size)) {
        for (uint32_t i = 0; i < count; i++)
            offset = fields[i].token == token ? fields[i].offset / WORD + further : offset;
    }
    free(fields);
    return offset < NEXT_FIRST_ELEMENT ? (uint8_t)offset : 0;
}

static uint64_t word_of(clr_id id, unsigned index)
{
    uint64_t word;
    return is_pointer(id) && peek_process(id + (uint64_t)index * WORD, &word, WORD) ? word : 0;
}

/* Instantiations over reference types share the code of one over System.__Canon. */
static clr_id canonical_of(clr_id id)
{
    uint64_t link = word_of(id, METHOD_TABLE_CLASS);
    return link & SHARED_CLASS_BITS ? link & ~(uint64_t)SHARED_CLASS_BITS : id;
}

/* The API crashes on anything but a class. This is the runtime's own test for one: its EEClass must
 * point back to it. */
static bool is_class(clr_id id)
{
    uint64_t words[EE_CLASS_WORDS];
    clr_id canonical = canonical_of(id);
    if (!peek_process(word_of(canonical, METHOD_TABLE_CLASS), words, sizeof words) ||
        method_table_base_size(word_of(id, METHOD_TABLE_SIZES)) !=
            method_table_base_size(word_of(canonical, METHOD_TABLE_SIZES)))
        return false;
    for (size_t i = 0; i < EE_CLASS_WORDS; i++) {
        if (words[i] == canonical)
            return true;
    }
    return false;
}

/* Lists a class and its parents. Returns how many there are, or 0 unless they lead to Object. */
static size_t list_parents(struct clr *clr, clr_id id, clr_id classes[DEEPEST_CLASS])
{
    clr_id object = word_of(clr->async.core.task, METHOD_TABLE_PARENT);
    for (size_t count = 0; count < DEEPEST_CLASS && is_class(id); count++) {
        classes[count] = id;
        if (id == object)
            return count + 1;
        id = word_of(id, METHOD_TABLE_PARENT);
    }
    return 0;
}

uint8_t classes_check_task(struct clr *clr, clr_id task)
{
    struct type type;
    clr_id parent;
    uint32_t count = 0;
    uint32_t size;
    if (COM_METHOD(clr->info, INFO_GET_CLASS_ID_INFO2, clr_id, clr_id *, uint32_t *, clr_id *,
                   uint32_t, uint32_t *, clr_id *)(clr->info, task, &type.module, &type.token,
                                                   &parent, 0, &count, NULL) != S_OK ||
        !get_layout(clr, task, NULL, &count, &size))
        return 0; /* it is still being loaded */
    bool fits = parent == word_of(task, METHOD_TABLE_PARENT) && is_class(task) &&
                size == method_table_base_size(word_of(task, METHOD_TABLE_SIZES));
    uint8_t offset = fits ? find_field(clr, task, next_fields[0].name, 0) : 0;
    if (!offset)
        LOG_ONCE(LOG_WARN, "no async callers: this runtime's Task has an unknown layout");
    return offset;
}

static bool is_runtime_async(struct clr *clr, const struct type *type)
{
    static const wchar prefix[] = u"RuntimeAsyncTask";
    wchar name[LONGEST_NAME] = {0};
    uint32_t ignored;
    struct com_object *metadata = metadata_open(clr, type->module);
    if (!metadata)
        return false;
    COM_METHOD(metadata, METADATA_GET_TYPE_DEF_PROPS, uint32_t, wchar *, uint32_t, uint32_t *,
               uint32_t *, uint32_t *)
    (metadata, type->token, name, LONGEST_NAME, &ignored, &ignored, &ignored);
    com_release(metadata);
    return memmem(name, sizeof name, prefix, sizeof prefix - sizeof *prefix);
}

/* What awaits an async iterator is in its state machine, and not in its box. */
static uint8_t find_iterator_field(struct clr *clr, clr_id id)
{
    return find_field(clr, id, u"<>v__promiseOfValueOrEnd", CONTINUATION_STATE);
}

/* A box's last type argument is its state machine. */
static bool describe_box(struct clr *clr, const struct type *box, struct class_layout *layout,
                         struct text *name)
{
    struct type machine;
    uint32_t count = box->arguments.count;
    clr_id id = count > 0 && count <= MOST_ARGUMENTS ? box->arguments.types[count - 1] : 0;
    if (!types_describe(clr->info, id, &machine))
        return false;
    uint32_t method = find_member(clr, &machine, METADATA_METHODS_WITH_NAME, u"MoveNext");
    if (find_iterator_field(clr, id))
        layout->next = layout->state_machine;
    /* As in a running frame's name. Older runtimes give no class for shared code. */
    clr_id owner = canonical_of(id);
    if (owner != id && clr->major_version < FIRST_TO_GIVE_SHARED_CLASSES)
        owner = 0;
    return method && names_add_member(clr, name, machine.module, method, owner);
}

bool classes_describe(struct clr *clr, clr_id id, struct class_description *description,
                      struct text *name)
{
    struct class_layout *layout = &description->layout;
    clr_id classes[DEEPEST_CLASS];
    clr_id element;
    uint32_t rank;
    size_t count = list_parents(clr, id, classes);
    *description = (struct class_description){.role = count == 1 ? ROLE_COMPLETED : ROLE_LINK};
    if (count == 0)
        return false;
    layout->next = types_is_array(clr->info, id, &element, &rank) ? NEXT_FIRST_ELEMENT
                                                                  : find_iterator_field(clr, id);
    for (size_t i = 0; i < count && !layout->next; i++) {
        struct type type;
        if (!types_describe(clr->info, classes[i], &type) || type.module != clr->async.core.module)
            continue;
        if (is_runtime_async(clr, &type)) {
            description->role = ROLE_RUNTIME_ASYNC;
            break;
        }
        if (!layout->state_machine) {
            layout->state_machine = find_field(clr, classes[i], u"StateMachine", 0);
            if (layout->state_machine && !describe_box(clr, &type, layout, name))
                return false;
        }
        for (size_t j = 0; j < sizeof next_fields / sizeof *next_fields && !layout->next; j++)
            layout->next = find_field(clr, classes[i], next_fields[j].name, next_fields[j].further);
    }
    return true;
}
