#include "profile/queries/application.h"

#include <string.h>

enum owner { OWNER_NOBODY, OWNER_FRAMEWORK, OWNER_NATIVE, OWNER_MANAGED, OWNER_WITH_SOURCE };

/* In these lists, each word is followed by a space. */

static const char framework_prefixes[] =
    "System! System. System_ S_P_ Internal. Interop. Interop+ dynamicClass. "
    "<PrivateImplementationDetails> Microsoft.AspNetCore Microsoft.Extensions Microsoft.Win32 "
    "Microsoft.CSharp Microsoft.VisualBasic Microsoft.FSharp Microsoft.Net. Microsoft.Data. "
    "Microsoft.EntityFrameworkCore runtime. java. jdk. sun. ";
static const char runtime_files[] =
    "libcoreclr libclr libSystem. libhostfxr libhostpolicy libjitunwind libc.so ld- [vdso] ";
static const char system_directories[] = "/lib/ /lib64/ /usr/lib/ /usr/lib64/ ";
static const char parts_of_waits[] =
    "futex poll wait sleep syscall __cp_ select pause accept recv _read _open ";
static const char whole_waits[] = "read open open64 ";
static const char host_waits[] = "!WebApplication.Run !HostingAbstractionsHostExtensions.Run "
                                 "!HostingAbstractionsHostExtensions.WaitForShutdown .<Main> ";

enum place { AT_START, AT_END, ANYWHERE, WHOLE };

static bool has_word(const char *text, enum place place, const char *words)
{
    size_t length = strlen(text);
    for (size_t size; (size = strcspn(words, " ")) > 0; words += size + 1) {
        if (size > length || (place == WHOLE && size != length))
            continue;
        const char *start = place == AT_END ? text + length - size : text;
        if (memmem(start, place == ANYWHERE ? length : size, words, size))
            return true;
    }
    return false;
}

static enum owner owner_of(const struct catalog *catalog, uint32_t location)
{
    const struct frame_description frame = catalog_describe(catalog, location);
    if (has_word(frame.name, AT_START, "[ cls: 0x "))
        return OWNER_NOBODY;
    if (has_word(frame.name, AT_START, framework_prefixes))
        return OWNER_FRAMEWORK;
    if (!frame.mapping)
        return *frame.file ? OWNER_WITH_SOURCE : OWNER_MANAGED;
    const struct mapping *mapping = catalog->mappings.entries[frame.mapping - 1].key;
    const char *path = catalog_text(catalog, mapping->file);
    bool is_library = has_word(path_leaf(path), AT_START, runtime_files) ||
                      has_word(path, AT_START, system_directories);
    return is_library || strstr(frame.name, "+0x") ? OWNER_NOBODY : OWNER_NATIVE;
}

size_t application_nearest(const struct catalog *catalog, const struct stack *stack)
{
    enum owner best = OWNER_FRAMEWORK;
    size_t nearest = stack->depth;
    for (size_t i = 0; i < stack->depth && best != OWNER_WITH_SOURCE; i++) {
        enum owner owner = owner_of(catalog, stack->locations[i]);
        if (owner > best) {
            best = owner;
            nearest = i;
        }
    }
    return nearest;
}

static const char *name_at(const struct catalog *catalog, const struct stack *stack, size_t index)
{
    return catalog_text(catalog, catalog_location_name(catalog, stack->locations[index]));
}

static bool is_blocked(const char *leaf)
{
    if (*leaf == '[')
        return has_word(leaf, AT_START, "[syscall: ");
    return has_word(leaf, ANYWHERE, parts_of_waits) || has_word(leaf, WHOLE, whole_waits);
}

bool application_is_idle(const struct catalog *catalog, const struct stack *stack)
{
    if (!is_blocked(name_at(catalog, stack, 0)))
        return false;
    size_t nearest = application_nearest(catalog, stack);
    for (size_t i = 0; i < stack->depth && i <= nearest; i++) {
        const char *name = name_at(catalog, stack, i);
        /* The host also runs the framework's start-up code, but it waits straight on a task. */
        if (i > 0 && has_word(name, AT_END, host_waits))
            return has_word(name_at(catalog, stack, i - 1), ANYWHERE, "!Task ");
        if (has_word(name, ANYWHERE, "!ThreadPoolWorkQueue.Dispatch [incomplete: "))
            return false;
    }
    return nearest == stack->depth;
}

static bool marks_runtime_work(const char *name)
{
    return has_word(name, AT_START,
                    "[garbage [jit [exception [type [allocation] [write [cast] [lock] [runtime: ");
}

size_t application_index_of_self(const struct catalog *catalog, const struct stack *stack)
{
    if (!strstr(catalog_describe(catalog, stack->locations[0]).name, "+0x"))
        return 0;
    for (size_t i = 1; i < stack->depth; i++) {
        const struct frame_description frame = catalog_describe(catalog, stack->locations[i]);
        if (marks_runtime_work(frame.name))
            return i;
        if (!frame.mapping && frame.name[0] != '[')
            break;
    }
    return 0;
}

bool application_explains(const struct profile_type *type)
{
    const char *shown = type->values[type->value_count - 1].name;
    return has_word(shown, AT_START, "wall alloc_ inuse_ lock_ exception ");
}
