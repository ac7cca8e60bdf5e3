#include "walk/walk.h"

#include "api/sized.h"
#include "walk/cache.h"

#include <errno.h>
#include <string.h>

enum { DEFAULT_MOST_FRAMES = 1 << 16, FRAMES_AHEAD = 4 };

static bool load_registers(struct cursor *cursor, const struct jitunwind_registers *registers,
                           bool is_return)
{
    cursor->pc = is_return ? host_strip(registers->pc) : registers->pc;
    cursor->flags = is_return ? 0 : JITUNWIND_FRAME_EXACT_PC;
    cursor->known = (uint32_t)registers->known & HOST_ALL_REGISTERS;
    if (is_return && HOST_HAS_LR)
        cursor->known &= ~BIT(HOST_LR);
    memcpy(cursor->value, registers->value, sizeof cursor->value);
    if (!(cursor->known & BIT(HOST_SP)))
        return false;
    cursor_prepare(cursor, cursor->value[HOST_SP]);
    return true;
}

static bool load(struct cursor *cursor, const struct jitunwind_walk_options *options,
                 const struct start *caller)
{
    bool is_return = options->flags & JITUNWIND_WALK_FROM_RETURN;
    if (options->registers)
        return !options->ucontext && load_registers(cursor, options->registers, is_return);
    const struct start given = {.context = options->ucontext, .is_return = is_return};
    cursor_load(cursor, options->ucontext ? &given : caller);
    return true;
}

static int report(const struct cursor *cursor, const struct jitunwind_walk_options *options)
{
    const struct jitunwind_frame frame = {.struct_size = sizeof frame,
                                          .pc = cursor->pc,
                                          .sp = cursor->value[HOST_SP],
                                          .function = cursor->site.function,
                                          .cookie = cursor->site.cookie,
                                          .source = cursor->site.source,
                                          .flags = cursor->flags};
    return options->on_frame(options->argument, &frame);
}

static bool guess_frame_pointer(struct cursor *cursor)
{
    const struct site *site = &cursor->site;
    if (site->cfa_register != HOST_FP || cursor->known & BIT(HOST_FP) ||
        site->rule_flags & JITUNWIND_RULE_INDIRECT)
        return false;
    int32_t size =
        site_frame_size((struct position){cursor->pc, cursor_is_exact(cursor)}, site->function);
    if (size < site->cfa_offset)
        return false;
    cursor->value[HOST_FP] = cursor->value[HOST_SP] + (uint64_t)(size - site->cfa_offset);
    cursor->known |= BIT(HOST_FP);
    cursor->in_memory &= ~BIT(HOST_FP);
    return true;
}

/* Only a walk that has missed teaches the cache, so that a warm one writes nothing. */
static void leave_trail(const struct cursor *cursor, uint64_t *earlier_pc)
{
    if (cursor->has_missed && *earlier_pc)
        cache_expect(*earlier_pc, cursor->pc);
    *earlier_pc = cursor->pc;
}

int walk_frames(const struct jitunwind_walk_options *options, const struct start *caller)
{
    struct jitunwind_walk_options given;
    struct cursor cursor;
    int error = sized_import(&given, sizeof given, options, FIRST_WALK_OPTIONS_SIZE);
    if (error)
        return error;
    if (!given.on_frame ||
        (given.flags & ~(uint32_t)(JITUNWIND_WALK_FROM_RETURN | JITUNWIND_WALK_GUESS_FP)) ||
        !load(&cursor, &given, caller))
        return -EINVAL;
    cursor.is_only_whole = true;
    cursor.read = given.read;
    cursor.argument = given.argument;

    uint64_t trail[FRAMES_AHEAD] = {0};
    int result = cursor_locate(&cursor);
    for (uint32_t left = given.max_frames ? given.max_frames : DEFAULT_MOST_FRAMES; left; left--) {
        if (report(&cursor, &given) != 0)
            break;
        leave_trail(&cursor, &trail[left % FRAMES_AHEAD]);
        if (result == STEPPED)
            result = cursor_step(&cursor);
        if (result == JITUNWIND_END_UNKNOWN_REGISTER && given.flags & JITUNWIND_WALK_GUESS_FP &&
            guess_frame_pointer(&cursor)) {
            result = cursor_step(&cursor);
            cursor.flags |= JITUNWIND_FRAME_GUESSED;
        }
        if (result != STEPPED)
            return result;
    }
    return JITUNWIND_END_TRUNCATED;
}
