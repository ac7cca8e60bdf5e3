/* The _Unwind functions of the Itanium C++ ABI, which distributions build into libunwind.so.8.
 *
 * They are exported under a hidden symbol version. The loader gives such a symbol only to a
 * reference that names no version, which is what linking against a packaged libunwind leaves. The
 * linker, dlsym and libstdc++ do not see it, and keep using libgcc's.
 *
 * An exception must be thrown and resumed by one unwinder, so these functions pass it to libgcc.
 * Only _Unwind_Backtrace walks with the drop-in, so that it passes through JIT code. */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Every function of this interface takes at most three word-sized arguments. */
typedef uintptr_t unwind_function(uintptr_t, uintptr_t, uintptr_t);

enum { URC_NO_REASON = 0, URC_FATAL_PHASE1_ERROR = 3, URC_END_OF_STACK = 5 };
enum { LEB_BITS = 7, LEB_MORE = 1 << LEB_BITS, LEB_SIGN = LEB_MORE >> 1, WORD_BITS = 64 };

/* The mark tells this from a context of libgcc's, which starts with the address of a register. */
#define CONTEXT_MARK UINT64_C(0x6a6974756e77696e)

struct context {
    uint64_t mark;
    unw_cursor_t cursor;
    bool is_interrupted;
};

static unwind_function *in_libgcc(unwind_function *_Atomic *found, const char *name)
{
    unwind_function *function = *found;
    if (function)
        return function;
    void *library = dlopen("libgcc_s.so.1", RTLD_LAZY);
    function = library ? (unwind_function *)dlsym(library, name) : NULL;
    if (!function) {
        (void)dprintf(STDERR_FILENO, "jitunwind: %s needs libgcc_s.so.1: %s\n", name, dlerror());
        abort();
    }
    *found = function;
    return function;
}

/* Defines a function under both of the names that libunwind gives it. */
#define DEFINE(name)                                                                               \
    __attribute__((visibility("default"))) unwind_function packaged_##name;                        \
    __asm__(".symver packaged_" #name ", _Unwind_" #name "@LIBUNWIND_1.6\n"                        \
            ".symver packaged_" #name ", __libunwind_Unwind_" #name "@LIBUNWIND_1.6");             \
    uintptr_t packaged_##name(uintptr_t first, __attribute__((unused)) uintptr_t second,           \
                              __attribute__((unused)) uintptr_t third)

#define CALL_LIBGCC(name)                                                                          \
    static unwind_function *_Atomic found;                                                         \
    return in_libgcc(&found, "_Unwind_" #name)(first, second, third)

#define FORWARD(name)                                                                              \
    DEFINE(name)                                                                                   \
    {                                                                                              \
        CALL_LIBGCC(name);                                                                         \
    }

/* Defines a function of a context. The answer applies if the context is from our own backtrace. */
#define ACCESSOR(name, answer)                                                                     \
    DEFINE(name)                                                                                   \
    {                                                                                              \
        struct context *context = (struct context *)first;                                         \
        if (context->mark == CONTEXT_MARK)                                                         \
            return (uintptr_t)(answer);                                                            \
        CALL_LIBGCC(name);                                                                         \
    }

static uintptr_t get_register(struct context *context, uintptr_t number)
{
    unw_word_t value;
    return unw_get_reg(&context->cursor, (unw_regnum_t)number, &value) == 0 ? value : 0;
}

static uintptr_t get_ip_info(struct context *context, int *is_interrupted)
{
    *is_interrupted = context->is_interrupted;
    return get_register(context, UNW_REG_IP);
}

static unw_proc_info_t info_of(struct context *context)
{
    unw_proc_info_t info;
    return unw_get_proc_info(&context->cursor, &info) == 0 ? info : (unw_proc_info_t){0};
}

FORWARD(RaiseException)
FORWARD(Resume)
FORWARD(Resume_or_Rethrow)
FORWARD(ForcedUnwind)
FORWARD(DeleteException)
FORWARD(FindEnclosingFunction)

ACCESSOR(GetIP, get_register(context, UNW_REG_IP))
ACCESSOR(GetIPInfo, get_ip_info(context, (int *)second))
ACCESSOR(GetCFA, get_register(context, UNW_REG_SP))
ACCESSOR(GetGR, get_register(context, (unsigned)second))
ACCESSOR(SetGR, unw_set_reg(&context->cursor, (unw_regnum_t)second, third))
ACCESSOR(SetIP, unw_set_reg(&context->cursor, UNW_REG_IP, second))
ACCESSOR(GetRegionStart, info_of(context).start_ip)
ACCESSOR(GetLanguageSpecificData, info_of(context).lsda)
ACCESSOR(GetDataRelBase, info_of(context).gp)
ACCESSOR(GetTextRelBase, 0)

/* Only Itanium has a register backing store. */
DEFINE(GetBSP)
{
    (void)first;
    return 0;
}

DEFINE(Backtrace)
{
    int (*on_frame)(struct context *, uintptr_t) = (int (*)(struct context *, uintptr_t))first;
    struct context context = {.mark = CONTEXT_MARK};
    unw_context_t registers;
    if (unw_getcontext(&registers) < 0 || unw_init_local(&context.cursor, &registers) < 0)
        return URC_FATAL_PHASE1_ERROR;
    for (;;) {
        context.is_interrupted = unw_is_signal_frame(&context.cursor) > 0;
        int result = unw_step(&context.cursor);
        if (result == 0)
            return URC_END_OF_STACK;
        if (result < 0 || on_frame(&context, second) != URC_NO_REASON)
            return URC_FATAL_PHASE1_ERROR;
    }
}

/* The packaged library also exports its two readers of LEB128 numbers. */
static uintptr_t read_leb128(const uint8_t **next, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*next)++;
        value |= shift < WORD_BITS ? (uint64_t)(byte % LEB_MORE) << shift : 0;
        shift += LEB_BITS;
    } while (byte & LEB_MORE);
    return is_signed && byte & LEB_SIGN && shift < WORD_BITS ? value | UINT64_MAX << shift : value;
}

__asm__(".symver packaged_read_signed, _ReadSLEB@LIBUNWIND_1.6\n"
        ".symver packaged_read_unsigned, _ReadULEB@LIBUNWIND_1.6");

__attribute__((visibility("default"))) uintptr_t packaged_read_signed(const uint8_t **next),
    packaged_read_unsigned(const uint8_t **next);

uintptr_t packaged_read_signed(const uint8_t **next)
{
    return read_leb128(next, true);
}

uintptr_t packaged_read_unsigned(const uint8_t **next)
{
    return read_leb128(next, false);
}
